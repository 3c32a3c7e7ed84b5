"""A simulated coach that behaves like a person at the keys."""

import math
from dataclasses import dataclass

import numpy as np

CORRECTION_RATE = 0.5
"""The chance of answering a wrong action."""
PRAISE_RATE = 0.3
"""The chance of answering a right one, times the share of recent actions that were wrong."""
MEMORY = 20
"""How many steps count as recent."""
REACTION, REACTION_SPREAD = 0.5, 0.3
"""Reaction time is log-normal: its median in seconds, and the standard deviation of its logarithm."""
MIN_INTERVAL = 1.0
"""The least number of seconds between two actions that get an answer."""
MISTAKES = {"oracle": 0.0, "mistake": 0.1}


@dataclass(frozen=True)
class Press:
    sign: int
    seconds: float
    """When the key goes down, on the run's clock."""


class SimulatedCoach:
    """Answers few actions, mostly wrong ones, late; and falls silent as the agent improves."""

    def __init__(self, kind: str, rng: np.random.Generator) -> None:
        self._mistakes, self._rng = MISTAKES[kind], rng
        self._error_rate = 1.0
        self._free_at = -math.inf

    def watch(self, right: bool, seconds: float) -> Press | None:
        """See an action come on screen at `seconds`, and perhaps resolve to press a key."""
        self._error_rate += ((not right) - self._error_rate) / MEMORY
        rate = PRAISE_RATE * self._error_rate if right else CORRECTION_RATE
        if seconds < self._free_at or self._rng.random() >= rate:
            return None
        errs = self._rng.random() < self._mistakes
        press = Press(1 if right != errs else -1, seconds + REACTION * self._rng.lognormal(0, REACTION_SPREAD))
        self._free_at = max(seconds + MIN_INTERVAL, press.seconds)
        return press
