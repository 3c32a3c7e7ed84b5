"""Shares a run's waiting pairs out among the screens that are open on it."""

import os
import time
import zlib
from contextlib import suppress
from typing import NamedTuple

from pbrl_tui.errors import RunError
from pbrl_tui.settings import Teach
from pbrl_tui.store.labels import Pair
from pbrl_tui.store.run import Run

LEASE = 60.0
"""Seconds for which a pair is kept for the screen that shows it."""
SHARE_EVERY = 8
"""One of this many of a person's answers is on a pair that someone else has labelled, where there is such a pair."""
FIRST_SHARED = 3
_MACHINE = zlib.crc32(os.uname().nodename.encode())


class Lease(NamedTuple):
    screen: int
    rater: str
    opened: int
    pair: int | None


def leases(run: Run) -> list[Lease]:
    """The screens at which someone is labelling now."""
    if run.database.format < 2:
        return []
    current = "SELECT machine, process, id, rater, opened, pair FROM screens WHERE expires > ?"
    rows = run.database.query(current, time.time())
    return [Lease(*lease) for machine, process, *lease in rows if machine != _MACHINE or _exists(process)]


class PairQueue:
    """One screen's pairs. A lease only saves work: if two people do answer one pair, both labels are stored.

    A write is tried once and may raise `Busy`, so that a screen never waits for another program.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._log = run, run.labels
        self._screen: int | None = None
        self._opened = run.labels.edition
        self.pair: Pair | None = None
        """The pair to show. It stays until it is answered here, whatever others do."""

    def advance(self) -> None:
        """Take the next pair, if this screen has none and the budget has room."""
        if self._log.used >= self._run.settings_as(Teach).labels:
            self.pair = None
        elif self.pair is None and (found := self._next()):
            with suppress(RunError), self._run.database.transaction(patience=0):  # it can be shown without a lease
                found = self._hold(self._next())
            self.pair = found

    def coming(self) -> list[Pair]:
        """The waiting pairs that no screen has, the next first."""
        taken = {lease.pair for lease in self._others()} | {self.pair and self.pair.id}
        return [pair for pair in self._log.waiting() if pair.id not in taken]

    def answer(self, pair: Pair, preference: float | None, patience: float = 0) -> None:
        with self._run.database.transaction(patience):
            self._log.answer(self._log.unanswered(pair), preference, self._run.rater)
            following = self._hold(self._next())
        self.pair = following

    def undo(self) -> Pair | None:
        """Take back the person's latest answer, and return its pair as it was. If that now waits, it is shown next.

        Answers from earlier sittings can be taken back too, but not those of another screen that is open.
        """
        name = self._run.rater
        with self._run.database.transaction():
            earlier = min([self._opened, *(lease.opened for lease in self._others() if lease.rater == name)])
            undone = self._log.undo(name, earlier)
            shown = self._hold(undone) if undone and self._log.waits(undone.id) else self.pair
        self.pair = shown
        return undone

    def close(self) -> None:
        if self._screen:
            with suppress(RunError):  # the lease ends by itself
                self._run.database.write("DELETE FROM screens WHERE id = ?", self._screen)

    def _next(self) -> Pair | None:
        waiting, room = self._log.waiting(), self._run.settings_as(Teach).labels - self._log.used
        if room <= 0:
            return None
        taken = {lease.pair for lease in self._others()}
        free = [pair for pair in waiting if pair.id not in taken]
        # Once the queue holds the rest of the budget no more pairs will come, so nobody is left waiting for others'.
        choices = self._to_share(taken) or free or waiting * (len(waiting) >= room)
        return choices[0] if choices else None

    def _to_share(self, taken: set[int | None]) -> list[Pair]:
        """If a shared pair is due: those that one other person has decided, the newest first."""
        name = self._run.rater
        if self._log.raters() <= {name}:
            return []
        answered = self._log.answered()
        first = {pair.clips: pair for pair in reversed(answered)}
        mine = [pair for pair in answered if pair.rater == name]
        repeats = [pair for pair in answered if first[pair.clips] != pair]
        if len(mine) + 1 < FIRST_SHARED + SHARE_EVERY * sum(pair.rater == name for pair in repeats):
            return []
        shared = {pair.clips for pair in repeats}
        return [
            pair._replace(predicted=None)
            for pair in reversed(answered)
            if pair.rater != name and pair.preference not in (None, 0.5)
            if pair.clips not in shared and pair.id not in taken
        ]

    def _hold(self, pair: Pair | None) -> Pair | None:
        row = self._run.rater, _MACHINE, os.getpid(), self._opened, pair and pair.id, time.time() + LEASE
        self._screen = self._screen or 1 + int.from_bytes(os.urandom(7))
        self._run.database.write("REPLACE INTO screens VALUES (?, ?, ?, ?, ?, ?, ?)", self._screen, *row)
        return pair

    def _others(self) -> list[Lease]:
        return [lease for lease in leases(self._run) if lease.screen != self._screen]


def _exists(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
