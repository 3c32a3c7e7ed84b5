"""An engine's hold on a run: what it tells the outside, and how it is told to stop."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from pbrl_tui.agents.start import GivenPolicy
from pbrl_tui.envs.copies import Copies
from pbrl_tui.envs.probe import describe, probe, probe_rendering
from pbrl_tui.envs.profile import Profile
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Training
from pbrl_tui.settings.code import in_program
from pbrl_tui.store.edits import adopt
from pbrl_tui.store.meta import State, Status
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_code, trusted_environment
from pbrl_tui.teachers.function import Judge

OnStatus = Callable[[Status], None]
Summary = dict[str, Any]
REPORT_EVERY = 0.5
PROFILE_SECONDS = 10.0


class Stopped(Exception):
    """The run is to end for now. A loop saves what it needs to resume, and lets this pass."""


class Session:
    def __init__(self, run: Run, progress: OnStatus | None = None, judge: Judge | None = None) -> None:
        self.run, self.judge = run, judge
        self.status = replace(run.status(), state="running")
        self.interrupted = False
        """Set by a signal."""
        self._progress = progress
        self._reported = 0.0
        self._stored: Status | None = None

    @cached_property
    def trial(self) -> tuple[Task, Profile]:
        """The environment, tried again unless that was done a moment ago, when the run was made."""
        run, environment = self.run, trusted_environment(self.run)
        if (
            (profile := run.meta.profile)
            and (lengths := run.meta.lengths)
            and time.time() < run.meta.created + PROFILE_SECONDS
        ):
            task = describe(environment, self.check)
            task.limit, task.longest, task.cut_early = lengths
        else:
            self.report("Trying the environment")
            task, profile, *_ = probe(environment, self.check)
            keep_trial(run, task, profile)
        task.features = task.features.spelt(run.features.names)
        if task.features != run.features:
            raise InputError(
                f"{task.id} now has the features {', '.join(task.features.names)}, but this run recorded "
                f"{', '.join(run.features.names)}. Restore the environment, or start a new run."
            )
        check_spaces(task, run)
        return task, profile

    @property
    def task(self) -> Task:
        return self.trial[0]

    @property
    def start(self) -> GivenPolicy | None:
        name = self.run.settings_as(Training).start and trusted_code(self.run, "start")
        return GivenPolicy(name, self.task.actions) if name else None

    @cached_property
    def renders(self) -> bool:
        return probe_rendering(self.task, self.check).problem is None

    @property
    def must_film(self) -> bool:
        """Whether the only way to show an episode is to film it as it happens."""
        return (not self.trial[1].replayable or in_program(self.task.id)) and self.renders

    def copies(self, *, film: bool = False) -> Copies:
        return Copies(*self.trial, self.check, film=film)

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
        """Store any edit of the rules, and raise `Stopped` if a signal, `pbrl stop` or a screen has asked for that."""
        adopt(self.run)
        if self.interrupted or self.run.meta.stop:
            raise Stopped("Stopped on request.")

    def record(self, name: str, step: int, value: float) -> None:
        """Store a metric, for TensorBoard too if the run asks for that."""
        self.run.record(name, step, value)
        if self._tensorboard:
            self._tensorboard.add_scalar(name, value, step)
            self._tensorboard.flush()

    @cached_property
    def _tensorboard(self) -> Any:
        if not self.run.meta.settings.get("tensorboard"):
            return None
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(self.run.folder / "tensorboard")


def keep_trial(run: Run, task: Task, profile: Profile) -> None:
    with run.database.transaction():
        run.meta.profile = profile
        run.meta.lengths = (task.limit, task.longest, task.cut_early)


def check_spaces(task: Task, run: Run) -> None:
    """Raise unless the run's agent can act in `task`."""
    if len(run.features.observed) != len(task.features.observed):
        raise InputError(f"The agent in {run.folder} observes {', '.join(run.features.observed)}, unlike {task.id}.")
    if (actions := run.meta.actions) and actions.bounds != task.actions.bounds:
        raise InputError(
            f"{task.id} takes {task.actions}, but the agent in {run.folder} gives {actions}. "
            "Restore the action space, or start a new run."
        )
