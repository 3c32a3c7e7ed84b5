"""The engine's side of `LiveReward`: episodes come from a trainer of the user's own, which the engine only paces."""

import sys
import time
from collections.abc import Iterator

from pbrl_tui.engine.session import Session, Stopped, Summary
from pbrl_tui.store.external import WARM_UP, Goal, TrainerState
from pbrl_tui.store.queue import leases

POLL_SECONDS = 0.05
SCREEN_SECONDS = 3.0
"""With no trainer, how long the engine waits for a screen, which may be opening, to take its pairs."""
_GONE = "Your trainer is not running. Start it again, and it goes on in this run."


class ExternalTrainer:
    """An `EpisodeSource`."""

    def __init__(self, session: Session, planned_steps: int) -> None:
        self._session, self._state, self._planned = session, TrainerState(session.run), planned_steps
        self._needed_at = time.monotonic()

    @property
    def step(self) -> int:
        return self._state.trainer_step

    def advance(self, step: int, episodes: int) -> Iterator[None]:
        goal = Goal(max(step, WARM_UP.step), max(episodes, WARM_UP.episodes))
        yield from self._follow(goal, self._planned)
        if not self._state.reached(goal):
            raise Stopped(_GONE)

    def idle(self) -> None:
        """Without a trainer, a person can still give the labels that are due."""
        if self._state.attached or leases(self._session.run):
            self._needed_at = time.monotonic()
        elif time.monotonic() > self._needed_at + SCREEN_SECONDS:
            raise Stopped(_GONE)

    def finish(self) -> Iterator[None]:
        """Let the trainer run free, and stay for as long as it does, to refit after edits."""
        return self._follow(Goal(sys.maxsize, 0), 0)

    def summary(self) -> Summary:
        """The policy is the user's own, so there is none to score."""
        return {}

    def _follow(self, goal: Goal, planned: int) -> Iterator[None]:
        """Let the trainer go on until it reaches `goal`, or has gone."""
        self._state.trainer_goal = goal
        while self._state.attached and not self._state.reached(goal):
            self._session.report("Your trainer is running", self.step, planned)
            yield
            time.sleep(POLL_SECONDS if planned else 5 * POLL_SECONDS)
        self._session.report("Your trainer is running", self.step, planned)
