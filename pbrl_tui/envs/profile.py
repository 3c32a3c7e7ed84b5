"""What a trial of an environment showed, as a run stores it."""

from dataclasses import dataclass
from typing import Literal

Sharing = Literal["process", "machine", "nothing"]
"""The most that two copies can share without disturbing each other."""

SLOW_STEP = 0.001
"""Seconds. Copies that take longer over a step run side by side, each in a process of its own."""


@dataclass(frozen=True)
class Profile:
    """What the trial showed."""

    step_seconds: float
    repeatable: bool = False
    """Whether a seed and the actions give the same episode again, in a fresh process as in a used one."""
    sharing: Sharing = "nothing"
    reason: str = ""
    """Why copies can share no more than that."""

    @property
    def slow(self) -> bool:
        return self.step_seconds > SLOW_STEP

    def affordable(self, steps: int, seconds: float) -> int:
        """`steps`, or as many of them as one copy takes in this time."""
        return max(min(steps, int(seconds / self.step_seconds)), 3)

    @property
    def replayable(self) -> bool:
        """Whether a clip can be drawn later from its seed, by another copy, as fast as it is watched."""
        return self.repeatable and self.sharing != "nothing" and self.step_seconds < 10 * SLOW_STEP
