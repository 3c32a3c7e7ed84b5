"""An engine's hold on a run: what it tells the outside, and how it is told to stop."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError
from pbrl_tui.store.run import Run, State, Status

Progress = Callable[[Status], None]
Summary = dict[str, Any]
REPORT_EVERY = 0.5


class Stopped(Exception):
    """The run is to end for now. A loop saves what it needs to resume, and lets this pass."""


class Session:
    def __init__(self, run: Run, progress: Progress | None = None) -> None:
        self.run = run
        self.status = replace(run.status(), state="running")
        self.interrupted = False
        """Set by a signal."""
        self._progress = progress
        self._reported = 0.0
        self._stored: Status | None = None

    @cached_property
    def task(self) -> Task:
        if self.run.environment is None:
            raise InputError(f"{self.run.folder} has no environment.")
        task = Task(self.run.environment)
        if task.features != self.run.features:
            raise InputError(
                f"{task.id} now has the features {', '.join(task.features.names)}, but this run recorded "
                f"{', '.join(self.run.features.names)}. Restore the environment, or start a new run."
            )
        return task

    def report(self, message: str, step: int | None = None, steps: int | None = None, state: State = "running") -> None:
        """Say what the engine is doing. Cheap to call often: only a new state or message is stored at once."""
        old = self.status
        self.status = Status(state, message, old.step if step is None else step, old.steps if steps is None else steps)
        news = (state, message) != (old.state, old.message)
        if self.status != self._stored and (news or time.monotonic() > self._reported + REPORT_EVERY):
            self.run.set_status(self.status)
            self._stored, self._reported = self.status, time.monotonic()
            if self._progress:
                self._progress(self.status)

    def check(self) -> None:
        """Raise `Stopped` if a signal, `pbrl stop` or a screen has asked for that."""
        if self.interrupted or self.run.get("stop"):
            raise Stopped("Stopped on request.")

    def record(self, name: str, step: int, value: float) -> None:
        """Store a metric, for TensorBoard too if the run asks for that."""
        self.run.record(name, step, value)
        if self._tensorboard:
            self._tensorboard.add_scalar(name, value, step)
            self._tensorboard.flush()

    @cached_property
    def _tensorboard(self) -> Any:
        if not self.run.get("settings").get("tensorboard"):
            return None
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self.run.folder / "tensorboard")
