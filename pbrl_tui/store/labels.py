"""The pairs that a run has offered, and what its teachers said of them. Nothing here is ever deleted."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from pbrl_tui.data.feedback import Clip, Label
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

    @property
    def clips(self) -> tuple[Clip, Clip]:
        return self.left, self.right


class LabelLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._given: set[int] = set()
        """The answers that were stored through this object."""

    def offer(self, left: Clip, right: Clip, predicted: float | None = None) -> int:
        """Queue two clips of the same `length` for the teacher, and return the pair's id."""
        row = (left.episode, left.start, right.episode, right.start, left.length)
        numbers = (None if number is None else int(number) for number in row)
        return self._database.write("INSERT INTO pairs VALUES (NULL, ?, ?, ?, ?, ?, ?)", *numbers, predicted)

    def unanswered(self, pair: Pair) -> int:
        """The id under which to store a fresh answer to `pair`. If it has an answer already, that is a second row."""
        return pair.id if self.waits(pair.id) else self.offer(pair.left, pair.right, pair.predicted)

    def answer(self, pair: int, preference: float | None, rater: str) -> int:
        """Label a pair or change its label, and return the answer's id. None is "cannot tell", which spends nothing."""
        return self._note(pair, "skip" if preference is None else "label", preference, rater)

    def withdraw(self, pair: int, rater: str) -> int:
        """Strike a label out. It stays spent, and the pair is not offered again."""
        return self._note(pair, "withdraw", None, rater)

    def undo(self, rater: str, earlier: float = math.inf) -> Pair | None:
        """Take back this rater's latest answer that stands, and return its pair as it was.

        Of the answers that were not stored through this object, only those with ids up to `earlier` are considered.
        """
        standing = "SELECT answer FROM standing WHERE kind != 'undo' AND rater = ? ORDER BY answer DESC"
        with self._database.transaction():
            for (answer,) in self._database.query(standing, rater):
                if answer in self._given or answer <= earlier:
                    return self.take_back(answer)
        return None

    def take_back(self, answer: int) -> Pair | None:
        """Undo an answer, if it stands. The pair's answer before it holds again; with none, the pair waits."""
        with self._database.transaction():
            for pair in self._select(f"answer = {answer:d}"):
                undo = self._note(pair.id, "undo", None, pair.rater)
                self._database.write("INSERT INTO undos VALUES (?, ?)", undo, answer)
                return pair
        return None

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

    def waits(self, pair: int) -> bool:
        return bool(self._select(f"id = {pair:d} AND kind = 'undo'"))

    def get(self, pair: int) -> Pair:
        return self._select(f"id = {pair:d}")[0]

    def answered(self) -> list[Pair]:
        return self._select("kind != 'undo' ORDER BY id")

    def raters(self) -> set[str]:
        return {name for (name,) in self._database.query("SELECT DISTINCT rater FROM answers")}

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

    def _note(self, pair: int, kind: str, preference: float | None, rater: str) -> int:
        answer = self._database.write(
            "INSERT INTO answers VALUES (NULL, ?, ?, ?, ?, ?)", pair, kind, preference, rater, time.time()
        )
        self._given.add(answer)
        return answer

    def _select(self, where: str) -> list[Pair]:
        columns = "id, left_episode, left_start, right_episode, right_start, length, predicted, preference, rater"
        rows = self._database.query(f"SELECT {columns} FROM standing WHERE {where}")
        return [
            Pair(key, Clip(left, left_start, length), Clip(right, right_start, length), predicted, label, rater or "")
            for key, left, left_start, right, right_start, length, predicted, label, rater in rows
        ]
