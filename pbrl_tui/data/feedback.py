"""What teachers give: labels on pairs of clips, and cues on steps."""

from dataclasses import dataclass
from typing import NamedTuple


class Clip(NamedTuple):
    """Part of an episode, absorbing steps included. With no length it runs to the episode's end."""

    episode: int
    start: int = 0
    length: int | None = None


class Label(NamedTuple):
    """`preference` is the probability that `left` is the better clip."""

    left: Clip
    right: Clip
    preference: float
    rater: str = ""


@dataclass(frozen=True)
class Cue:
    sign: int
    """1 for good, -1 for bad."""
    seen: int
    """The step on screen when the key went down."""
    credit: tuple[float, ...]
    """The cue's share for each step up to and including `seen`, oldest first."""

    @property
    def steps(self) -> range:
        """The steps that `credit` speaks of."""
        return range(self.seen + 1 - len(self.credit), self.seen + 1)

    @property
    def step(self) -> int:
        """The step with the largest share."""
        return self.steps[self.credit.index(max(self.credit))]
