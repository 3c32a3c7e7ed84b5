"""`coach`: shape a policy with good and bad cues, from a person or a simulated coach."""

from collections import deque
from contextlib import closing
from socket import gethostname
from time import monotonic
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pbrl_tui.agents.coach.extractor import SENSES, Senses
from pbrl_tui.agents.coach.preprocessing import survey
from pbrl_tui.engine.coaching.link import Link
from pbrl_tui.engine.coaching.live import Live
from pbrl_tui.engine.coaching.scene import scene
from pbrl_tui.engine.coaching.session import Practice
from pbrl_tui.engine.evaluate import fresh_seeds, score_beside_random
from pbrl_tui.engine.session import Session, Stopped, Summary
from pbrl_tui.envs.copies import RemotePlayer
from pbrl_tui.envs.faults import Fault
from pbrl_tui.envs.recorder import Player
from pbrl_tui.settings import Coach
from pbrl_tui.teachers.coach import Press, SimulatedCoach
from pbrl_tui.teachers.coach_aims import aim_for

SATISFIED = 1000
"""With no limit on steps, a simulated coach leaves once it has watched this many without a cue."""
_SHOW_EVERY = 0.05


def coach(session: Session) -> Summary:
    run, task = session.run, session.task
    settings: Coach = run.settings
    run.put("host", gethostname())
    with closing(RemotePlayer(task, session.check, render=session.renders)) as player:
        senses = _senses(session, settings, player)
        with threadpool_limits(1), closing(Link(run.folder)) as link:
            practice = Practice(session, senses, player)
            session.report("Coaching", len(practice.steps), settings.steps or 0)
            try:
                if settings.teacher == "human":
                    Live(session, practice, link).run()
                else:
                    _simulate(session, practice, link)
            except (Stopped, Fault):
                practice.save()
                raise
            practice.save()
    session.report("Scoring the policy", len(practice.steps))
    with threadpool_limits(1), closing(session.copies()) as copies:
        scores = score_beside_random(copies, practice.policy, fresh_seeds(settings.seed, settings.evaluation), None)
    good = sum(cue.sign > 0 for cue in practice.cues)
    return {"cues": len(practice.cues), "good": good, "bad": len(practice.cues) - good} | scores


def _senses(session: Session, settings: Coach, player: RemotePlayer) -> Senses:
    """The run's own senses, which it makes once and keeps."""

    def progress(message: str) -> None:
        session.check()
        session.report(message)

    path = session.run.folder / SENSES
    if not path.exists():
        survey(player, session.trial[1], settings, progress).save(path)
    return Senses.load(path)


def _simulate(session: Session, practice: Practice, link: Link) -> None:
    """Play as fast as the machine allows, on a clock that runs at the pace a person would watch."""
    settings, steps, player = practice.settings, practice.steps, practice.player
    teacher = SimulatedCoach(settings.teacher, np.random.default_rng([settings.seed, len(steps), 1]))
    frame = 1 / settings.pace
    presses: deque[Press] = deque()
    cued, shown = len(steps), 0.0
    while not practice.spent and (settings.steps or len(steps) < cued + SATISFIED):
        if presses and presses[0].seconds < practice.clock + frame:
            press, cued = presses.popleft(), len(steps)
            practice.cue(press.sign, len(steps) - 1, press.seconds - steps[-1].seconds)
        elif practice.ended:
            practice.advance(frame)
        else:
            accepted = player.call(_accepted, steps[-1].action if player.rewards else None)
            practice.advance(frame)
            taken = practice.senses.action(steps[-1].action)
            if answer := teacher.watch(any(np.allclose(taken, each) for each in accepted), practice.clock):
                presses.append(answer)
        if monotonic() > shown + _SHOW_EVERY or practice.spent:
            shown = monotonic()
            session.check()
            session.report("Coaching", len(steps))
            link.receive(0)
            if link.attached:
                link.send(scene(practice, settings.pace, paused=False))


def _accepted(player: Player, previous: int | None) -> list[Any]:
    return list(aim_for(player.env)(previous))
