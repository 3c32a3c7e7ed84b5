"""Who answers a run's pairs."""

from typing import Protocol

from pbrl_tui.store.run import Run
from pbrl_tui.teachers.simulated import Simulated


class Teacher(Protocol):
    ahead: int
    """How many pairs to keep ready, so that this teacher never waits for one."""

    def answer(self) -> None:
        """Answer whichever waiting pairs can be answered now."""


class Person:
    """Answers at a screen, which stores each label itself."""

    ahead = 4

    def answer(self) -> None:
        """The labels arrive in the person's own time."""


def teacher_of(run: Run) -> Teacher:
    return Person() if run.settings.teacher == "human" else Simulated(run)
