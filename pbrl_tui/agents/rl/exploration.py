"""Temporally extended exploration."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.envs.spaces import Actions

WANDER_CHANCE = np.array([0, 0, 0.01, 0.04, 0.25])
"""Five kinds of episode, by their chance ε at each step of starting to wander: some show the policy, some explore."""
WANDER_STEPS = np.array([1, 50, 50, 50, 1])
"""The longest that each holds a random action. Machines need it held, but on a grid that only turns on the spot."""


class EzGreedy:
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
