"""Episodes and labels as tables, in and out. docs/your-data.md describes the columns."""

from pbrl_tui.store.tables.episodes import (
    EpisodeTable,
    episode_ids,
    named_features,
    read_episodes,
    read_table,
    write_episodes,
)
from pbrl_tui.store.tables.labels import pool, read_labels, write_labels
from pbrl_tui.store.tables.writing import write_rows, writing

__all__ = [
    "EpisodeTable",
    "episode_ids",
    "named_features",
    "pool",
    "read_episodes",
    "read_labels",
    "read_table",
    "write_episodes",
    "write_labels",
    "write_rows",
    "writing",
]
