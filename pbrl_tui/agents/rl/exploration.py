"""Temporally extended εz-greedy exploration (Dabney, Ostrovski and Barreto 2021).

With chance ε a copy takes a random action, and repeats it for n steps, where P(n) ∝ n^-μ. Fresh noise at every step
would cancel itself out.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Mask
from pbrl_tui.envs.spaces import Actions

MU = 1.7
EPSILONS = np.array([0, 0, 0.01, 0.04, 0.25])
"""Five kinds of episode: two show the policy as it is, and three explore."""
MAX_REPEATS = np.array([1, 50, 50, 50, 1])
"""For each kind. A machine needs an action held, but on a grid that only turns the agent on the spot."""


class EzGreedy:
    def __init__(self, actions: Actions, rng: np.random.Generator, horizon: int, copies: int) -> None:
        self._actions, self._rng, self._copies = actions, rng, copies
        self._max_repeats = np.minimum(1 + horizon // 4, MAX_REPEATS)
        self._kinds = np.arange(copies) % len(EPSILONS)
        self._held = self._draw()
        self._left = np.zeros(copies, int)

    def random(self) -> NDArray[Any]:
        """Outputs for every copy, with ε = 1."""
        return self.perturb(self._held, 1.0)

    def perturb(self, outputs: NDArray[Any], epsilon: float | None = None) -> NDArray[Any]:
        """`outputs`, but for the copies that are repeating a random action."""
        starting = (self._left <= 0) & (self._rng.random(self._copies) < (epsilon or EPSILONS[self._kinds]))
        if starting.any():
            self._held[starting] = self._draw()[starting]
            self._left[starting] = np.minimum(self._rng.zipf(MU, self._copies), self._max_repeats[self._kinds])[
                starting
            ]
        perturbed = np.where(self._left > 0, self._held.T, outputs.T).T.astype(outputs.dtype)
        self._left -= 1
        return perturbed

    def next_episodes(self, ended: Mask) -> None:
        """Deal the kinds of episode round the copies, so that any number of copies plays all five."""
        self._kinds = (self._kinds + self._copies * ended) % len(EPSILONS)

    def _draw(self) -> NDArray[Any]:
        if self._actions.choices:
            return self._rng.integers(self._actions.choices, size=self._copies)
        shape = self._copies, len(self._actions.low)
        return self._rng.uniform(-1.3, 1.3, shape).clip(-1, 1)  # the extremes matter most
