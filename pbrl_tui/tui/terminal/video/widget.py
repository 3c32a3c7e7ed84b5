"""The video widget. Frames go straight to the terminal as changed cells; Textual only repaints it."""

from collections import deque
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from rich.segment import Segment
from textual import getters
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from pbrl_tui.tui.render.camera import fit, sample
from pbrl_tui.tui.terminal.app import TerminalApp
from pbrl_tui.tui.terminal.video import cells
from pbrl_tui.tui.terminal.video.cells import Caption, Pixels
from pbrl_tui.tui.terminal.video.palette import Codes, palette, style


class Video(Widget):
    """Shows RGB frames, and knows which one the person was looking at. Put borders and padding on its parent."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Video { width: 1fr; height: 1fr; }"
    app = getters.app(TerminalApp)

    def __init__(self) -> None:
        super().__init__()
        self._palette = palette(self.app.console.color_system, self.app.no_color)
        self._grid = cells.blank(0, 0, self._palette)
        self._picture: Pixels | None = None
        self._sampled = False
        self._captions: Sequence[Caption] = ()
        self._tag: Any = None
        self._arrivals: deque[tuple[float, Any]] = deque(maxlen=512)

    def show(
        self, frame: Pixels | None, tag: Any = None, captions: Sequence[Caption] = (), *, sampled: bool = False
    ) -> None:
        """Show `frame` as large as fits, above `captions`. On a slow link it is dropped if a newer one overtakes it.

        A `sampled` frame is already two by two samples a cell.
        """
        self._picture, self._tag, self._captions, self._sampled = frame, tag, captions, sampled
        self.app.link.submit(self)

    def seen(self, earlier: float = 0.0) -> Any:
        """The tag on screen when the key being handled was pressed, or `earlier` seconds before."""
        moment = self.app.link.key_time - earlier
        return next((tag for time, tag in reversed(self._arrivals) if time <= moment), None)

    def draw(self) -> tuple[str, Any]:
        """The escape codes that bring the terminal up to the newest frame, and that frame's tag."""
        region = self.region
        before, self._grid = self._grid, self._compose_grid()
        changed = self._exposed(region)
        if before.shape == self._grid.shape:
            differs = before != self._grid
            changed &= differs[..., 0] | differs[..., 1] | differs[..., 2]
        return cells.escapes(self._grid, changed, region.x, region.y, self._palette), self._tag

    def arrived(self, tag: Any, time: float) -> None:
        if self.is_attached and self.screen.is_active:
            self._arrivals.append((time, tag))

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, self._confirm_afresh, immediate=True)

    def _confirm_afresh(self, _: object) -> None:
        """Another screen has hidden the video, so no key pressed meanwhile was about it."""
        self._arrivals.clear()
        self.app.link.submit(self)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Repaint what was last drawn. This bypasses Textual's line cache, which knows nothing of `draw`."""
        if self._grid.shape[:2] != (self.region.height, self.region.width):
            self._grid = self._compose_grid()
        return [self._strip(row) for row in self._grid[crop.y : crop.bottom, crop.x : crop.right].tolist()]

    def _strip(self, row: list[list[int]]) -> Strip:
        runs = groupby(row, key=lambda cell: (cell[1], cell[2]))
        segments = [Segment("".join(chr(c[0]) for c in run), style(*pen, self._palette)) for pen, run in runs]
        return Strip(segments, len(row))

    def _compose_grid(self) -> Codes:
        columns, rows = self.region.size
        grid = cells.blank(rows, columns, self._palette)
        captions = self._captions[-rows:] if rows else ()
        room = rows - len(captions)
        for row, caption in zip(grid[room:], captions, strict=True):
            cells.write(row, caption, self._palette)
        if (samples := self._picture) is not None and room and columns:
            height, width = samples.shape[:2]
            if not self._sampled or height > 2 * room or width > 2 * columns:
                size = fit(2 * height if self._sampled else height, width, room, columns)
                samples = np.asarray(sample(Image.fromarray(samples), *size))
            picture = cells.quadrants(samples, self._palette)
            top, left = (room - picture.shape[0]) // 2, (columns - picture.shape[1]) // 2
            grid[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
        return grid

    def _exposed(self, region: Region) -> NDArray[np.bool_]:
        """Which cells are neither scrolled out of view nor under a toast or tooltip."""
        exposed, covered = np.zeros((2, region.height, region.width), dtype=np.bool_)
        for widget, (area, clip) in self.screen._compositor.visible_widgets.items():  # topmost first
            if region.overlaps(area):
                part = area.intersection(clip).intersection(region).translate(-region.offset)
                (exposed if widget is self else covered)[part.y : part.bottom, part.x : part.right] = True
            if widget is self:
                break
        return np.logical_and(exposed, ~covered)
