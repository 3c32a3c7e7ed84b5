"""Draws a frame at a time, for whichever shot needs one most."""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from queue import SimpleQueue
from threading import Thread
from typing import BinaryIO, TextIO

from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import Frame, NoPicture
from pbrl_tui.envs.probe import describe, try_rendering
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.replay import frames
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import PbrlError
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_environment
from pbrl_tui.tui.render import RenderRequest, camera

_OPENING = 12  # frames of each coming clip to draw before finishing those on screen


@dataclass
class _Take:
    pictures: Iterator[Frame]
    rank: int = 0
    """0 for a clip on screen, 1 for the next, and so on."""
    drawn: int = 0

    @property
    def urgency(self) -> tuple[int, int]:
        return (0, self.drawn + _OPENING * self.rank) if self.drawn < 2 * _OPENING else (self.rank, self.drawn)


class RenderWorker:
    def __init__(self, run: Run, out: BinaryIO) -> None:
        self._run, self._out = run, out
        self._problem: str | None = None
        self._idle: list[
            EpisodeRecorder | RemoteRecorder
        ] = []  # never closed while others draw: that can shut pygame down

    @cached_property
    def _task(self) -> Task:
        """Raises the reason why episodes cannot be replayed, if they cannot."""
        if self._run.environment is None:
            raise NoPicture("")
        if self._sharing == "nothing":
            raise NoPicture("This episode was not filmed, and the environment has no second copy to replay it in.")
        environment = trusted_environment(self._run)
        return Task(environment) if self._sharing == "process" else describe(environment)

    @cached_property
    def _sharing(self) -> str:
        return profile.sharing if (profile := self._run.meta.profile) else "machine"

    def _recorder(self) -> EpisodeRecorder | RemoteRecorder:
        if self._problem is not None:
            raise NoPicture(self._problem)
        if self._idle:
            return self._idle.pop()
        try:
            recorder: EpisodeRecorder | RemoteRecorder
            if self._sharing == "process":
                self._problem = try_rendering(recorder := EpisodeRecorder(self._task, render=True)).problem
            else:
                self._problem = (recorder := RemoteRecorder(self._task, render=True)).call(try_rendering).problem
            self._idle.append(recorder)
        except PbrlError as error:
            self._problem = str(error)
        return self._recorder()

    def serve(self, orders: SimpleQueue[str]) -> None:
        takes: dict[int, _Take] = {}
        while True:
            while not takes or not orders.empty():
                if not (order := orders.get()):
                    return
                earlier, takes = takes, {}
                for number, rank, shot, fresh in json.loads(order):
                    if take := _Take(self._shoot(RenderRequest(*shot))) if fresh else earlier.get(number):
                        take.rank, takes[number] = rank, take
            number = min(takes, key=lambda number: takes[number].urgency)
            try:
                picture = next(takes[number].pictures)
            except StopIteration:
                del takes[number]
            except PbrlError as error:
                del takes[number]
                self._send({"shot": number, "problem": str(error)})
            else:
                takes[number].drawn += 1
                self._send({"shot": number, "shape": picture.shape}, picture.tobytes())

    def _shoot(self, shot: RenderRequest) -> Iterator[Frame]:
        episode = self._run.episodes[shot.episode]
        if not episode.film and episode.seed is None:
            raise NoPicture("")
        recorder = None if episode.film else self._recorder()
        try:
            name = self._run.environment.id if self._run.environment else ""
            yield from camera.film(frames(recorder, episode, shot.frames, self._run.features.columns), shot, name)
        finally:
            self._idle += [recorder] if recorder else []

    def _send(self, note: dict[str, object], data: bytes = b"") -> None:
        self._out.write(json.dumps(note).encode() + b"\n" + data)
        self._out.flush()


def _listen(lines: TextIO, orders: SimpleQueue[str]) -> None:
    for line in lines:
        orders.put(line)
    orders.put("")


def main() -> None:
    lines, out = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "wb")
    void = os.open(os.devnull, os.O_RDWR)
    os.dup2(void, 0)
    os.dup2(void, 1)
    orders: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=(lines, orders), daemon=True).start()
    RenderWorker(Run(sys.argv[1]), out).serve(orders)
    os._exit(0)  # its workers follow


if __name__ == "__main__":
    main()
