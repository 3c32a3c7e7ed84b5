"""What an episode's steps earn by the reward that the agent learnt from, and why."""

from typing import NamedTuple

import numpy as np

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.recording import Recording, rewards
from pbrl_tui.store.edits import current
from pbrl_tui.store.run import Run


def has_reward(run: Run) -> bool:
    """Whether the agent learnt from a reward. A coached one did not."""
    return run.kind == "train" or current(run) is not None


class StepReward(NamedTuple):
    reward: float
    total: float
    """The return up to and including this step."""
    source: str
    """The rule that decides the step."""
    terms: list[tuple[float, str]]
    """What each term of a formula pays, and its text."""


class StepRewards:
    """By the run's rules or, for `pbrl train` with none, by the environment's own reward."""

    def __init__(self, run: Run, episode: Episode) -> None:
        recording = Recording(run.features, run.horizon, [episode])
        steps = recording.steps()
        self.rules = version.rules if (version := current(run)) else None
        if self.rules:
            self._matched, self.values = rewards(self.rules, steps)
        else:
            self.values = np.asarray(recording.true_rewards())
        self._totals = np.append(self.values.cumsum()[:-1], steps.totals(self.values))
        self._length, self._absorbing = len(episode), int(steps.absorbing_steps[0])
        self._terms = [
            [
                (self.rules.compute(term.value, steps.columns), term.text if term.factor else "constant")
                for term in rule.terms
            ]
            for rule in (self.rules.rules if self.rules else ())
            if self.rules
        ]

    def at(self, step: int) -> StepReward:
        """After the last step comes the absorbing state, if the episode terminated early."""
        step = min(step, len(self.values) - 1)
        source, terms = "the environment's own reward", []
        if self.rules and (number := self._matched[step]) < 0:
            source = "no rule"
        elif self.rules:
            rule = self.rules.rules[number]
            source = f"rule {number + 1}: {'when ' * bool(rule.condition)}{rule.when}"
            terms = [(paid[step], text) for paid, text in self._terms[number]] if rule.constant is None else []
        if step == self._length:
            source += f", for the {self._absorbing:,} steps left"
        return StepReward(self.values[step], self._totals[step], source, terms)
