"""Textual's terminal driver, made to survive a dropped line and to leave the shell as it found it."""

import codecs
import os
import signal
import stat
import subprocess
import threading
from contextlib import suppress
from functools import partial
from typing import Any

from textual import events
from textual.drivers import linux_driver
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from pbrl_tui.tui.terminal.multiplexer import Pane, obstacles

# Everything that Textual turns on, turned off: mouse, focus, paste and resize reports, kitty keys, the second screen.
_RESET = "\x1b[?1000l\x1b[?1003l\x1b[?1006l\x1b[?1015l\x1b[?1016l\x1b[?1004l\x1b[?2004l\x1b[?2048l"
_RESET += "\x1b[<u\x1b[m\x1b[?7h\x1b[?1049l\x1b[?25h"
_RECHECK = 3.0  # seconds between looks at tmux, whose options and clients may change under us

# Textual decodes keys strictly and has no setting for it, so one byte that is not UTF-8 would end the app.
vars(linux_driver)["getincrementaldecoder"] = lambda name: partial(codecs.getincrementaldecoder(name), "replace")


class LineDriver(LinuxDriver):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.pane = Pane.current()
        self._obstacles = obstacles()
        self._file = _Output(self)  # type: ignore[assignment]
        self._gone = False
        self._answers = False
        self._awaited: int | None = None
        self._settled = threading.Event()

    @property
    def hidden(self) -> bool:
        """Whether a multiplexer would swallow a question, or answer it too soon in the terminal's place."""
        return any(each.hides_terminal for each in self._obstacles)

    @property
    def advice(self) -> str:
        return next((f"{each.problem}. Fix: {each.fix}" for each in self._obstacles), "")

    def ask(self, column: int) -> None:
        """Have the terminal report this column once it has shown all that came before."""
        question = f"\x1b[{self.pane.row if self.pane else 2};{column + 1}H\x1b[6n"
        self._awaited = column
        self._settled.clear()
        self.write(self.pane.passthrough(question) if self.pane else question)

    def check(self) -> None:
        """Notice a hang-up that sent no signal, on which Textual's input thread would spin."""
        if self.input_tty and not os.isatty(self.fileno):
            self.hang_up()

    def hang_up(self) -> None:
        """The terminal has gone. Exit, and let whatever is printed from now on fall into the void."""
        if not self._gone:
            self._gone = True
            void = os.open(os.devnull, os.O_RDWR)
            for stream in filter(_was_terminal, (1, 2)):
                os.dup2(void, stream)
            self._settled.set()
            self._leave()

    def process_message(self, message: Message) -> None:
        if isinstance(message, events.CursorPosition):
            self._answers = True
            if message.x == self._awaited:
                self._settled.set()
        super().process_message(message)

    def run_input_thread(self) -> None:
        try:
            super().run_input_thread()
        except OSError:
            self.hang_up()

    def start_application_mode(self) -> None:
        # No handler runs on SIGKILL, so a shell waits on a pipe and resets the terminal if the pipe closes unannounced.
        watch = ["sh", "-c", 'read -r _ || { stty sane </dev/tty; printf %s "$0"; }', _RESET]
        self._watcher = subprocess.Popen(watch, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self._handlers = {
            signal.SIGHUP: signal.signal(signal.SIGHUP, lambda *_: self.hang_up()),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: self._leave()),
            signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: self._leave()),
        }
        if self.pane:
            self.pane.claim_answers()
            threading.Thread(target=self._follow_tmux, daemon=True).start()
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def disable_input(self) -> None:
        if self._answers and not self._gone:
            self._settled.wait(2)  # or the last answers would be typed at the shell
        super().disable_input()

    def close(self) -> None:
        super().close()
        if self._watcher.returncode is None:
            self._watcher.communicate(b"\n")
            if self.pane:
                self.pane.release_answers()
            for number, handler in self._handlers.items():
                signal.signal(number, handler)

    def _follow_tmux(self) -> None:
        while not self.exit_event.wait(_RECHECK):
            self._obstacles = obstacles()

    def _leave(self) -> None:
        with suppress(RuntimeError):  # the app has ended already
            self._loop.call_soon_threadsafe(self._app.exit)


def _was_terminal(stream: int) -> bool:
    """A terminal that has hung up fails `isatty`, but is still a character device."""
    return stat.S_ISCHR(os.fstat(stream).st_mode)


class _Output:
    """Standard output as a file that never raises: Textual's writer thread would die, and the app then spin."""

    def __init__(self, driver: LineDriver) -> None:
        self._driver = driver
        self._pending: list[str] = []

    def write(self, text: str) -> None:
        self._pending.append(text)

    def flush(self) -> None:
        data = "".join(self._pending).encode(errors="replace")
        self._pending.clear()
        try:
            while data:
                data = data[os.write(1, data) :]
        except OSError:
            self._driver.hang_up()
