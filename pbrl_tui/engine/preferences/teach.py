"""`teach`: learn rules from pair preferences, while an agent trains on them or from recorded episodes."""

from pbrl_tui.engine.preferences.gatherer import PreferenceGatherer
from pbrl_tui.engine.preferences.schedule import FeedbackSession, planned_steps, rounds
from pbrl_tui.engine.session import Session, Summary
from pbrl_tui.engine.trainer import Trainer
from pbrl_tui.settings import Teach


def teach(session: Session) -> Summary:
    run = session.run
    settings = run.settings_as(Teach)
    if run.meta.trained:  # an edit or a changed label is refitted, and the agent trains on only when asked
        return _offline(session, [FeedbackSession(0, settings.labels)]) | dict(run.meta.summary)
    start = FeedbackSession(run.meta.extended.step, run.meta.extended.labels)
    plan, planned = rounds(settings, run.horizon, start), planned_steps(settings, run.horizon, start)
    return _offline(session, plan) if settings.from_ else _online(session, plan, planned)


def _offline(session: Session, plan: list[FeedbackSession]) -> Summary:
    gatherer = PreferenceGatherer(session)
    gatherer.step = session.status.step
    for each in plan:
        gatherer.ask(each.labels, while_waiting=lambda: None)
        session.report("Learning rules")
        gatherer.refit()
    gatherer.refit()
    return {}


def _online(session: Session, plan: list[FeedbackSession], planned: int) -> Summary:
    run = session.run
    film = run.settings.needs_person and session.must_film
    gatherer, seen = PreferenceGatherer(session, filmed_only=film), 0
    with Trainer(session, film=film) as trainer:

        def attend() -> None:
            gatherer.step = trainer.step
            gatherer.attend()

        def attend_to_the_end() -> None:
            gatherer.ask(run.settings_as(Teach).labels, while_waiting)  # in case the last label has been undone
            attend()

        def while_waiting() -> None:
            _ = trainer.agent  # the person has pairs to look at, so this is the time to load torch
            trainer.save_if_due()

        trainer.planned, trainer.on_tend = planned, attend
        trainer.warm_up(plan[0].episodes if plan else 0)
        for each in plan:
            if len(run.versions):  # until then there is no reward to train on
                trainer.train(each.step, each.episodes)
            if each.new_batch and len(run.episodes) > seen:
                gatherer.fresh_from, seen = seen, len(run.episodes)
            gatherer.step = trainer.step
            gatherer.ask(each.labels, while_waiting)
            gatherer.refit()
            session.record("labels", trainer.step, run.labels.used)
        gatherer.refit()
        if gatherer.teacher.ahead:
            trainer.on_tend = attend_to_the_end
        return trainer.finish(planned)
