"""`coach`: shape a policy with good and bad cues, from a person or a simulated coach."""

from collections import deque
from contextlib import closing
from socket import gethostname
from time import monotonic
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pbrl_tui.agents.coach.extractor import EXTRACTOR, FeatureExtractor
from pbrl_tui.agents.coach.preprocessing import preprocess
from pbrl_tui.engine.coaching.link import Link
from pbrl_tui.engine.coaching.live import Live
from pbrl_tui.engine.coaching.scene import scene
from pbrl_tui.engine.coaching.session import CoachingSession
from pbrl_tui.engine.evaluate import fresh_seeds, score_beside_random
from pbrl_tui.engine.session import Session, Stopped, Summary
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.faults import Fault
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.settings import Coach
from pbrl_tui.teachers.coach import Press, SimulatedCoach
from pbrl_tui.teachers.coach_aims import aim_for

SATISFIED = 1000
"""With no limit on steps, a simulated coach leaves once it has watched this many without a cue."""
_SHOW_EVERY = 0.05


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
                if settings.teacher == "human":
                    Live(session, coaching, link).run()
                else:
                    _simulate(session, coaching, link)
            except (Stopped, Fault):
                coaching.save()
                raise
            coaching.save()
    session.report("Scoring the policy", len(coaching.steps))
    with threadpool_limits(1), closing(session.copies()) as copies:
        scores = score_beside_random(copies, coaching.policy, fresh_seeds(settings.seed, settings.evaluation), None)
    good = sum(cue.sign > 0 for cue in coaching.cues)
    return {"cues": len(coaching.cues), "good": good, "bad": len(coaching.cues) - good} | scores


def _extractor(session: Session, settings: Coach, recorder: RemoteRecorder) -> FeatureExtractor:
    """The run's own senses, which it makes once and keeps."""

    def progress(message: str) -> None:
        session.check()
        session.report(message)

    path = session.run.folder / EXTRACTOR
    if not path.exists():
        preprocess(recorder, session.trial[1], settings, progress).save(path)
    return FeatureExtractor.load(path)


def _simulate(session: Session, coaching: CoachingSession, link: Link) -> None:
    """Play as fast as the machine allows, on a clock that runs at the pace a person would watch."""
    settings, steps, recorder = coaching.settings, coaching.steps, coaching.recorder
    teacher = SimulatedCoach(settings.teacher, np.random.default_rng([settings.seed, len(steps), 1]))
    frame = 1 / settings.pace
    presses: deque[Press] = deque()
    cued, shown = len(steps), 0.0
    while not coaching.spent and (settings.steps or len(steps) < cued + SATISFIED):
        if presses and presses[0].seconds < coaching.clock + frame:
            press, cued = presses.popleft(), len(steps)
            coaching.cue(press.sign, len(steps) - 1, press.seconds - steps[-1].seconds)
        elif coaching.ended:
            coaching.advance(frame)
        else:
            accepted = recorder.call(_accepted, steps[-1].action if recorder.rewards else None)
            coaching.advance(frame)
            taken = coaching.extractor.action(steps[-1].action)
            if answer := teacher.watch(any(np.allclose(taken, each) for each in accepted), coaching.clock):
                presses.append(answer)
        if monotonic() > shown + _SHOW_EVERY or coaching.spent:
            shown = monotonic()
            session.check()
            session.report("Coaching", len(steps))
            link.receive(0)
            if link.attached:
                link.send(scene(coaching, settings.pace, paused=False))


def _accepted(recorder: EpisodeRecorder, previous: int | None) -> list[Any]:
    return list(aim_for(recorder.env)(previous))
