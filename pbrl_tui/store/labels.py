"""The pairs that a run has offered, and what its teachers said of them. Nothing here is ever deleted."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from pbrl_tui.reward.steps import Clip, Label
from pbrl_tui.store.database import Database


class Pair(NamedTuple):
    id: int
    left: Clip
    right: Clip
    predicted: float | None
    """The preference that the rules implied when the pair was offered: 1, 0 or 0.5."""
    preference: float | None
    """None unless the pair has a label."""
    rater: str


class LabelLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def offer(self, left: Clip, right: Clip, predicted: float | None = None) -> int:
        """Queue two clips of the same `length` for the teacher, and return the pair's id."""
        row = (left.episode, left.start, right.episode, right.start, left.length)
        numbers = (None if number is None else int(number) for number in row)
        return self._database.write("INSERT INTO pairs VALUES (NULL, ?, ?, ?, ?, ?, ?)", *numbers, predicted)

    def answer(self, pair: int, preference: float | None, rater: str) -> None:
        """Label a pair, or change its label. None is "cannot tell", which spends none of the budget."""
        self._note(pair, "skip" if preference is None else "label", preference, rater)

    def withdraw(self, pair: int, rater: str) -> None:
        """Take a label back for good. It stays spent, and the pair is not offered again."""
        self._note(pair, "withdraw", None, rater)

    def undo(self, rater: str) -> Pair | None:
        """Take back the latest label or "cannot tell". Its pair waits again, ahead of the newer ones."""
        with self._database.transaction():
            latest = self._select("kind IN ('label', 'skip') ORDER BY answer DESC LIMIT 1")
            for pair in latest:
                self._note(pair.id, "undo", None, rater)
        return latest[0] if latest else None

    def add(self, labels: Sequence[Label]) -> None:
        """Store labels that were given elsewhere."""
        with self._database.transaction():
            for label in labels:
                self.answer(self.offer(label.left, label.right), label.preference, label.rater)

    def offered(self) -> list[Pair]:
        return self._select("1 ORDER BY id")

    def waiting(self) -> list[Pair]:
        """The pairs with no answer, the next to show first."""
        return self._select("kind = 'undo' ORDER BY id")

    def labelled(self) -> list[Pair]:
        return self._select("kind = 'label' ORDER BY id")

    def current(self) -> list[Label]:
        """The labels that stand, as a learner takes them."""
        return [Label(p.left, p.right, p.preference, p.rater) for p in self.labelled() if p.preference is not None]

    @property
    def used(self) -> int:
        """How much of the budget is spent."""
        return int(self._database.value("SELECT count(*) FROM standing WHERE kind IN ('label', 'withdraw')"))

    @property
    def edition(self) -> int:
        """A number that grows with every answer, change and undo."""
        return int(self._database.value("SELECT coalesce(max(id), 0) FROM answers"))

    def _note(self, pair: int, kind: str, preference: float | None, rater: str) -> None:
        self._database.write(
            "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?)", pair, kind, preference, rater, time.time()
        )

    def _select(self, where: str) -> list[Pair]:
        columns = "id, left_episode, left_start, right_episode, right_start, length, predicted, preference, rater"
        return [
            Pair(
                number, Clip(left, left_start, length), Clip(right, right_start, length), predicted, label, rater or ""
            )
            for number, left, left_start, right, right_start, length, predicted, label, rater in self._database.query(
                f"SELECT {columns} FROM standing WHERE {where}"
            )
        ]
