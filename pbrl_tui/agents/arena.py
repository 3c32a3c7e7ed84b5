"""Several copies of a task, stepped together. Nothing here needs torch, so the first episodes come quickly."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.agents.policy import Singles
from pbrl_tui.envs.copies import Copies
from pbrl_tui.envs.episode import Episode
from pbrl_tui.envs.spaces import Actions, Floats
from pbrl_tui.envs.task import Player

STRIDE = 50
"""About this many steps pass between an agent's bouts of learning."""
WANDER_CHANCE = np.array([0, 0, 0.01, 0.04, 0.25])
"""Five kinds of episode, by their chance ε at each step of starting to wander: some show the policy, some explore."""
WANDER_STEPS = np.array([1, 50, 50, 50, 1])
"""The longest that each holds a random action. Machines need it held, but on a grid that only turns on the spot."""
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


class Arena:
    def __init__(self, copies: Copies, rng: np.random.Generator, *, own_reward: bool, film: bool = False) -> None:
        """With `film`, episodes are filmed as they are played, until `filmed` is lowered."""
        self.task, self.copies, self._rng, self._own_reward = copies.task, copies, rng, own_reward
        self.stride = max(STRIDE // copies.count, 1) * copies.count
        self.filmed = copies.count * film
        """How many of the copies film the episodes that they start."""
        self.finished: list[Episode] = []
        """Episodes that have ended, for the caller to take."""
        self.inputs = self._reset(np.ones(copies.count, bool))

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
            self.inputs[ended] = self._reset(ended)
        return step

    def restart(self) -> None:
        """Drop the episodes under way, and start new ones."""
        self.inputs = self._reset(np.ones(self.copies.count, bool))

    def _reset(self, which: NDArray[np.bool_]) -> Singles:
        seeds = [int(self._rng.integers(FIRST_TRAINING_SEED, 2**31)) if each else None for each in which]
        shares = self.copies.map(_reset, seeds, [i < self.filmed for i in range(len(seeds))])
        return np.array([inputs for share in shares for inputs in share])


def _step(players: list[Player], outputs: NDArray[Any]) -> tuple[list[Episode | None], Singles, Floats]:
    """Any episodes that ended, the next inputs, and the steps' rows, each with its reward at the end."""
    task, players = players[0].task, players[: len(outputs)]
    episodes = [player.step(task.actions.decode(output)) for player, output in zip(players, outputs, strict=True)]
    inputs = np.array([task.observations.encode(player.observation) for player in players])
    return episodes, inputs, np.column_stack([[p.rows[-1] for p in players], [p.rewards[-1] for p in players]])


def _reset(players: list[Player], seeds: Sequence[int | None], film: Sequence[bool]) -> list[Singles]:
    inputs = []
    for player, seed, filming in zip(players, seeds, film, strict=False):
        if seed is not None:
            player.filming = filming
            player.reset(seed)
            inputs.append(player.task.observations.encode(player.observation))
    return inputs


class Wanderer:
    """Exploration that goes somewhere: now and then a random action, held for a heavy-tailed number of steps.

    This is the εz-greedy rule of Dabney, Ostrovski and Barreto. Fresh noise at every step would cancel itself out.
    """

    def __init__(self, actions: Actions, rng: np.random.Generator, horizon: int, copies: int) -> None:
        self._actions, self._rng, self._longest = actions, rng, np.minimum(1 + horizon // 4, WANDER_STEPS)
        self._copies = copies
        self._kinds = np.arange(copies) % len(WANDER_CHANCE)
        self._held = self._draw()
        self._left = np.zeros(copies, int)

    def alone(self) -> NDArray[Any]:
        """Random outputs for every copy."""
        return self.disturb(self._held, 1.0)

    def disturb(self, outputs: NDArray[Any], chance: float | None = None) -> NDArray[Any]:
        """`outputs`, but for the copies that are wandering. Each of the others starts to with its chance."""
        starting = (self._left <= 0) & (self._rng.random(self._copies) < (chance or WANDER_CHANCE[self._kinds]))
        if starting.any():
            self._held[starting] = self._draw()[starting]
            self._left[starting] = np.minimum(self._rng.zipf(1.7, self._copies), self._longest[self._kinds])[starting]
        wandering = self._left > 0
        self._left -= 1
        disturbed = outputs.copy()
        disturbed[wandering] = self._held[wandering]
        return disturbed

    def next_episodes(self, ended: NDArray[np.bool_]) -> None:
        """Deal the kinds of episode round the copies, so that any number of copies plays all five."""
        self._kinds = (self._kinds + self._copies * ended) % len(WANDER_CHANCE)

    def _draw(self) -> NDArray[Any]:
        if self._actions.choices:
            return self._rng.integers(self._actions.choices, size=self._copies)
        shape = self._copies, len(self._actions.low)
        return self._rng.uniform(-1.3, 1.3, shape).clip(-1, 1)  # the extremes matter most
