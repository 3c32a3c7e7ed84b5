"""Slow work that no key, and no exit, waits for."""

import time
from collections.abc import Callable
from threading import Lock, Thread
from typing import TypeVar

from textual.widget import Widget

_Result = TypeVar("_Result")


class Background:
    """Runs one job at a time. A job that a later one has replaced is skipped, or its result dropped."""

    def __init__(self, widget: Widget, delay: float = 0) -> None:
        """Each job first waits `delay` seconds, so that a burst of them starts only the last."""
        self._widget, self._delay, self._busy, self._submitted = widget, delay, Lock(), 0

    def cancel(self) -> None:
        self._submitted += 1

    def submit(self, job: Callable[[], _Result], done: Callable[[_Result], object]) -> None:
        """`done` gets the result on the screen's own thread."""
        self._submitted = number = self._submitted + 1

        def work() -> None:
            time.sleep(self._delay)
            with self._busy:
                if number == self._submitted:
                    result = job()
                    self._widget.call_later(lambda: number == self._submitted and done(result))

        Thread(target=work, daemon=True).start()
