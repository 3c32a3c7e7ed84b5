"""Tells a key that is pressed again from one that is held down. A terminal sends both alike."""

import math
from collections.abc import Awaitable, Callable, Iterable
from typing import ClassVar

from textual.binding import Binding
from textual.events import Key
from textual.screen import Screen
from textual.timer import Timer, TimerCallback

_REPEAT = 0.1  # auto-repeat comes faster than this, and fingers slower
_RELEASE = 0.3  # a held key counts as held until it has been quiet this long, since a link bunches repeats
_FIRST_REPEAT = 0.8  # keyboards start to repeat after 0.25 to 0.66 s


class KeyScreen(Screen[None]):
    ONCE: ClassVar[Iterable[str]] = ()
    """Keys that act once for each press, however long they are held."""

    def bindings_in_force(self) -> list[Binding]:
        """One binding for each action that has a description: this screen's first, the app's last."""
        found: dict[str, Binding] = {}
        for active in self.active_bindings.values():
            if active.enabled and (active.binding.show or active.binding.tooltip):
                found.setdefault(active.binding.action, active.binding)
        return list(found.values())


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
        self._pending: tuple[Key, Timer] | None = None

    async def feed(self, key: Key, *, once: bool) -> None:
        """Take the next key. Only one that must act `once` for each press is ever dropped or delayed."""
        gap = key.time - self._last.time if once and self._last and self._last.key == key.key else math.inf
        self._last = key
        self._held = gap < (_RELEASE if self._held else _REPEAT)
        await self._settle(pressed=not self._held)
        if gap >= _FIRST_REPEAT:
            await self._deliver(key)
        elif not self._held:
            self._pending = key, self._set_timer(_REPEAT, self._settle)

    async def _settle(self, pressed: bool = True) -> None:
        if self._pending:
            (key, timer), self._pending = self._pending, None
            timer.stop()
            if pressed:
                await self._deliver(key)
