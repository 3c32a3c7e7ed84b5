"""The process that draws clips for the interface. It keeps SDL, and whatever an environment prints, off the terminal.

Each line on its input lists, as JSON, every `RenderRequest` still wanted. Each line on its output is a JSON header: a
`request` with the `problem` that ended it, or with the `shape` of the RGB bytes that follow and whether
its camera `turns`.
"""

from typing import NamedTuple


class RenderRequest(NamedTuple):
    """Some frames of an episode, as two by two samples for each cell of a pane."""

    episode: int
    start: int
    stop: int
    stride: int
    rows: int
    columns: int
    other: bool
    """Whether to show the task's other view, and not its usual one."""
    turn: int = 0
    tilt: int = 0
    """Degrees by which a MuJoCo task's camera is turned, and raised."""

    @property
    def frames(self) -> range:
        return range(self.start, self.stop, self.stride)
