"""Tells a key that is pressed again from one that is held down. A terminal sends both alike."""

import math
from collections.abc import Awaitable, Callable

from textual.events import Key
from textual.timer import Timer, TimerCallback

_REPEAT = 0.1  # auto-repeat comes faster than this, and fingers slower
_RELEASE = 0.3  # a held key counts as held until it has been quiet this long, since a link bunches repeats
_FIRST_REPEAT = 0.8  # keyboards start to repeat after 0.25 to 0.66 s


class RepeatFilter:
    """Passes on presses and drops repeats.

    The first repeat looks just like a second press, so such a key waits a moment to see whether a stream follows.
    """

    def __init__(
        self, deliver: Callable[[Key], Awaitable[None]], set_timer: Callable[[float, TimerCallback], Timer]
    ) -> None:
        self._deliver, self._set_timer = deliver, set_timer
        self._last: Key | None = None
        self._held = False
        self._doubted: tuple[Key, Timer] | None = None

    async def feed(self, key: Key, *, once: bool) -> None:
        """Take the next key. Only one that must act `once` for each press is ever dropped or delayed."""
        gap = key.time - self._last.time if once and self._last and self._last.key == key.key else math.inf
        self._last = key
        self._held = gap < (_RELEASE if self._held else _REPEAT)
        await self._settle(pressed=not self._held)
        if gap >= _FIRST_REPEAT:
            await self._deliver(key)
        elif not self._held:
            self._doubted = key, self._set_timer(_REPEAT, self._settle)

    async def _settle(self, pressed: bool = True) -> None:
        if self._doubted:
            (key, timer), self._doubted = self._doubted, None
            timer.stop()
            if pressed:
                await self._deliver(key)
