"""The SQLite file that the engine and the screens share."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

from pbrl_tui.errors import RunError

PATIENCE = 60.0
"""Seconds to wait for another process's transaction."""


class Database:
    """A connection that threads may share. A write is on disk when its call, or its transaction, returns.

    It keeps SQLite's rollback journal, because homes are often on NFS, where WAL is unsafe.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = RLock()
        with self._guarded():
            self._connection = sqlite3.connect(path, PATIENCE, isolation_level=None, check_same_thread=False)

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self._guarded():
            return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        rows = self.query(sql, *parameters)
        return rows[0][0] if rows else None

    def write(self, sql: str, *parameters: object) -> int:
        """Run one statement, and return the id of the row that it inserted."""
        with self._guarded():
            return self._connection.execute(sql, parameters).lastrowid or 0

    def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything written inside is stored together, or not at all. An inner transaction joins the outer."""
        with self._guarded():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                full = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
                fix = " Free some disk space, then open the run again: all that was stored is safe." if full else ""
                raise RunError(f"{self.path}: {error}.{fix}") from error
