"""Every version of a run's reward."""

import json
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Literal

from pbrl_dsl import Rules
from pbrl_tui.store.database import Database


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
    """The learner's own account of the fit."""

    @cached_property
    def rules(self) -> Rules:
        return Rules.parse(self.text, "reward.pbrl")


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
