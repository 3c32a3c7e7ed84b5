"""Who answers a run's pairs."""

from typing import Protocol

from pbrl_tui.store.queue import leases
from pbrl_tui.store.run import Run
from pbrl_tui.teachers.simulated import Simulated


class Teacher(Protocol):
    @property
    def ahead(self) -> int:
        """How many pairs to keep ready, so that this teacher never waits for one."""

    def answer(self) -> None:
        """Answer whichever waiting pairs can be answered now."""


class People:
    """Answer at screens, which store each label themselves."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def ahead(self) -> int:
        return 2 + 2 * max(len(leases(self._run)), 1)

    def answer(self) -> None:
        """The labels arrive in people's own time."""


def teacher_of(run: Run) -> Teacher:
    return People(run) if run.settings.needs_person else Simulated(run)
