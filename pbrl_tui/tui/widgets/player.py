"""One clip, or several in step, looping side by side."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from time import monotonic

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal
from textual.message import Message
from textual.reactive import var
from textual.timer import Timer

from pbrl_dsl import Rules
from pbrl_tui.data.feedback import Clip
from pbrl_tui.store.run import Run
from pbrl_tui.tui.render import RenderRequest
from pbrl_tui.tui.render.client import FrameBuffer, RenderClient
from pbrl_tui.tui.terminal.video import Caption, Video
from pbrl_tui.tui.theme import LEFT, MUTED, RIGHT
from pbrl_tui.tui.widgets.gauges import Gauges, gauge_rows
from pbrl_tui.tui.widgets.tracks import Track, bookkeeping

PLAYBACK_KEYS = [
    Binding("space", "screen.pause", "pause", tooltip="Pause or play. Paused, the gauges give their values"),
    Binding("comma", "screen.scrub(-1)", "step", key_display=",", tooltip="Go back a step"),
    Binding("full_stop", "screen.scrub(1)", "step", key_display=".", tooltip="Go on a step"),
    Binding("less_than_sign", "screen.speed(0.5)", "speed", key_display="<", tooltip="Play at half the speed"),
    Binding("greater_than_sign", "screen.speed(2)", "speed", key_display=">", tooltip="Play at twice the speed"),
]
PLAYER_KEYS = [
    *PLAYBACK_KEYS,
    Binding("z", "screen.view", "view", tooltip="Change the view: the usual picture, the other one, or plots"),
    Binding("a", "screen.orbit(-30, 0)", show=False, tooltip="Turn a MuJoCo task's camera to the left"),
    Binding("d", "screen.orbit(30, 0)", show=False, tooltip="Turn it to the right"),
    Binding("A", "screen.orbit(0, -20)", show=False, tooltip="Lower it"),
    Binding("D", "screen.orbit(0, 20)", show=False, tooltip="Raise it"),
]
"""For the BINDINGS of a page that holds a player."""

_MAX_FPS = 30
_MAX_FRAMES = 1500  # a longer clip skips steps, so that its frames stay within a few tens of megabytes
_MAX_PAGES = 3  # of plots, where there is a picture to come back to
_SHORTEST = 2.0  # seconds: a clip that would be over sooner plays in slow motion
_HOLD = 0.8  # seconds on the last frame
_COLOURS = (LEFT, RIGHT)


class ClipPlayer(Horizontal):
    class Stepped(Message):
        """The player has moved to another `step`."""

    paused = var(False, init=False)
    speed = var(1.0, init=False)
    _rate = var(0.0, init=False)
    """Ticks a second."""
    _notes = var("", init=False)

    def __init__(self, run: Run, source: Run | None = None) -> None:
        """Plays the episodes of `source`, by default `run` itself, in the environment of `run`."""
        super().__init__()
        self._run, self._source = run, source or run
        self._chosen = [name.removeprefix("next.") for name in run.meta.settings.get("gauges", ())]
        # A table has such columns only if the person asked for them.
        self._hidden = () if run.settings.offline else bookkeeping(run.features.names)
        self._episode = lru_cache(16)(lambda number: replace(self._source.episodes[number], film=()))
        self._tracks: list[Track] = []
        self._has_side = False
        """Whether a lone clip has `_side_captions` in the second pane."""
        self._videos = (Video(), Video())
        self._panes = [Container(self._videos[0], classes="panel"), Container(self._videos[1], classes="panel right")]
        self._client: RenderClient | None = None
        self.clips: Sequence[Clip] = ()
        self._coming: Sequence[Sequence[Clip]] = []
        self._buffers: list[FrameBuffer] = []
        self._wanted: list[RenderRequest] = []
        self._tag = 0
        """Counts the calls of `play`, so that clips shown again after an undo have a new tag."""
        self._notice = ""
        self._view = 0  # the task's usual view, the other one, then the pages of plots
        self._angles = (0, 0)
        self.turns = False
        """Whether the task has a camera that can turn."""
        self._position = self._ticked = self._scrubbed = 0.0
        self._scrubs = 0
        self._fps = run.meta.fps
        self._shown: object = None
        self._timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from self._panes

    def play(self, *clips: Clip, titles: Sequence[str] = ()) -> None:
        """Play one or two clips from their start."""
        self.clips, self._position, self._ticked, self._tag = clips, 0.0, monotonic(), self._tag + 1
        self._notice = "Drawing…"
        rules = version.rules if (version := self._run.versions.latest()) else None
        self._tracks = [self._track(clip, rules) for clip in clips]
        self._gauges = Gauges(self._tracks, rules, self._chosen, self._hidden)
        for pane, title in zip(self._panes, titles, strict=False):
            pane.border_title = Text(title)
        self._panes[1].display = len(clips) > 1 or self._has_side
        self._request()

    def prepare(self, coming: Sequence[Sequence[Clip]]) -> None:
        """Draw ahead the groups of clips that will be played next."""
        if coming != self._coming:
            self._coming = coming
            self._request()

    def clear(self, notice: str = "") -> None:
        """Stop, and show `notice` in place of the clips."""
        self.clips, self._buffers, self._notice = (), [], notice
        self._draw()

    def seen(self, earlier: float) -> bool:
        """Whether these clips were on screen when the key being handled was pressed, and `earlier` seconds before."""
        return {video.seen(at) for video in self._videos[: len(self.clips)] for at in (0.0, earlier)} == {self._tag}

    @property
    def step(self) -> int:
        """The step being shown, counted from the start of the clip. The final state counts as one more."""
        return min(int(self._position), self._gauges.steps) if self.clips else 0

    def watch_paused(self) -> None:
        self._ticked = monotonic()
        self._draw()

    def validate_speed(self, speed: float) -> float:
        return min(max(speed, 1 / 8), 16)

    def watch_speed(self) -> None:
        self._draw()

    def scrub(self, direction: int) -> None:
        """Move a step, or more while the key is held."""
        self._scrubs = self._scrubs + 1 if monotonic() - self._scrubbed < 0.15 else 0
        self.paused, self._scrubbed = True, monotonic()
        if self.clips:
            self._position = max(0, min(self.step + direction * (1 + self._scrubs // 8), self._gauges.steps))
            self._draw()

    def next_view(self) -> None:
        if self.clips:
            view = self._view if self._page is None else 2 + self._page
            self._view = (view + 1) % (2 + self._pages)
            self._request()

    def orbit(self, turn: int, tilt: int) -> None:
        """Turn and raise the camera of every pane, by these degrees."""
        if self.turns and self.clips and self._page is None:
            self._angles = (self._angles[0] + turn) % 360, min(max(self._angles[1] + tilt, -80), 80)
            self.on_resize()

    def on_resize(self) -> None:
        self._position *= self.paused  # the frames are drawn afresh, from the first
        self.call_after_refresh(self._request)

    def on_unmount(self) -> None:
        if self._client:
            self._client.close()

    @property
    def _problem(self) -> str | None:
        """If one clip cannot be drawn, none is: both sides of a pair must look alike."""
        return next((buffer.problem for buffer in self._buffers if buffer.problem is not None), None)

    @property
    def _pages(self) -> int:
        pages = self._gauges.pages(self.size.height - 3)
        return min(pages, _MAX_PAGES) if self._problem is None else pages

    @property
    def _page(self) -> int | None:
        """The page of plots on show, if there is no picture."""
        return max(self._view - 2, 0) % self._pages if self._view >= 2 or self._problem is not None else None

    @property
    def _pace(self) -> float:
        """Steps a second."""
        return self.speed * min(self._fps, max(self._gauges.steps / _SHORTEST, 8))

    def _track(self, clip: Clip, rules: Rules | None = None) -> Track:
        return Track.of(clip, self._episode(clip.episode), self._run.features, rules)

    def _room(self) -> tuple[int, int, int]:
        """A pane's rows for the picture, its rows for gauges, and its columns."""
        rows, columns = self.size.height - 3, self.size.width // (1 + self._panes[1].display) - 2
        gauges = gauge_rows(len(self._run.features.names), rows, columns, self._chosen)
        return rows - gauges, gauges, columns

    def _requests(self, clips: Sequence[Clip]) -> list[RenderRequest]:
        rows, _, columns = self._room()
        tracks = [self._track(clip) for clip in clips]
        stride = 1 + max((track.steps for track in tracks), default=0) // _MAX_FRAMES
        view = (rows, columns, self._view == 1, *self._angles)
        return [RenderRequest(t.episode, t.start, t.start + t.steps + 1, stride, *view) for t in tracks]

    def _request(self) -> None:
        """The render worker starts after the first paint, and before there is a clip to draw."""
        self._buffers, self._shown = [], None
        if self.is_attached and self._room()[0] > 0 and self._room()[2] > 0:
            self._client = self._client or RenderClient(
                self._run.folder, lambda: self.call_later(self._draw), self._source.folder
            )
            self._wanted = self._requests(self.clips)
            self._buffers = self._client.order([self._wanted, *map(self._requests, self._coming)])
        self._draw()

    def _drawn(self) -> float:
        """The last moment that every clip has a picture for; negative before their first."""
        if not self._buffers:
            return -1
        wanted = zip(self._buffers, self._wanted, strict=True)
        short = [len(got.frames) * each.stride - 1 for got, each in wanted if len(got.frames) < len(each.frames)]
        return min(short) if short and self._page is None else math.inf

    def _tick(self) -> None:
        elapsed, self._ticked = monotonic() - self._ticked, monotonic()
        if self.clips and self.screen.is_active and self.size:
            drawn = self._drawn()
            if not self.paused and self._position <= drawn:
                self._position = min(self._position + min(elapsed, 0.25) * self._pace, drawn)
                if self._position > self._gauges.steps + _HOLD * self._pace:
                    self._start_again()
            self._draw()

    def _start_again(self) -> None:
        self._position = 0

    def _side_captions(self, rows: int, columns: int) -> list[Caption]:
        return []

    def _draw(self) -> None:
        """Show the current moment, unless it is on screen already."""
        ready = bool(self.clips) and self.step <= self._drawn()
        self.turns |= any(buffer.turns for buffer in self._buffers)
        pace = max(self._pace, 8) if ready and not self.paused else 8
        self._rate = 0 if not self.clips or (ready and self.paused) else pace / math.ceil(pace / _MAX_FPS)
        page = self._page if self.clips else None
        notes = ["paused"] * self.paused + [f"{self.speed:g}× speed"] * (self.speed != 1)
        notes += [f"page {page + 1} of {self._pages} (z)"] if page is not None and self._pages > 1 else []
        self._notes = " · ".join(filter(None, [*notes, self._problem]))
        before, self._shown = self._shown, (self.step, self.paused, page) if ready else self._notice
        if self._shown != before and ready:
            for pane in zip(self._videos, self._tracks, self._buffers, _COLOURS, strict=False):
                self._draw_pane(*pane)
            if self._has_side:
                rows = self.size.height - 2
                self._videos[1].show(None, None, [*self._side_captions(rows, self._room()[2]), *[()] * rows][:rows])
            self.post_message(self.Stepped())
        elif self._shown != before:
            columns = max(self._room()[2], 1)
            lines: list[Caption] = [[(line.center(columns), MUTED)] for line in textwrap.wrap(self._notice, columns)]
            lines += [()] * ((self.size.height - 1 - len(lines)) // 2)
            self._videos[0].show(None, None, lines)
            self._videos[1].show(None, None, () if self._has_side else lines)

    def _draw_pane(self, video: Video, track: Track, buffer: FrameBuffer, colour: str) -> None:
        rows, below, columns = self._room()
        gauges, moment, frame = self._gauges, self.step, None
        if self._page is None:
            frame = buffer.frames[min(moment // (1 + gauges.steps // _MAX_FRAMES), len(buffer.frames) - 1)]
            lines = gauges.gauges(track, moment, below, columns, colour, exact=self.paused)
        else:
            lines = gauges.plots(track, moment, rows + below, columns, colour, self._page)
        timeline = gauges.timeline(track, moment, columns, colour, exact=self.paused)
        video.show(frame, self._tag, [*lines, timeline], sampled=True)

    def watch__notes(self, notes: str) -> None:
        self._panes[0].border_subtitle = Text(notes) if notes else None

    def watch__rate(self, rate: float) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.set_interval(1 / rate, self._tick) if rate else None
