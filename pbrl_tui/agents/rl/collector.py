"""Several copies of a task, stepped together. Nothing here needs torch, so the first episodes come quickly."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.agents.rl.exploration import EzGreedy
from pbrl_tui.agents.start import GivenPolicy
from pbrl_tui.data.arrays import Floats, Singles
from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs.copies import Copies
from pbrl_tui.envs.recorder import EpisodeRecorder

STRIDE = 50
"""About this many steps pass between an agent's rounds of gradient steps."""
FIRST_TRAINING_SEED = 2**24
"""Evaluation uses lower seeds, so its episodes are fresh."""


class Transitions(NamedTuple):
    """One step of each copy."""

    inputs: Singles
    outputs: NDArray[Any]
    next_inputs: Singles
    """At an episode's end this is its final observation, not the next episode's first."""
    rows: Floats
    terminated: NDArray[np.bool_]
    ended: NDArray[np.bool_]
    own_rewards: Floats
    """The environment's reward for a declared baseline; otherwise zero."""


class RolloutCollector:
    def __init__(
        self,
        copies: Copies,
        rng: np.random.Generator,
        *,
        own_reward: bool,
        film: bool = False,
        start: GivenPolicy | None = None,
    ) -> None:
        """With `film`, episodes are filmed as they are played, until `filmed` is lowered."""
        self.task, self.copies, self._rng, self._own_reward = copies.task, copies, rng, own_reward
        self.start = start
        self.demonstrations: list[tuple[Singles, NDArray[Any]]] = []
        """Inputs, and the outputs that the `start` policy would give for them, for the caller to take."""
        self.stride = max(STRIDE // copies.count, 1) * copies.count
        self.filmed = copies.count * film
        """How many of the copies film the episodes that they start."""
        self.finished: list[Episode] = []
        """Episodes that have ended, for the caller to take."""
        self.inputs = self._reset(np.ones(copies.count, bool))
        self.exploration = EzGreedy(self.task.actions, rng, self.task.horizon, copies.count)

    def step(self, outputs: NDArray[Any]) -> Transitions:
        shares = self.copies.map(_step, outputs)
        episodes = [episode for share in shares for episode in share[0]]
        next_inputs, rows = (np.concatenate([share[i] for share in shares]) for i in (1, 2))
        ended = np.array([episode is not None for episode in episodes])
        terminated = np.array([episode is not None and episode.terminated for episode in episodes])
        own_rewards = rows[:, -1] if self._own_reward else np.zeros(len(rows))
        step = Transitions(self.inputs, outputs, next_inputs, rows[:, :-1], terminated, ended, own_rewards)
        self.inputs = next_inputs.copy()
        if ended.any():
            self.finished += filter(None, episodes)
            self.exploration.next_episodes(ended)
            self.inputs[ended] = self._reset(ended)
        return step

    def demonstrate(self) -> NDArray[Any]:
        """The outputs that the `start` policy gives now."""
        assert self.start
        outputs = np.concatenate(self.copies.map(self.start.outputs, range(self.copies.count)))
        self.demonstrations.append((self.inputs, outputs))
        return outputs

    def warm_up_step(self) -> Transitions:
        """A step by the `start` policy, with exploration, or else at random."""
        return self.step(self.exploration.perturb(self.demonstrate()) if self.start else self.exploration.random())

    def restart(self) -> None:
        """Drop the episodes under way, and start new ones."""
        self.inputs = self._reset(np.ones(self.copies.count, bool))

    def _reset(self, which: NDArray[np.bool_]) -> Singles:
        seeds = [int(self._rng.integers(FIRST_TRAINING_SEED, 2**31)) if each else None for each in which]
        shares = self.copies.map(_reset, seeds, [i < self.filmed for i in range(len(seeds))])
        return np.array([inputs for share in shares for inputs in share])


def _step(recorders: list[EpisodeRecorder], outputs: NDArray[Any]) -> tuple[list[Episode | None], Singles, Floats]:
    """Any episodes that ended, the next inputs, and the steps' rows, each with its reward at the end."""
    task, recorders = recorders[0].task, recorders[: len(outputs)]
    episodes = [recorder.step(task.actions.decode(output)) for recorder, output in zip(recorders, outputs, strict=True)]
    inputs = np.array([task.observations.encode(recorder.observation) for recorder in recorders])
    return episodes, inputs, np.column_stack([[p.rows[-1] for p in recorders], [p.rewards[-1] for p in recorders]])


def _reset(recorders: list[EpisodeRecorder], seeds: Sequence[int | None], film: Sequence[bool]) -> list[Singles]:
    inputs = []
    for recorder, seed, filming in zip(recorders, seeds, film, strict=False):
        if seed is not None:
            recorder.filming = filming
            recorder.reset(seed)
            inputs.append(recorder.task.observations.encode(recorder.observation))
    return inputs
