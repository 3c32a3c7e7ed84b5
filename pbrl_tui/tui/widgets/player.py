"""One clip, or several in step, looping side by side."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from time import monotonic

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal
from textual.message import Message
from textual.timer import Timer

from pbrl_tui.data.feedback import Clip
from pbrl_tui.envs.known import known
from pbrl_tui.store.run import Run
from pbrl_tui.tui.render import RenderRequest
from pbrl_tui.tui.render.client import FrameBuffer, RenderClient
from pbrl_tui.tui.terminal.video import Video
from pbrl_tui.tui.theme import LEFT, MUTED, RIGHT
from pbrl_tui.tui.widgets.captions import Gauges, Track, gauge_rows

PLAYER_KEYS = [
    Binding("space", "player('pause')", "pause", tooltip="Pause or play. Paused, the gauges give their values"),
    Binding("comma", "player('scrub', -1)", "scrub", key_display=",", tooltip="Go back a step; hold to go faster"),
    Binding("full_stop", "player('scrub', 1)", "scrub", key_display=".", tooltip="Go on a step; hold to go faster"),
    Binding("less_than_sign", "player('speed', 0.5)", "speed", key_display="<", tooltip="Play at half the speed"),
    Binding("greater_than_sign", "player('speed', 2)", "speed", key_display=">", tooltip="Play at twice the speed"),
    Binding("z", "player('view')", "view", tooltip="Change the view: close up, whole, or plots of the features"),
]
"""For the BINDINGS of a page that holds a player."""

_MAX_FPS = 30
_MAX_FRAMES = 1500  # a longer clip skips steps, so that its frames stay within a few tens of megabytes
_SHORTEST = 2.0  # seconds: a clip that would be over sooner plays in slow motion
_HOLD = 0.8  # seconds on the last frame
_COLOURS = (LEFT, RIGHT)


class ClipPlayer(Horizontal):
    @dataclass
    class Stepped(Message):
        """The player moved to this step, counted from the start of the clip."""

        step: int

    class _Developed(Message, bubble=False):
        """A reel has its first frame, or never will."""

    def __init__(self, run: Run, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._run = run
        self._track = lru_cache(16)(lambda clip: Track.of(clip, run.episodes[clip.episode], run.features))
        self._videos = (Video(), Video())
        self._panes = [Container(self._videos[0], classes="panel"), Container(self._videos[1], classes="panel right")]
        self._projector: RenderClient | None = None
        self._clips: Sequence[Clip] = ()
        self._coming: Sequence[Sequence[Clip]] = []
        self._reels: list[FrameBuffer] = []
        self._tag: Hashable = None
        self._notice = ""
        self._close = bool(run.environment and known(run.environment.id).close)
        self._view = 0  # the task's usual view, the other one, then the pages of plots
        self._position = self._ticked = self._scrubbed = 0.0
        self._scrubs = 0
        self._fps = run.meta.fps
        self._speed = 1.0
        self._paused = False
        self._shown: object = None
        self._timer: Timer | None = None
        self._rate = 0.0
        self._titles: Sequence[str] = ()
        self._notes: list[str] = []

    def compose(self) -> ComposeResult:
        yield from self._panes

    def play(self, *clips: Clip, titles: Sequence[str] = (), tag: Hashable = None) -> None:
        """Play one or two clips from their start. `seen` gives `tag` back once they are on screen."""
        self._clips, self._tag, self._position, self._ticked = clips, tag, 0.0, monotonic()
        self._dials = Gauges([self._track(clip) for clip in clips], self._run.features.names)
        self._panes[1].display = len(clips) > 1
        if titles != self._titles:
            self._titles = titles
            for pane, title in zip(self._panes, titles, strict=False):
                pane.border_title = Text(title)
        self._order()

    def prepare(self, coming: Sequence[Sequence[Clip]]) -> None:
        """Draw ahead the groups of clips that will be played next."""
        if coming != self._coming:
            self._coming = coming
            self._order()

    def clear(self, notice: str = "") -> None:
        """Stop, and show `notice` in place of the clips."""
        self._clips, self._reels, self._notice = (), [], notice
        self._draw()

    @property
    def clips(self) -> Sequence[Clip]:
        return self._clips

    def seen(self, earlier: float = 0.0) -> Hashable:
        """The tag of the clips on screen when the key being handled was pressed, if they were `earlier` too."""
        videos = self._videos[: len(self._clips)]
        tags = {video.seen(earlier=seconds) for video in videos for seconds in (0.0, earlier)}
        return tags.pop() if len(tags) == 1 else None

    @property
    def step(self) -> int:
        """The step being shown, counted from the start of the clip. The final state counts as one more."""
        return min(int(self._position), self._dials.steps) if self._clips else 0

    def seek(self, step: int) -> None:
        if self._clips:
            self._position = max(0, min(step, self._dials.steps))
            self._draw()

    @property
    def paused(self) -> bool:
        return self._paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._paused, self._ticked = paused, monotonic()
        self._draw()

    def action_pause(self) -> None:
        self.paused = not self.paused

    def action_scrub(self, direction: int) -> None:
        self._scrubs = self._scrubs + 1 if monotonic() - self._scrubbed < 0.15 else 0
        self._paused, self._scrubbed = True, monotonic()
        self.seek(self.step + direction * (1 + self._scrubs // 8))

    def action_speed(self, factor: float) -> None:
        self._speed = min(max(self._speed * factor, 1 / 8), 16)
        self._draw()

    def action_view(self) -> None:
        if self._clips:
            view = max(self._view, 2) if self._problem is not None else self._view
            self._view = (view + 1) % (2 + self._dials.pages(self._videos[0].size.height - 1))
            self._order()

    def on_resize(self) -> None:
        self._position *= self._paused  # the frames are drawn afresh, from the first
        self.call_after_refresh(self._order)

    def on_unmount(self) -> None:
        if self._projector:
            self._projector.close()

    def on_clip_player__developed(self) -> None:
        self._draw()

    @property
    def _problem(self) -> str | None:
        """If one clip cannot be drawn, none is: both sides of a pair must look alike."""
        return next((reel.problem for reel in self._reels if reel.problem is not None), None)

    @property
    def _pace(self) -> float:
        """Steps a second."""
        return self._speed * min(self._fps, max(self._dials.steps / _SHORTEST, 8))

    def _room(self) -> tuple[int, int, int]:
        """A pane's rows for the picture, its rows for gauges, and its columns."""
        rows, columns = self.size.height - 3, self.size.width // (len(self._clips) or 2) - 2
        gauges = gauge_rows(len(self._run.features.names), rows, columns)
        return rows - gauges, gauges, columns

    def _shots(self, clips: Sequence[Clip]) -> list[RenderRequest]:
        rows, _, columns = self._room()
        tracks = [self._track(clip) for clip in clips]
        stride = 1 + max((track.steps for track in tracks), default=0) // _MAX_FRAMES
        close = self._close != (self._view == 1)
        return [RenderRequest(t.episode, t.start, t.start + t.steps + 1, stride, rows, columns, close) for t in tracks]

    def _order(self) -> None:
        """The studio starts once the player is on show: after the first paint, and before there is a clip to draw."""
        self._reels = []
        if self.is_attached and self._room()[0] > 0 and self._room()[2] > 0:
            if not self._projector:
                self._projector = RenderClient(self._run.folder, lambda: self.post_message(self._Developed()))
            self._reels = self._projector.order([self._shots(clips) for clips in (self._clips, *self._coming)])
        self._draw()

    def _drawn(self) -> float:
        """The last moment that every clip has a picture for; negative before their first."""
        if not self._reels:
            return -1
        if self._view >= 2 or self._problem is not None:
            return math.inf
        shots = zip(self._reels, self._shots(self._clips), strict=True)
        short = [len(reel.frames) * shot.stride - 1 for reel, shot in shots if len(reel.frames) < len(shot.frames)]
        return min(short, default=math.inf)

    def _tick(self) -> None:
        elapsed, self._ticked = monotonic() - self._ticked, monotonic()
        if self._clips and self.screen.is_active and self.size:
            drawn = self._drawn()
            if not self._paused and self._position <= drawn:
                self._position = min(self._position + min(elapsed, 0.25) * self._pace, drawn)
                if self._position > self._dials.steps + _HOLD * self._pace:
                    self._position = 0
            self._draw()

    def _draw(self) -> None:
        """Show the current moment, unless it is on screen already."""
        ready = bool(self._clips) and self.step <= self._drawn()
        pace = max(self._pace, 8) if ready and not self._paused else 8
        self._tick_at(0 if not self._clips or (ready and self._paused) else pace / math.ceil(pace / _MAX_FPS))
        state = (self._clips, self._tag, self.step, self._paused, self._view, self._problem, self._notice, self.size)
        reels = [reel.number for reel in self._reels]
        if ready and self._shown != (state, reels):
            self._shown = (state, reels)
            for video, clip, reel, colour in zip(self._videos, self._clips, self._reels, _COLOURS, strict=False):
                self._draw_pane(video, self._track(clip), reel, colour)
            self.post_message(self.Stepped(self.step))
        elif not ready and self._shown != (waiting := (self._clips, self._notice, self.size)):
            self._shown = waiting
            for video in self._videos:
                line = ("Drawing…" if self._clips else self._notice).center(video.size.width)
                video.show(None, None, [[(line, MUTED)], *[()] * (video.size.height // 2)])
        self._subtitle()

    def _draw_pane(self, video: Video, track: Track, reel: FrameBuffer, colour: str) -> None:
        rows, gauges, columns = self._room()
        dials, moment = self._dials, self.step
        timeline = dials.timeline(track, moment, columns, colour, exact=self._paused)
        if self._view >= 2 or self._problem is not None:
            page = max(self._view - 2, 0) % dials.pages(rows + gauges)
            video.show(None, self._tag, [*dials.plots(track, moment, rows + gauges, columns, colour, page), timeline])
        else:
            frame = reel.frames[min(moment // (1 + dials.steps // _MAX_FRAMES), len(reel.frames) - 1)]
            lines = dials.gauges(track, moment, gauges, columns, colour, exact=self._paused) if gauges else []
            video.show(frame, self._tag, [*lines, timeline], sampled=True)

    def _subtitle(self) -> None:
        notes = ["paused"] * self._paused + [f"{self._speed:g}× speed"] * (self._speed != 1)
        if self._clips and (self._view >= 2 or self._problem is not None):
            pages = self._dials.pages(self.size.height - 3)
            notes += [f"page {max(self._view - 2, 0) % pages + 1} of {pages} (z)"] * (pages > 1)
        notes += [self._problem] if self._problem else []
        if notes != self._notes:
            self._notes = notes
            self._panes[0].border_subtitle = Text(" · ".join(notes)) if notes else None

    def _tick_at(self, rate: float) -> None:
        if rate != self._rate:
            if self._timer:
                self._timer.stop()
            self._rate, self._timer = rate, self.set_interval(1 / rate, self._tick) if rate else None
