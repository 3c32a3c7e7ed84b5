"""`teach`: learn rules from pair preferences, while an agent trains on them or from recorded episodes."""

from pbrl_tui.engine.preferences.gatherer import Lesson
from pbrl_tui.engine.preferences.schedule import Round, planned_steps, rounds
from pbrl_tui.engine.session import Session, Summary
from pbrl_tui.engine.trainer import Trainer
from pbrl_tui.settings import Teach


def teach(session: Session) -> Summary:
    run = session.run
    settings: Teach = run.settings
    if run.get("trained"):  # an edit or a changed label is refitted, and the agent trains on only when asked
        return _offline(session, [Round(0, settings.labels)]) | dict(run.get("summary", {}))
    start = Round(**run.get("extended", {"step": 0, "labels": 0}))
    plan, planned = rounds(settings, run.horizon, start), planned_steps(settings, run.horizon, start)
    return _offline(session, plan) if settings.from_ else _online(session, plan, planned)


def _offline(session: Session, plan: list[Round]) -> Summary:
    lesson = Lesson(session)
    lesson.step = session.status.step
    for each in plan:
        lesson.ask(each.labels, while_waiting=lambda: None)
        session.report("Learning rules")
        lesson.refit()
    lesson.refit()
    return {}


def _online(session: Session, plan: list[Round], planned: int) -> Summary:
    run = session.run
    film = run.settings.teacher == "human" and session.must_film
    lesson, seen = Lesson(session, filmed_only=film), 0
    with Trainer(session, film=film) as trainer:

        def attend() -> None:
            lesson.step = trainer.step
            lesson.attend()

        def attend_to_the_end() -> None:
            lesson.ask(run.settings.labels, while_waiting)  # in case the last label has been undone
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
                lesson.fresh_from, seen = seen, len(run.episodes)
            lesson.step = trainer.step
            lesson.ask(each.labels, while_waiting)
            lesson.refit()
            session.record("labels", trainer.step, run.labels.used)
        lesson.refit()
        if lesson.teacher.ahead:
            trainer.on_tend = attend_to_the_end
        return trainer.finish(planned)
