"""Every version of a run's reward."""

import json
import re
from dataclasses import astuple, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal

from pbrl_dsl import Rules
from pbrl_tui.reward.editing.constraints import Comment, Constraints
from pbrl_tui.reward.text import potentials
from pbrl_tui.store.database import Database

_parsed = lru_cache(512)(Rules.parse)


@dataclass(frozen=True)
class Version:
    revision: int
    """Counts from 1."""
    text: str
    author: Literal["learner", "person"]
    step: int = 0
    labels: int = 0
    episodes: int = 0
    """How many episodes the learner saw."""
    edition: int = 0
    """The `LabelLog.edition` that the learner saw."""
    record: dict[str, Any] | None = None
    """The person's `constraints`, and the learner's account of the fit or the `notes` on the edit."""

    @property
    def rules(self) -> Rules:
        return _parsed(self.text, "reward.pbrl")

    @property
    def restored(self) -> int | None:
        """The earlier revision that this one brings back, if it does."""
        return (self.record or {}).get("restored")

    @cached_property
    def constraints(self) -> Constraints:
        if stored := (self.record or {}).get("constraints"):
            given: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
            return replace(Constraints(**given), comments=tuple(Comment(*each) for each in stored["comments"]))
        # Run format 1 stored only the text, where a comment marked the learner's potential.
        marked = re.findall(r"^feature (\w+) .*# learnt afresh at each fit$", self.text, re.MULTILINE)
        changes = [change for name, change in potentials(self.rules).items() if name in marked]
        return replace(Constraints.of(self.rules), learnt=(*marked, *changes))


class VersionLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def __len__(self) -> int:
        """The latest revision, or 0."""
        return int(self._database.value("SELECT coalesce(max(revision), 0) FROM versions"))

    def add(self, version: Version) -> None:
        *row, record = astuple(version)
        self._database.write("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row, json.dumps(record))

    def all(self) -> list[Version]:
        return self._select("ORDER BY revision")

    def get(self, revision: int) -> Version | None:
        return next(iter(self._select("WHERE revision = ?", revision)), None)

    def latest(self, author: str | None = None) -> Version | None:
        newest = "WHERE author = coalesce(?, author) ORDER BY revision DESC LIMIT 1"
        return next(iter(self._select(newest, author)), None)

    def _select(self, which: str, *parameters: object) -> list[Version]:
        rows = self._database.query(f"SELECT * FROM versions {which}", *parameters)
        return [Version(*row[:-1], record=json.loads(row[-1])) for row in rows]  # type: ignore[misc]
