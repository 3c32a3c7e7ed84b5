"""The link between a coaching engine and its screen: lines of JSON on a Unix socket that only its user can reach."""

import base64
import hashlib
import json
import os
import select
import socket
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pbrl_tui.envs.frames import Frame
from pbrl_tui.errors import RunError

MAX_LINE = 2**23
STRIP = 160
"""How many recent steps a scene describes."""
_TIMEOUT = 5.0  # seconds for which a screen may leave the socket full before it counts as gone


@dataclass(frozen=True)
class Scene:
    """All that the screen shows, as of one moment."""

    frame: int
    """Changes whenever the picture does."""
    step: int
    """The latest step; -1 before the first."""
    episode: int
    paused: bool
    pace: float
    actions: list[str]
    probabilities: list[float]
    """With which the latest step's action was chosen; empty when an episode has only just begun."""
    recent: list[int]
    """The actions that led up to `step`."""
    credit: list[float]
    """For each of them, the sum of its cues' signed shares."""
    cues: list[tuple[int, int]]
    """The sign and the credited step of each cue that is on disk."""
    picture: Frame | None
    overview: Frame | None
    readings: list[tuple[str, float]]
    """The observation's values, where there is no picture."""
    news: str = ""

    @classmethod
    def decode(cls, line: bytes) -> "Scene":
        fields = json.loads(line)
        for name in ("picture", "overview"):
            if fields[name]:
                shape, data = fields[name]
                fields[name] = np.frombuffer(base64.b64decode(data), np.uint8).reshape(shape)
        return cls(**fields)


@dataclass(frozen=True)
class Feedback:
    """A key pressed `reaction` seconds after step `seen` appeared; None if the picture was paused."""

    sign: int
    seen: int
    reaction: float | None


@dataclass(frozen=True)
class Rewind:
    keep: int


Command = Feedback | Rewind | Literal["undo", "play", "pause", "advance", "step", "restart", "faster", "slower"]


def encode(message: Scene | Command) -> bytes:
    return json.dumps(message, default=_plain).encode() + b"\n"


def _plain(value: Scene | Feedback | Rewind | Frame) -> object:
    return [value.shape, base64.b64encode(value.tobytes()).decode()] if isinstance(value, np.ndarray) else vars(value)


def _decode(fields: dict[str, Any]) -> Command:
    return Rewind(**fields) if "keep" in fields else Feedback(**fields)


def address(folder: Path) -> Path:
    """Where the engine of the run in `folder` listens.

    As for tmux, this is under /tmp: $TMPDIR can differ between logins or overrun a socket's 108 bytes, a run folder may
    be on NFS, and $XDG_RUNTIME_DIR vanishes at logout.
    """
    directory = Path(f"/tmp/pbrl-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    found = directory.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise RunError(f"{directory} must be a directory that only you can use. Remove it, and open the run again.")
    return directory / hashlib.sha256(bytes(folder.resolve())).hexdigest()[:24]


class Link:
    """The engine's end. It serves one screen, the newest: an older one may be stranded behind a dropped line."""

    def __init__(self, folder: Path) -> None:
        self._address = address(folder)
        self._address.unlink(missing_ok=True)  # left by a killed engine
        self._listener = socket.create_server(str(self._address), family=socket.AF_UNIX)
        self._screen: socket.socket | None = None
        self._unread = b""

    @property
    def attached(self) -> bool:
        return self._screen is not None

    def receive(self, timeout: float) -> list[Command]:
        """Wait for commands. A screen that arrives or goes counts as `pause`."""
        ready, _, _ = select.select([self._listener, *filter(None, [self._screen])], [], [], max(timeout, 0))
        if self._screen and self._screen in ready:
            with suppress(OSError):
                if data := self._screen.recv(2**16):
                    *lines, self._unread = (self._unread + data).split(b"\n")
                    return [json.loads(line, object_hook=_decode) for line in lines]
            self._drop()
        elif ready:
            self._write(b"\n")  # an empty line tells a screen that it has been displaced
            self._drop()
            self._screen, _ = self._listener.accept()
            self._screen.settimeout(_TIMEOUT)
        return ["pause"] if ready else []

    def send(self, scene: Scene) -> None:
        self._write(encode(scene))

    def close(self) -> None:
        self._address.unlink(missing_ok=True)
        self._listener.close()
        self._drop()

    def _write(self, line: bytes) -> None:
        if self._screen:
            try:
                self._screen.sendall(line)
            except OSError:
                self._drop()

    def _drop(self) -> None:
        if self._screen:
            self._screen.close()
        self._screen, self._unread = None, b""
