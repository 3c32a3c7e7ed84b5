"""The render worker: draws a frame at a time, for whichever request needs one most."""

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
from pbrl_tui.envs.view import look
from pbrl_tui.errors import PbrlError
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_environment
from pbrl_tui.tui.render import RenderRequest, camera

_PREFETCH = 12  # frames of each coming clip to draw before finishing those on screen


@dataclass
class _Job:
    frames: Iterator[Frame]
    rank: int = 0
    """0 for a clip on screen, 1 for the next, and so on."""
    drawn: int = 0

    @property
    def priority(self) -> tuple[int, int]:
        return (0, self.drawn + _PREFETCH * self.rank) if self.drawn < 2 * _PREFETCH else (self.rank, self.drawn)


class RenderWorker:
    def __init__(self, run: Run, episodes: Run, out: BinaryIO) -> None:
        self._run, self._episodes, self._out = run, episodes.episodes, out
        self._sharing = run.meta.profile.sharing if run.meta.profile else "machine"
        self._problem: str | None = None
        self._turns = False
        self._idle: list[EpisodeRecorder | RemoteRecorder] = []  # never closed: that can shut pygame down for all

    @cached_property
    def _task(self) -> Task:
        """Raises the reason why episodes cannot be replayed, if they cannot."""
        if self._run.environment is None:
            raise NoPicture("")
        if self._sharing == "nothing":
            raise NoPicture("This episode was not filmed, and the environment has no second copy to replay it in.")
        environment = trusted_environment(self._run)
        return Task(environment) if self._sharing == "process" else describe(environment)

    def _recorder(self) -> EpisodeRecorder | RemoteRecorder:
        """An idle recorder, or a new one. A problem in making one is remembered."""
        if self._problem is None and not self._idle:
            try:
                if self._sharing == "process":
                    self._idle.append(local := EpisodeRecorder(self._task, render=True))
                    self._problem = try_rendering(local).problem
                else:
                    self._idle.append(remote := RemoteRecorder(self._task, render=True))
                    self._problem = remote.call(try_rendering).problem
            except PbrlError as error:
                self._problem = str(error)
        if self._problem is not None:
            raise NoPicture(self._problem)
        return self._idle.pop()

    def serve(self, orders: SimpleQueue[str]) -> None:
        jobs: dict[int, _Job] = {}
        while True:
            while not jobs or not orders.empty():
                if not (order := orders.get()):
                    return
                earlier, jobs = jobs, {}
                for number, rank, request, fresh in json.loads(order):
                    if job := _Job(self._render(RenderRequest(*request))) if fresh else earlier.get(number):
                        job.rank, jobs[number] = rank, job
            number = min(jobs, key=lambda number: jobs[number].priority)
            try:
                frame = next(jobs[number].frames)
            except StopIteration:
                del jobs[number]
            except PbrlError as error:
                del jobs[number]
                self._send({"request": number, "problem": str(error)})
            else:
                jobs[number].drawn += 1
                self._send({"request": number, "shape": frame.shape, "turns": self._turns}, frame.tobytes())

    def _render(self, request: RenderRequest) -> Iterator[Frame]:
        episode = self._episodes[request.episode]
        if not episode.film and episode.seed is None:
            raise NoPicture("")
        recorder = None if episode.film else self._recorder()
        try:
            view = camera.view(request)
            self._turns = bool(
                recorder
                and (recorder.call(look, view) if isinstance(recorder, RemoteRecorder) else look(recorder, view))
            )
            pictures = frames(recorder, episode, request.frames, self._run.features.columns)
            name = self._run.environment.id if self._run.environment else ""
            yield from camera.scene(pictures, request) if self._turns else camera.film(pictures, request, name)
        finally:
            self._idle += [recorder] if recorder else []

    def _send(self, header: dict[str, object], data: bytes = b"") -> None:
        self._out.write(json.dumps(header).encode() + b"\n" + data)
        self._out.flush()


def _listen(lines: TextIO, orders: SimpleQueue[str]) -> None:
    for line in lines:
        orders.put(line)
    orders.put("")


if __name__ == "__main__":
    lines, out = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    orders: SimpleQueue[str] = SimpleQueue()
    Thread(target=_listen, args=(lines, orders), daemon=True).start()
    RenderWorker(Run(sys.argv[1]), Run(sys.argv[2]), out).serve(orders)
    os._exit(0)  # its workers follow
