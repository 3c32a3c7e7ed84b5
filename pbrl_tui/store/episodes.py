"""A run's episodes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock

import numpy as np

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.recording import Recording
from pbrl_tui.store.database import Database

_SELECT = "SELECT rows, terminated, rewards, seed FROM episodes"


class EpisodeLog:
    """Episodes 0, 1, 2, ... They never change, so each is read from disk once."""

    def __init__(self, database: Database, features: Features, horizon: Callable[[], int]) -> None:
        self._database, self._features, self._horizon = database, features, horizon
        self._read: list[Episode] = []
        self._reading = Lock()

    def __len__(self) -> int:
        return int(self._database.value("SELECT coalesce(max(id) + 1, 0) FROM episodes"))

    def __getitem__(self, number: int) -> Episode:
        """One episode, with its film if it has one."""
        film = self._database.query("SELECT jpeg FROM films WHERE episode = ? ORDER BY step", number)
        row = self._database.query(f"{_SELECT} WHERE id = ?", number)[0]
        return replace(self._decode(*row), film=tuple(jpeg for (jpeg,) in film))

    def add(self, episodes: Sequence[Episode], steps: Sequence[int], names: Sequence[str] = ()) -> None:
        """Store episodes that ended at these `steps` of the run."""
        with self._database.transaction():
            first = len(self)
            for i, (episode, step) in enumerate(zip(episodes, steps, strict=True)):
                rewards = None if episode.rewards is None else episode.rewards.astype("<f8").tobytes()
                seed = _stored_seed(episode.seed)
                self._database.write(
                    "INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)",
                    *(first + i, int(step), names[i] if names else None, seed, episode.terminated, rewards),
                    episode.rows.astype("<f8").tobytes(),
                )
                film = ((first + i, *frame) for frame in enumerate(episode.film))
                self._database.write_many("INSERT INTO films VALUES (?, ?, ?)", film)

    def recording(self, count: int | None = None) -> Recording:
        """The first `count` episodes, or all so far, without their films."""
        with self._reading:
            fresh = self._database.query(f"{_SELECT} WHERE id >= ? ORDER BY id", len(self._read))
            self._read += [self._decode(*row) for row in fresh]
            episodes = self._read[:count]
        names = self._database.query("SELECT name FROM episodes WHERE name NOT NULL AND id < ?", len(episodes))
        return Recording(self._features, self._horizon(), episodes, [name for (name,) in names])

    def ended_at(self) -> list[int]:
        """The step of the run at which each episode ended."""
        return [step for (step,) in self._database.query("SELECT step FROM episodes ORDER BY id")]

    def filmed(self) -> list[int]:
        return [number for (number,) in self._database.query("SELECT episode FROM films WHERE step = 0 ORDER BY 1")]

    def _decode(self, rows: bytes, terminated: int, rewards: bytes | None, seed: int | bytes | None) -> Episode:
        table = np.frombuffer(rows, "<f8").reshape(-1, len(self._features.columns))
        paid = None if rewards is None else np.frombuffer(rewards, "<f8")
        return Episode(table, bool(terminated), paid, None if seed is None else int(seed))


def _stored_seed(seed: int | None) -> int | bytes | None:
    """SQLite's integers are signed, so a larger seed is stored as its digits."""
    return None if seed is None else int(seed) if seed < 2**63 else b"%d" % seed
