"""The teach loop: gather labels on an agent's episodes or on recorded ones, and refit the rules to them."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pbrl_tui.engine.fit import refit
from pbrl_tui.engine.preferences.external import ExternalTrainer
from pbrl_tui.engine.preferences.gatherer import PreferenceGatherer
from pbrl_tui.engine.preferences.schedule import FeedbackSession, batched, feedback_sessions, planned_steps
from pbrl_tui.engine.session import Session, Stopped, Summary
from pbrl_tui.engine.trainer import Trainer
from pbrl_tui.settings import Teach
from pbrl_tui.store.edits import current, needs_refit

POLL_SECONDS = 0.1


class EpisodeSource(Protocol):
    """What adds episodes to a run. Its generators yield a few times a second, and it pauses while they are not read."""

    @property
    def step(self) -> int: ...

    def advance(self, step: int, episodes: int) -> Iterator[None]:
        """Go on until this step, and until the run has this many episodes."""
        yield from ()

    def idle(self) -> None:
        """Use a moment in which the teacher is thinking."""
        return

    def finish(self) -> Iterator[None]:
        """Go on to the end, now that all the labels are in."""
        yield from ()

    def summary(self) -> Summary: ...


class Milestone(NamedTuple):
    """A pause in the making of episodes, which lasts until the run has this many labels."""

    labels: int = 0
    ends_session: bool = False
    new_batch: bool = False


def teach(session: Session) -> Summary:
    run, log, settings = session.run, session.run.labels, session.run.settings_as(Teach)
    start = FeedbackSession(run.meta.extended.step, run.meta.extended.labels)
    planned = planned_steps(settings, run.horizon, start, len(actions.low) if (actions := run.meta.actions) else 1)
    plan = feedback_sessions(settings, run.horizon, start, planned)
    if run.meta.trained:  # an edit or a changed label is refitted, and the agent trains on only when asked
        plan = [FeedbackSession(0, settings.labels)]
    online = not (settings.offline or run.meta.trained)
    film = online and not settings.external and settings.needs_person and session.must_film
    gatherer = PreferenceGatherer(session, filmed_only=film)
    source: AbstractContextManager[EpisodeSource] = nullcontext(Recorded(session))
    if settings.external:
        source = nullcontext(ExternalTrainer(session, planned))
    elif online:
        source = Trainer(session, planned, film=film)
    refits_every_label = settings.needs_person and not batched(settings)  # a person leaves time to spare

    with source as episodes:
        for milestone in _milestones(episodes, plan, settings):
            if milestone.new_batch and online:
                gatherer.start_batch()
            edition, last_answer = log.edition, time.monotonic()
            while True:
                session.check()
                waiting = gatherer.poll(milestone.labels)
                reached, answered = not waiting or log.used >= milestone.labels, log.edition != edition
                edited = (version := current(run)) and (version.author == "person" or log.used >= settings.labels)
                due = (reached and milestone.ends_session) or (answered and refits_every_label) or edited
                if due and needs_refit(run):
                    gatherer.fit = refit(run, gatherer.steps(), episodes.step)
                if reached:
                    break
                if answered:
                    edition, last_answer = log.edition, time.monotonic()
                    continue
                if (silence := time.monotonic() - last_answer) > settings.idle:
                    raise Stopped("No label came for a long time, so the engine saved the run and left.")
                session.report("Waiting for your labels", episodes.step, state="waiting")
                episodes.idle()
                time.sleep(POLL_SECONDS * (1 if silence < 30 else 5))
            if milestone.ends_session and online:
                session.record("labels", episodes.step, log.used)
        return episodes.summary()


def _milestones(source: EpisodeSource, plan: list[FeedbackSession], settings: Teach) -> Iterator[Milestone]:
    for each in plan:
        yield from (Milestone() for _ in source.advance(each.step, each.episodes))
        yield Milestone(each.labels, ends_session=True, new_batch=each.new_batch)
    yield Milestone(ends_session=True)
    # A person may yet undo the last label.
    yield from (Milestone(settings.labels * settings.needs_person) for _ in source.finish())


@dataclass
class Recorded(EpisodeSource):
    """The episodes that a run already holds."""

    session: Session

    @property
    def step(self) -> int:
        return self.session.status.step

    def summary(self) -> Summary:
        return self.session.run.meta.summary
