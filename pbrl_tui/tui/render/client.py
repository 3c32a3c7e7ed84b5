"""The interface's end of the render worker: sends requests, and gathers their frames as they are drawn."""

import json
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import IO

import numpy as np

from pbrl_tui.envs.frames import Frame
from pbrl_tui.tui.render import RenderRequest

_CRASHED = "The environment crashed while it was drawing."


@dataclass
class FrameBuffer:
    number: int
    frames: list[Frame] = field(default_factory=list)
    problem: str | None = None
    """Why the request cannot be drawn; empty where the task simply has no pictures."""
    turns: bool = False
    """Whether a request's `turn` and `tilt` have any effect on this task."""


class RenderClient:
    """`started` is called, in another thread, when a buffer gets its first frame or fails.

    `episodes` is another run, whose episodes to draw in the environment of the one in `folder`.
    """

    def __init__(self, folder: Path, started: Callable[[], object], episodes: Path | None = None) -> None:
        self._started = started
        self._buffers: dict[RenderRequest, FrameBuffer] = {}
        self._numbers = count()
        self._ended = False
        folders = [str(each.resolve()) for each in (folder, episodes or folder)]
        command = [sys.executable, "-P", "-m", "pbrl_tui.tui.render", *folders]
        self._worker = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        assert self._worker.stdin
        self._orders = self._worker.stdin
        Thread(target=self._receive, args=(self._worker.stdout,), daemon=True).start()

    def order(self, groups: Sequence[Sequence[RenderRequest]]) -> list[FrameBuffer]:
        """Draw these groups, the first soonest, and forget all others. Returns the first group's buffers."""
        ranks = {request: rank for rank, group in reversed(list(enumerate(groups))) for request in group}
        known = self._buffers
        self._buffers = {request: known.get(request) or FrameBuffer(next(self._numbers)) for request in ranks}
        order = [
            (buffer.number, ranks[request], request, request not in known) for request, buffer in self._buffers.items()
        ]
        with suppress(BrokenPipeError):
            self._orders.write(json.dumps(order).encode() + b"\n")
            self._orders.flush()
        if self._ended:
            self._fail()
        return [self._buffers[request] for request in groups[0]]

    def close(self) -> None:
        self._started = lambda: None
        self._worker.kill()
        self._worker.wait()
        with suppress(BrokenPipeError):
            self._orders.close()

    def _receive(self, stream: IO[bytes]) -> None:
        with stream, suppress(ValueError):  # the worker died in mid-frame
            for line in stream:
                header = json.loads(line)
                buffer = {each.number: each for each in self._buffers.values()}.get(header["request"], FrameBuffer(-1))
                if shape := header.get("shape"):
                    buffer.frames.append(np.frombuffer(stream.read(math.prod(shape)), np.uint8).reshape(shape))
                buffer.problem, buffer.turns = header.get("problem"), header.get("turns", False)
                if len(buffer.frames) == 1 or buffer.problem is not None:
                    self._started()
        self._ended = True
        self._fail()
        self._started()

    def _fail(self) -> None:
        for request, buffer in self._buffers.items():
            if len(buffer.frames) < len(request.frames) and buffer.problem is None:
                buffer.problem = _CRASHED
