"""The SQLite file that the engine and the screens share, and its migration from one format to the next."""

import logging
import math
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from importlib.resources import files
from pathlib import Path
from threading import RLock, local
from typing import Any

from pbrl_tui.errors import RunError

FORMAT = 2
"""schema/N.sql takes a database from format N - 1 to format N. A new database starts at 0."""
_ATTEMPT = 0.1
"""Seconds that SQLite tries for a lock. A writer keeps new readers out while it tries, so it pauses between tries."""
_NOTICE = 3.0
_DAMAGED = "is damaged: {}. Copy it again from its source, or restore it from a backup."
_PROBLEMS = {
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_READONLY: "is read-only, or its folder is. To change the run, copy it to a folder of your own.",
    sqlite3.SQLITE_CANTOPEN: "could not be opened. Check its permissions, and those of its folder.",
    **dict.fromkeys(
        (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR),
        "could not be used: {}. Free some disk space, then open the run again: all that was stored is safe.",
    ),
}


class Busy(RunError):
    """Another program has kept the database locked. Nothing was written, and the write can be tried again."""


class Database:
    """A connection that threads may share. A write is on disk when its call, or its transaction, returns.

    It keeps SQLite's rollback journal, because homes are often on NFS, where WAL is unsafe. A file in an older format
    is read as it is, and migrated by the first write.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread = local()
        self._lock = RLock()
        with self._guarded():
            self._connection = sqlite3.connect(path, _ATTEMPT, isolation_level=None, check_same_thread=False)
        self.query("PRAGMA synchronous = EXTRA")  # a commit deletes the journal, so the folder must be synced too
        with self.snapshot():
            self.format: int = self.value("PRAGMA user_version")
            missing = self.value("PRAGMA page_count") * self.value("PRAGMA page_size") - path.stat().st_size
        if missing > 0:  # SQLite would read the rest of the last page as zeros
            raise RunError(f"{path} {_DAMAGED.format(f'its last {missing:,} bytes are missing')}")

    def limit_waiting(self, seconds: float) -> None:
        """Make this thread's writes raise `Busy` after waiting so long for another program. By default they wait on."""
        self._thread.patience = seconds

    def query(self, sql: str, *parameters: object) -> list[Any]:
        with self._started(sql, parameters) as cursor:
            return cursor.fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        """The first value of the first row, or None."""
        rows = self.query(sql, *parameters)
        return rows[0][0] if rows else None

    def write(self, sql: str, *parameters: object) -> int:
        """Run one statement, and return the id of the row that it inserted."""
        with self.transaction():
            return self._connection.execute(sql, parameters).lastrowid or 0

    def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            self._connection.executemany(sql, rows)

    def snapshot(self) -> AbstractContextManager[None]:
        """Everything read inside is of one moment. Nothing may be written inside."""
        return self._atomic("BEGIN", math.inf)

    def transaction(self, patience: float | None = None) -> AbstractContextManager[None]:
        """Everything written inside is stored together, or not at all. An inner transaction joins the outer."""
        if self.format < FORMAT:
            self.migrate(patience)
        # The whole lock is taken first. A commit that waited for it would keep every reader out meanwhile.
        return self._atomic("BEGIN EXCLUSIVE", patience)

    def migrate(self, patience: float | None = None) -> None:
        """Bring the file to the current format, in one transaction, unless another process has just done so."""
        with self._atomic("BEGIN EXCLUSIVE", patience):
            for number in range(self.value("PRAGMA user_version") + 1, FORMAT + 1):
                for statement in (files(__package__) / "schema" / f"{number}.sql").read_text().split(";\n"):
                    self._connection.execute(statement)
                self._connection.execute(f"PRAGMA user_version = {number}")
        self.format = FORMAT

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _atomic(self, begin: str, patience: float | None) -> Iterator[None]:
        patience = getattr(self._thread, "patience", math.inf) if patience is None else patience
        with self._lock:
            if self._connection.in_transaction:
                with self._guarded():
                    yield
                return
        with self._started(begin, patience=patience), self._connection:
            yield

    @contextmanager
    def _started(
        self, sql: str, parameters: Sequence[object] = (), patience: float = math.inf
    ) -> Iterator[sqlite3.Cursor]:
        """Execute a statement once other programs let it, and keep other threads out from then on."""
        start, noticed = time.monotonic(), False
        while True:
            with self._guarded():
                try:
                    cursor = self._connection.execute(sql, parameters)
                except sqlite3.OperationalError as error:
                    if _code(error) != sqlite3.SQLITE_BUSY:
                        raise
                else:
                    yield cursor
                    return
            waited = time.monotonic() - start
            if waited > patience:
                raise Busy(f"Another program has {self.path.name} locked. End its query, or close it.")
            if waited > _NOTICE and not noticed:
                logging.getLogger(__name__).warning("Waiting for another program, which has %s locked.", self.path)
                noticed = True
            time.sleep(min(waited / 4, 5 * _ATTEMPT))

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                problem = _PROBLEMS.get(_code(error), "could not be used: {}.")
                raise RunError(f"{self.path} {problem.format(error)}") from error


def _code(error: sqlite3.Error) -> int:
    """SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
