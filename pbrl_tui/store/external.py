"""What a user's own trainer and a run's engine tell each other, through the run folder."""

import fcntl
from dataclasses import dataclass
from typing import IO

from pbrl_tui.store.meta import Fact, Meta
from pbrl_tui.store.run import Run

TRAINER_LOCK = "trainer.lock"


@dataclass(frozen=True)
class Goal:
    """A paced trainer pauses once it has reached this step, and the run has this many episodes."""

    step: int
    episodes: int


WARM_UP = Goal(2000, 10)
"""The least experience from which the first pairs are chosen."""


class TrainerState(Meta):
    trainer_step = Fact(0)
    """The steps of all finished episodes, stored or not, over every copy of the environment and every restart."""
    trainer_goal = Fact(WARM_UP, Goal)
    trainer_notice = Fact("")
    """What the user was last told, so that many processes say it once."""

    def __init__(self, run: Run) -> None:
        super().__init__(run.database)
        self._run = run

    def reached(self, goal: Goal) -> bool:
        return self.trainer_step >= goal.step and len(self._run.episodes) >= goal.episodes

    def attach(self) -> IO[bytes]:
        """Count as a running trainer, until the returned file is closed or its process dies."""
        lock = (self._run.folder / TRAINER_LOCK).open("a+b")
        fcntl.flock(lock, fcntl.LOCK_SH)
        return lock

    @property
    def attached(self) -> bool:
        with (self._run.folder / TRAINER_LOCK).open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False
