"""Episodes that share their features, and the table of steps that learners make of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pbrl_dsl import RewardError, Rules
from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.steps import Steps
from pbrl_tui.errors import RunError


@dataclass(frozen=True)
class Recording:
    features: Features
    horizon: int
    episodes: Sequence[Episode]
    names: Sequence[str] = ()
    """Each episode's id in the table that it came from, if it came from one."""

    def steps(self) -> Steps:
        absorbing_steps = np.array([self._absorbing_steps(episode) for episode in self.episodes], np.int64)
        offsets = np.cumsum([0, *(len(episode) for episode in self.episodes)]) + np.cumsum([0, *(absorbing_steps > 0)])
        table = np.empty((len(self.features.columns), offsets[-1]))
        ended = np.zeros(offsets[-1])
        for episode, first, absorbed in zip(self.episodes, offsets, absorbing_steps, strict=False):
            stop = first + len(episode)
            table[:, first:stop] = episode.rows.T
            if absorbed:
                table[:, stop], ended[stop] = self.features.absorbing(episode.rows[-1]), 1
        return Steps({**self.features.named(table.T), "ended": ended}, self.features.names, offsets, absorbing_steps)

    def suited_to(self, rules: Rules, *, to_fit: bool = False) -> "Recording":
        """With its features spelt as in `rules`, which must find all that they need there."""
        features = self.features.spelt(rules.features or rules.needs)
        rules.require(features.columns, to_fit=to_fit)
        return replace(self, features=features)

    def true_rewards(self, truth: Rules | None = None) -> Floats | None:
        """The true reward of each row of `steps()`: by `truth`, or else the environment's own, if it was recorded."""
        if truth:
            return rewards(truth, self.steps())[1]
        known = [
            np.append(e.rewards, [0.0] * (self._absorbing_steps(e) > 0)) for e in self.episodes if e.rewards is not None
        ]
        return np.concatenate([[], *known]) if len(known) == len(self.episodes) else None

    def _absorbing_steps(self, episode: Episode) -> int:
        return max(self.horizon - len(episode), 0) if episode.terminated else 0


def rewards(rules: Rules, steps: Steps, names: Sequence[str] = ()) -> tuple[Ints, Floats]:
    """Each row's rule and reward. A reward that is not finite is reported with its episode and step."""
    try:
        return rules.evaluate(steps.columns)
    except RewardError as error:
        episode = int(np.searchsorted(steps.offsets, error.row, side="right")) - 1
        step = error.row - steps.offsets[episode]
        raise RunError(f"At step {step} of episode {names[episode] if names else episode}: {error}") from error
