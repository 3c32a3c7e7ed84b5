"""Coaching by a person: the agent moves at their pace, and only while they are there."""

from time import monotonic
from typing import Any

from pbrl_tui.engine.coaching.link import Link
from pbrl_tui.engine.coaching.scene import scene
from pbrl_tui.engine.coaching.session import CoachingSession
from pbrl_tui.engine.session import Session, Stopped
from pbrl_tui.settings.coaching import FASTEST, SLOWEST

_CHECK_EVERY, _SAVE_EVERY = 0.25, 5.0
_MAX_GAP = 5.0  # between frames on the run's clock: well beyond any reaction time
_UNATTENDED = 300.0  # seconds with no key, after which nobody is taken to be watching


class Live:
    def __init__(self, session: Session, coaching: CoachingSession, link: Link) -> None:
        self._session, self._coaching, self._link = session, coaching, link
        self._pace, self._paused = coaching.settings.pace, True
        self._moved = self._heard = self._saved = monotonic()

    def run(self) -> None:
        coaching, link = self._coaching, self._link
        while not coaching.spent:
            self._session.check()
            message, state = ("Paused", "waiting") if self._paused else ("Coaching", "running")
            self._session.report(message, len(coaching.steps), state=state)  # type: ignore[arg-type]
            due = self._moved + 1 / self._pace
            commands = link.receive(_CHECK_EVERY if self._paused else min(due - monotonic(), _CHECK_EVERY))
            now = monotonic()
            if commands:
                self._heard = now
                for each in commands:
                    if not coaching.spent:
                        self._show(self._obey(each))
            elif self._paused:
                if now > self._heard + coaching.settings.idle:
                    raise Stopped("Saved and stopped, after a long pause.")
            elif not link.attached or now > self._heard + _UNATTENDED:
                self._show(self._obey(["pause"]))
            elif now >= due:
                self._advance()
                self._show()
                if now > self._saved + _SAVE_EVERY:
                    self._save()

    def _obey(self, command: list[Any]) -> str:
        """Carry out a screen's command, and return any news of it."""
        coaching = self._coaching
        match command:
            case ["cue", 1 | -1 as sign, int(seen), reaction] if 0 <= seen < len(coaching.steps):
                coaching.cue(sign, seen, reaction)
            case ["undo"] if coaching.cues:
                coaching.rewind(len(coaching.cues) - 1)
                return f"Undid cue {len(coaching.cues) + 1}, and what it taught."
            case ["undo"]:
                return "There is no cue to undo."
            case ["rewind", int(keep)] if 0 <= keep < len(coaching.cues):
                coaching.rewind(keep)
                return f"Back at the policy from before cue {keep + 1}."
            case ["play"]:
                self._paused = False
            case ["pause"] if not self._paused:
                self._paused = True
                self._save()
            case ["step"]:
                self._paused = True
                self._advance()
                self._save()
            case ["pace", factor]:
                self._pace = min(max(self._pace * factor, SLOWEST), FASTEST)
            case ["restart"]:
                coaching.ended = True
                self._advance()
        return ""

    def _advance(self) -> None:
        before, self._moved = self._moved, monotonic()
        self._coaching.advance(min(self._moved - before, _MAX_GAP))

    def _save(self) -> None:
        self._saved = monotonic()
        self._coaching.save()

    def _show(self, news: str = "") -> None:
        if self._link.attached:
            self._link.send(scene(self._coaching, self._pace, paused=self._paused, news=news))
