"""A terminal for tests: runs a program in a real pty, over a link of any speed, and reads its screen with pyte."""

import os
import re
import select
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte

PBRL = str(Path(sys.executable).with_name("pbrl"))
KEYS = {
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "shift+right": "\x1b[1;2C",
    "shift+left": "\x1b[1;2D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "enter": "\r",
    "tab": "\t",
    "shift+tab": "\x1b[Z",
    "escape": "\x1b",
    "space": " ",
    "backspace": "\x7f",
    **{f"ctrl+{chr(96 + code)}": chr(code) for code in range(1, 27)},
}
_UNSET = ("COLORTERM", "NO_COLOR", "TMUX", "TMUX_PANE", "STY", "COLUMNS", "LINES")
_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>=][0-9;]*[a-z]|\x1b\[\?[0-9]+\$p")
_UNFINISHED = re.compile(rb"\x1b(\[[^@-~]*)?$")


class Terminal:
    """`rate` is the link's bits a second and `trip` its round trip in seconds. `answers` is for cursor queries."""

    def __init__(self, argv, size=(80, 24), *, cwd=None, env=None, rate=None, trip=0.0, answers=True):
        environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
        environment |= {"TERM": "xterm-256color", "LANG": "C.UTF-8", **(env or {})}
        self.screen = pyte.Screen(*size)
        self.lock = threading.RLock()
        """Held while the screen changes. Hold it to read the screen and press a key in one instant."""
        self.output = bytearray()
        """Every byte that has reached the screen."""
        self.stalled = False
        """While true, nothing reaches the screen."""
        self.on_query = lambda: None
        """Called as the terminal meets each cursor query, which is at the end of each frame."""
        self._rate, self._delay, self._answers = rate, trip / 2, answers
        self._unparsed = b""
        self._down, self._up, self._free_at = deque(), deque(), 0.0
        self.screen.write_process_input = self._answer
        self.screen.report_device_status = lambda mode, **_: pyte.Screen.report_device_status(self.screen, mode)
        self._stream = pyte.ByteStream(self.screen)
        self.started = time.monotonic()
        command, *arguments = map(str, argv)
        self.process = pexpect.spawn(command, arguments, cwd=cwd and str(cwd), env=environment, dimensions=size[::-1])
        self.pid = self.process.pid
        self._open = True
        self._carrier = threading.Thread(target=self._carry, daemon=True)
        self._carrier.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self.process.close(force=True)

    @property
    def lines(self):
        with self.lock:
            rows = [self.screen.buffer[y] for y in range(self.screen.lines)]
            return ["".join(row[x].data for x in range(self.screen.columns)) for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines)

    def press(self, *keys):
        """Each is a name in KEYS, or text to type."""
        self._send("".join(KEYS.get(key, key) for key in keys).encode())

    def wait(self, expected, timeout=60):
        """Wait for text, a compiled pattern, or a function of no arguments to give something true, and return that."""
        deadline = time.monotonic() + timeout
        while True:
            over = not self._carrier.is_alive() and not callable(expected)
            if callable(expected):
                found = expected()
            else:
                found = expected in self.text if isinstance(expected, str) else expected.search(self.text)
            if found:
                return found
            assert not over, f"The program ended without showing {expected!r}. The screen:\n{self.text}"
            assert time.monotonic() < deadline, f"Waited {timeout} s for {expected!r}. The screen:\n{self.text}"
            time.sleep(0.03)

    def resize(self, columns, rows):
        with self.lock:
            self.screen.resize(rows, columns)
            self.process.setwinsize(rows, columns)

    def exit_status(self, timeout=60):
        """Wait for the program to end, and for its last output."""
        self.wait(lambda: not self.process.isalive(), timeout)
        self._carrier.join(2)
        return -self.process.signalstatus if self.process.signalstatus else self.process.exitstatus

    def hang_up(self):
        """Drop the line, as when a laptop's lid closes."""
        if self._open:
            self._open = False
            self._carrier.join()
            with Path(os.devnull).open() as void:
                os.dup2(void.fileno(), self.process.child_fd)

    def save_png(self, path):
        from screenshot import draw

        with self.lock:
            draw(self.screen).save(path, optimize=True)

    def _answer(self, reply):
        if reply.endswith("R"):
            self.on_query()
        if self._answers:
            self._send(reply.encode())

    def _send(self, data):
        with self.lock:
            if self._delay:
                self._up.append((time.monotonic() + self._delay, data))
            elif self._open:
                with suppress(OSError):
                    os.write(self.process.child_fd, data)

    def _carry(self):
        """Move bytes both ways. Like sshd, take all that the program writes, however far behind the link is."""
        sources = [self.process.child_fd]
        while self._open and (sources or self._down):
            due = [queue[0][0] - time.monotonic() for queue in (self._up, () if self.stalled else self._down) if queue]
            if select.select(sources, [], [], max(min([0.01, *due]), 0))[0]:
                try:
                    self._enqueue(os.read(sources[0], 65536))
                except OSError:
                    sources = []
            with self.lock:
                while self._down and self._down[0][0] <= time.monotonic() and not self.stalled:
                    self._display(self._down.popleft()[1])
                while self._up and self._up[0][0] <= time.monotonic():
                    with suppress(OSError):
                        os.write(self.process.child_fd, self._up.popleft()[1])

    def _enqueue(self, data):
        for start in range(0, len(data), 1400):
            packet = data[start : start + 1400]
            self._free_at = max(self._free_at, time.monotonic()) + (8 * len(packet) / self._rate if self._rate else 0)
            self._down.append((self._free_at + self._delay, packet))

    def _display(self, data):
        self.output += data
        data = self._unparsed + data
        cut = match.start() if (match := _UNFINISHED.search(data)) else len(data)
        self._unparsed = data[cut:]
        data = _UNKNOWN_TO_PYTE.sub(b"", data[:cut])
        self._stream.feed(re.sub(rb"\x1b\[\?1049[hl]", b"\x1b[m\x1b[2J\x1b[H", data))  # pyte has no second screen
