"""Standard output and error, as every command sees them: harmless on a terminal, and exact in a file or pipe."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast

from pbrl_dsl import printable
from pbrl_tui.errors import RunError

_STYLE = re.compile(r"\x1b\[[0-9;]*m")  # dropped whole, so that a library's coloured warning still reads well


class _Guarded:
    """A stream that no text can drive a terminal through. After a failed write, it discards all that follows."""

    def __init__(self, stream: TextIO, *, terminal: bool, essential: bool = False) -> None:
        self._stream, self._essential, self._terminal = stream, essential, terminal
        self._failure: OSError | None = None

    def write(self, text: str) -> int:
        try:
            self._stream.write(printable(_STYLE.sub("", text)) if self._terminal else text)
        except OSError as error:
            self._abandon(error)
            self.flush()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._abandon(error)
        if self._failure and self._essential:  # every time, since a library may have swallowed the first
            raise RunError(f"The output was cut short: {self._failure.strerror}.")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _abandon(self, error: OSError) -> None:
        with Path(os.devnull).open("w") as void:  # or Python would try what is buffered again as it exits
            os.dup2(void.fileno(), self._stream.fileno())
        self._failure = error


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Guard `sys.stdout` and `sys.stderr`. Losing the results is an error; losing the messages ends nothing."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # closed from the start; in this order, each gets its own descriptor back
            setattr(sys, name, Path(os.devnull).open("r" if name == "stdin" else "w"))  # noqa: SIM115
    out, err = sys.stdout, sys.stderr
    if isinstance(out, io.TextIOWrapper) and out.isatty():
        out.reconfigure(errors="replace")
    elif isinstance(out, io.TextIOWrapper):
        out.reconfigure(encoding="utf-8", errors="surrogateescape")  # whatever the locale: this is a file
    with (
        redirect_stdout(cast(TextIO, _Guarded(out, terminal=out.isatty(), essential=True))),
        redirect_stderr(cast(TextIO, _Guarded(err, terminal=err.isatty()))),
    ):
        yield


@contextmanager
def busy(doing: str) -> Iterator[None]:
    """In a terminal, a bar that says what is taking the time, and goes away."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    progress = Progress(*columns, console=Console(file=sys.__stderr__), transient=True, redirect_stdout=False)
    progress.add_task(printable(doing), total=None)
    # Rich puts a stream of its own in the place of stderr, to print above the bar.
    with progress, redirect_stderr(cast(TextIO, _Guarded(sys.stderr, terminal=True))):
        yield
