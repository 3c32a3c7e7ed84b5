"""Slow work that no key, and no exit, waits for."""

from collections.abc import Callable
from threading import Lock, Thread
from typing import TypeVar

from textual.widget import Widget

_Result = TypeVar("_Result")


class Background:
    """Runs one job at a time. A job that a later one has replaced is skipped, or its result dropped."""

    def __init__(self, widget: Widget) -> None:
        self._widget, self._busy, self._submitted = widget, Lock(), 0

    def submit(self, job: Callable[[], _Result], done: Callable[[_Result], object]) -> None:
        """`done` gets the result on the screen's own thread."""
        self._submitted = number = self._submitted + 1

        def work() -> None:
            with self._busy:
                if number == self._submitted:
                    result = job()
                    self._widget.call_later(lambda: number == self._submitted and done(result))

        Thread(target=work, daemon=True).start()
