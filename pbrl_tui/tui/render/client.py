"""The interface's end of the studio process: orders shots, and gathers their frames as they are drawn."""

import json
import math
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from threading import Thread
from typing import IO

import numpy as np

from pbrl_tui.tui.render import RenderRequest
from pbrl_tui.tui.terminal.video import Pixels

_CRASHED = "The environment crashed while it was drawing."


@dataclass
class FrameBuffer:
    number: int
    frames: list[Pixels] = field(default_factory=list)
    problem: str | None = None
    """Why the shot cannot be drawn; empty where the task simply has no pictures."""


class RenderClient:
    """`started` is called, in another thread, when a reel gets its first frame or fails."""

    def __init__(self, folder: Path, started: Callable[[], object]) -> None:
        self._started = started
        self._reels: dict[RenderRequest, FrameBuffer] = {}
        self._numbers = count()
        self._ended = False
        command = [sys.executable, "-P", "-m", "pbrl_tui.tui.render", str(folder.resolve())]
        self._studio = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        Thread(target=self._gather, args=(self._studio.stdout,), daemon=True).start()

    def order(self, groups: Sequence[Sequence[RenderRequest]]) -> list[FrameBuffer]:
        """Draw these groups of shots, the first soonest, and forget all others. Returns the first group's reels."""
        ranks = {shot: rank for rank, group in reversed(list(enumerate(groups))) for shot in group}
        known = self._reels
        self._reels = {shot: known.get(shot) or FrameBuffer(next(self._numbers)) for shot in ranks}
        order = [(reel.number, ranks[shot], shot, shot not in known) for shot, reel in self._reels.items()]
        assert self._studio.stdin
        with suppress(BrokenPipeError):
            self._studio.stdin.write(json.dumps(order).encode() + b"\n")
            self._studio.stdin.flush()
        if self._ended:
            self._fail()
        return [self._reels[shot] for shot in groups[0]]

    def close(self) -> None:
        self._started = lambda: None
        self._studio.kill()
        self._studio.wait()
        assert self._studio.stdin
        with suppress(BrokenPipeError):
            self._studio.stdin.close()

    def _gather(self, stream: IO[bytes]) -> None:
        with stream, suppress(ValueError):  # the studio died in mid-frame
            for line in stream:
                note = json.loads(line)
                reel = next((reel for reel in self._reels.values() if reel.number == note["shot"]), FrameBuffer(-1))
                if shape := note.get("shape"):
                    reel.frames.append(np.frombuffer(stream.read(math.prod(shape)), np.uint8).reshape(shape))
                reel.problem = note.get("problem")
                if len(reel.frames) == 1 or reel.problem is not None:
                    self._started()
        self._ended = True
        self._fail()
        self._started()

    def _fail(self) -> None:
        for shot, reel in self._reels.items():
            if len(reel.frames) < len(shot.frames) and reel.problem is None:
                reel.problem = _CRASHED
