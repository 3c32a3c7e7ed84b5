"""Copies of an environment, in as many worker processes as they need."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Any, TypeVar

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.probe import DEFAULT_COPIES, add_recorders
from pbrl_tui.envs.profile import Profile
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.envs.worker import Poll, Worker

R = TypeVar("R")


class Copies:
    """Copies that are quick and do not disturb each other share a worker. Any others have one each."""

    def __init__(self, task: Task, profile: Profile, poll: Poll | None = None, *, film: bool = False) -> None:
        self.task, self.profile = task, profile
        self.count = 1 if profile.sharing == "nothing" else task.environment.copies or DEFAULT_COPIES
        self.together = profile.sharing == "process" and not profile.slow
        with ExitStack() as stack:
            processes = 1 if self.together else self.count
            self._workers = [stack.enter_context(closing(Worker(task.environment, poll))) for _ in range(processes)]
            self.map(_make, range(self.count), task=task, film=film)
            self.close = stack.pop_all().close

    def map(self, job: Callable[..., R], *columns: Any, **keywords: Any) -> list[R]:
        """Have the workers, all at once, call `job` with their players and their slices of each column."""
        size, count = len(columns[0]), len(self._workers)
        for i, worker in enumerate(self._workers):
            worker.send(job, *(each[i * size // count : (i + 1) * size // count] for each in columns), **keywords)
        return [worker.receive() for worker in self._workers]


def _make(recorders: list[EpisodeRecorder], share: Sequence[int], task: Task, film: bool) -> None:
    add_recorders(recorders, task, len(share), film=film)


class RemoteRecorder:
    """A `EpisodeRecorder` in a worker of its own."""

    def __init__(self, task: Task, poll: Poll | None = None, *, render: bool = False) -> None:
        self.task = task
        self.observation: Any = None
        self.rows: list[Floats] = []
        self.rewards: list[float] = []
        with ExitStack() as stack:
            self._worker = stack.enter_context(closing(Worker(task.environment, poll)))
            self._worker.call(add_recorders, task, 1, render=render)
            self.close = stack.pop_all().close

    def call(self, function: Callable[..., R], *arguments: Any) -> R:
        """`function(recorder, *arguments)`, in the worker."""
        return self._worker.call(_on_recorder, function, *arguments)

    def reset(self, seed: int) -> None:
        self.rows, self.rewards, self.observation = [], [], self.call(_reset, seed)

    def step(self, action: Any) -> Episode | None:
        episode, self.observation, row, reward, self.measures = self.call(_step, action)
        self.rows.append(row)
        self.rewards.append(reward)
        return episode

    def frame(self) -> Frame:
        return self.call(EpisodeRecorder.frame)


def _on_recorder(recorders: list[EpisodeRecorder], function: Callable[..., R], *arguments: Any) -> R:
    return function(recorders[0], *arguments)


def _reset(recorder: EpisodeRecorder, seed: int) -> Any:
    recorder.reset(seed)
    return recorder.observation


def _step(recorder: EpisodeRecorder, action: Any) -> tuple[Episode | None, Any, Floats, float, dict[str, float]]:
    episode = recorder.step(action)
    numbers = {str(key): value for key, value in recorder.info.items() if isinstance(value, int | float | np.generic)}
    measures = {key: float(v) for key, v in numbers.items() if not isinstance(v, np.flexible) and np.isfinite(v)}
    return episode, recorder.observation, recorder.rows[-1], recorder.rewards[-1], measures
