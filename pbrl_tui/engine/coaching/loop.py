"""The coaching loop: carry out a coach's commands, show the result, and save. A person and a simulation give them."""

from collections import deque
from collections.abc import Iterator
from time import monotonic
from typing import Any

import numpy as np

from pbrl_tui.engine.coaching.link import Command, Feedback, Link, Rewind
from pbrl_tui.engine.coaching.scene import scene
from pbrl_tui.engine.coaching.session import CoachingSession
from pbrl_tui.engine.session import Session, Stopped
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.settings.coaching import FASTEST, SLOWEST
from pbrl_tui.teachers.coach import Press, SimulatedCoach
from pbrl_tui.teachers.coach_aims import aim_for

MAX_SILENCE = 1000
"""With no limit on steps, a simulated coach leaves once it has watched this many without a cue."""
_CHECK_EVERY, _SAVE_EVERY, _SHOW_EVERY = 0.25, 5.0, 0.05
_MAX_GAP = 5.0  # between frames on the run's clock: well beyond any reaction time
_UNATTENDED = 300.0  # seconds with no key, after which nobody is taken to be watching


class CoachingLoop:
    def __init__(self, session: Session, coaching: CoachingSession, link: Link) -> None:
        self._session, self._coaching, self._link = session, coaching, link
        self._pace = coaching.settings.pace
        self._paused = self._human = coaching.settings.teacher == "human"
        self._moved = self._saved = self._shown = monotonic()

    def run(self) -> None:
        coaching, commands = self._coaching, self._person() if self._human else self._simulation()
        while not coaching.spent and (command := next(commands, None)):
            news = self._obey(command)
            if self._human or coaching.spent or monotonic() > self._shown + _SHOW_EVERY:
                self._shown = monotonic()
                if self._link.attached:
                    self._link.send(scene(coaching, self._pace, paused=self._paused, news=news))
                self._check()
            if command in ("pause", "step") or monotonic() > self._saved + _SAVE_EVERY:
                self._saved = monotonic()
                coaching.save()

    def _person(self) -> Iterator[Command]:
        """The screen's commands. The agent moves at the person's pace, and only while they are there."""
        last_key = monotonic()
        while True:
            self._check()
            due = self._moved + 1 / self._pace
            commands = self._link.receive(_CHECK_EVERY if self._paused else min(due - monotonic(), _CHECK_EVERY))
            if commands:
                last_key = monotonic()
                yield from commands
            elif self._paused:
                if monotonic() > last_key + self._coaching.settings.idle:
                    raise Stopped("Saved and stopped, after a long pause.")
            elif not self._link.attached or monotonic() > last_key + _UNATTENDED:
                yield "pause"
            elif monotonic() >= due:
                yield "advance"

    def _simulation(self) -> Iterator[Command]:
        """A simulated coach's commands, as fast as the machine allows."""
        coaching = self._coaching
        settings, steps, recorder = coaching.settings, coaching.steps, coaching.recorder
        teacher = SimulatedCoach(settings.teacher, np.random.default_rng([settings.seed, len(steps), 1]))
        presses: deque[Press] = deque()
        cued = len(steps)
        while settings.steps or len(steps) < cued + MAX_SILENCE:
            self._link.receive(0)  # a screen may attach, but only to watch
            if presses and presses[0].seconds < coaching.clock + 1 / self._pace:
                press, cued = presses.popleft(), len(steps)
                yield Feedback(press.sign, len(steps) - 1, press.seconds - steps[-1].seconds)
            elif coaching.ended:
                yield "advance"
            else:
                accepted = recorder.call(_accepted, steps[-1].action if recorder.rewards else None)
                yield "advance"
                taken = coaching.extractor.actions.decode(steps[-1].action)
                if answer := teacher.watch(any(np.allclose(taken, each) for each in accepted), coaching.clock):
                    presses.append(answer)

    def _obey(self, command: Command) -> str:
        """Carry out a command, and return any news of it."""
        coaching = self._coaching
        match command:
            case Feedback(1 | -1 as sign, seen, reaction) if 0 <= seen < len(coaching.steps):
                coaching.cue(sign, seen, reaction)
            case "undo" if coaching.cues:
                coaching.rewind(len(coaching.cues) - 1)
                return f"Undid cue {len(coaching.cues) + 1}, and what it taught."
            case "undo":
                return "There is no cue to undo."
            case Rewind(keep) if 0 <= keep < len(coaching.cues):
                coaching.rewind(keep)
                return f"Back at the policy from before cue {keep + 1}."
            case "play" | "pause":
                self._paused = command == "pause"
            case "faster" | "slower":
                self._pace = min(max(self._pace * (2 if command == "faster" else 0.5), SLOWEST), FASTEST)
            case "advance" | "step" | "restart":
                self._paused |= command == "step"
                coaching.ended |= command == "restart"
                before, self._moved = self._moved, monotonic()
                coaching.advance(min(self._moved - before, _MAX_GAP) if self._human else 1 / self._pace)
        return ""

    def _check(self) -> None:
        self._session.check()
        message, steps = "Paused" if self._paused else "Coaching", len(self._coaching.steps)
        self._session.report(message, steps, state="waiting" if self._paused else "running")


def _accepted(recorder: EpisodeRecorder, previous: int | None) -> list[Any]:
    return list(aim_for(recorder.env)(previous))
