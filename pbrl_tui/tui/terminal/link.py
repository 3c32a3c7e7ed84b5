"""Paces video to the link, and learns when each frame reached the person.

Each frame ends by moving the cursor to a numbered column and asking where it is. The terminal answers in the same
stream as the keys, so the last answer before a key names the frame that was on screen. Only a few frames may be
unanswered, which keeps every buffer on the way short.
"""

import asyncio
import math
from collections import deque
from time import monotonic
from typing import Any, NamedTuple, Protocol

from textual.screen import Screen

from pbrl_tui.tui.terminal.driver import LineDriver
from pbrl_tui.tui.terminal.multiplexer import MARKS

_QUEUEING = 0.09  # seconds of delay beyond the link's best, past which fewer frames are kept in flight
_STALLED = 2.0
_UNVERIFIED_RATE = 28_000  # bytes a second to a terminal that never answers: a little under 256 kbit/s
_UNVERIFIED_DELAY = 0.1


class Drawable(Protocol):
    """What the link needs of a video."""

    @property
    def is_attached(self) -> bool: ...
    @property
    def screen(self) -> Screen[object]: ...
    def draw(self) -> tuple[str, Any]: ...
    def arrived(self, tag: Any, time: float) -> None: ...


class _Flight(NamedTuple):
    column: int
    sent: float
    tags: dict[Drawable, Any]


class Link:
    """One for the app, shared by all its videos. With no `driver`, as in a headless app, frames arrive at once."""

    def __init__(self) -> None:
        self.driver: LineDriver | None = None
        self.verified = False
        """Whether the terminal confirms frames. Until it does, their arrival is a guess."""
        self.key_time = 0.0
        """When the key now being handled came in."""
        self._waiting: dict[Drawable, None] = {}
        self._flights: deque[_Flight] = deque()
        self._hidden = False
        self._column = 0
        self._window = 3
        self._best_trip = math.inf
        self._asked = -math.inf
        self._free_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def stalled(self) -> bool:
        """Whether a terminal that used to answer has stopped, so that the person sees nothing new."""
        return bool(self._flights) and monotonic() - self._flights[0].sent > _STALLED

    @property
    def advice(self) -> str:
        """What is wrong on the way to the person's terminal, and the fix; empty if nothing is."""
        silent = "Timing is a guess: this terminal does not report its cursor. Fix: use another"
        return self.driver.advice or ("" if self.verified else silent) if self.driver else ""

    def submit(self, video: Drawable) -> None:
        """Send `video`'s newest frame when there is room. Videos submitted together share one frame."""
        self._waiting[video] = None
        self._send_in(0)

    def answered(self, column: int, time: float) -> None:
        """The terminal has shown everything up to the frame with this number."""
        self.verified = True
        while any(flight.column == column for flight in self._flights):
            flight = self._flights.popleft()
            for video, tag in flight.tags.items():
                video.arrived(tag, time)
            if flight.column == column:
                self._adapt(time - flight.sent)
        self._send()

    def check(self) -> None:
        """Call a few times a second. Asks again for an answer that was lost, and sends frames held under a dialog."""
        if self.driver and self.driver.hidden:
            self.verified = False
            self._flights.clear()
        elif self.stalled or self._hidden:
            self.probe()
        self._hidden = bool(self.driver and self.driver.hidden)
        self._send()

    def probe(self) -> None:
        """Repeat the last question, unless it is still fresh."""
        if self.driver and not self.driver.hidden and monotonic() - self._asked > _STALLED:
            self._asked = monotonic()
            self.driver.ask(self._column)

    def _adapt(self, trip: float) -> None:
        self._best_trip = min(self._best_trip, trip)
        if trip > self._best_trip + _QUEUEING:
            self._window = max(1, self._window - 1)
        elif len(self._flights) + 1 >= self._window:
            self._window = min(MARKS - 1, self._window + 1, 3 + int(self._best_trip * 25))

    def _send_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._send)

    def _send(self) -> None:
        self._waiting = {video: None for video in self._waiting if video.is_attached}
        ready = [video for video in self._waiting if video.screen.is_active]
        now = monotonic()
        if not ready or len(self._flights) >= self._window:
            return
        if now < self._free_at and not self.verified:
            self._send_in(self._free_at - now)
            return
        data, tags = "", {}
        for video in ready:
            del self._waiting[video]
            codes, tags[video] = video.draw()
            data += codes
        if self.driver and data:
            self.driver.write(data + "\x1b[m")
        if self.driver and self.verified:
            self._column, self._asked = (self._column + 1) % MARKS, now
            self._flights.append(_Flight(self._column, now, tags))
            self.driver.ask(self._column)
            return
        if self.driver:
            self._free_at = now + len(data.encode()) / _UNVERIFIED_RATE
            now += _UNVERIFIED_DELAY
        for video, tag in tags.items():
            video.arrived(tag, now)
