"""`coach`: shape a policy with good and bad cues, from a person or a simulated coach."""

from contextlib import closing
from socket import gethostname

from threadpoolctl import threadpool_limits

from pbrl_tui.agents.coach.extractor import EXTRACTOR, FeatureExtractor
from pbrl_tui.agents.coach.preprocessing import preprocess
from pbrl_tui.engine.coaching.link import Link
from pbrl_tui.engine.coaching.loop import CoachingLoop
from pbrl_tui.engine.coaching.session import CoachingSession
from pbrl_tui.engine.evaluate import fresh_seeds, score_beside_random
from pbrl_tui.engine.session import Session, Stopped, Summary
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.faults import Fault
from pbrl_tui.settings import Coach


def coach(session: Session) -> Summary:
    run, task = session.run, session.task
    settings = run.settings_as(Coach)
    run.meta.host = gethostname()
    with closing(RemoteRecorder(task, session.check, render=session.renders)) as recorder:
        extractor = _extractor(session, settings, recorder)
        with threadpool_limits(1), closing(Link(run.folder)) as link:
            coaching = CoachingSession(session, extractor, recorder)
            session.report("Coaching", len(coaching.steps), settings.steps or 0)
            try:
                CoachingLoop(session, coaching, link).run()
            except (Stopped, Fault):
                coaching.save()
                raise
            coaching.save()
    session.report("Scoring the policy", len(coaching.steps))
    with threadpool_limits(1), closing(session.copies()) as copies:
        policy = extractor.policy(coaching.learner.state)
        scores = score_beside_random(copies, policy, fresh_seeds(settings.seed, settings.evaluation), None)
    good = sum(cue.sign > 0 for cue in coaching.cues)
    return {"cues": len(coaching.cues), "good": good, "bad": len(coaching.cues) - good} | scores


def _extractor(session: Session, settings: Coach, recorder: RemoteRecorder) -> FeatureExtractor:
    """The run's own feature extractor, which it makes once and keeps."""

    def progress(message: str) -> None:
        session.check()
        session.report(message)

    path = session.run.folder / EXTRACTOR
    if not path.exists():
        preprocess(recorder, session.trial[1], settings, progress).save(path)
    return FeatureExtractor.load(path)
