"""Episodes as a table with one row for each step."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import TextIO

import numpy as np

from pbrl_tui.envs.episode import Episode
from pbrl_tui.envs.features import Features, identifier
from pbrl_tui.errors import InputError
from pbrl_tui.reward.steps import Floats, Ints
from pbrl_tui.settings.steps import LONGEST_HORIZON
from pbrl_tui.store.minari import MOST_STEPS, find_minari, read_minari
from pbrl_tui.store.recording import Recording
from pbrl_tui.store.run import Run, is_run
from pbrl_tui.store.tables.sheet import Sheet, folded
from pbrl_tui.store.tables.writing import write_rows

_OPTIONAL = ("step", "reward", "terminated", "truncated", "horizon")
_COUNTERS = ("index", "level_0", "row", "id", "no")
_TOTALS = ("total", "totals", "grand_total", "sum", "mean", "average")
_SPELT_AS_FLOAT = re.compile(r"-?\d+([.,]\d*(e[-+]?\d\d?)?|e\+\d\d)", re.IGNORECASE)


@dataclass(frozen=True)
class EpisodeTable:
    """A recording, and where each row of its source went."""

    recording: Recording
    episode: Ints
    place: Ints
    """Each row's place within its episode, from 0."""
    step: Ints
    """Each row's `step` cell, or else its place."""


def read_episodes(path: str | PathLike[str], horizon: int | None = None) -> Recording:
    """Read a CSV file, a run folder or a Minari data set.

    `horizon` serves where the source states none; without it, the longest episode sets the horizon.
    """
    return read_table(path, horizon).recording


def read_table(path: str | PathLike[str], horizon: int | None = None) -> EpisodeTable:
    path = Path(path)
    if is_run(path):
        recording = Run(path).episodes.recording()
    elif found := find_minari(path):
        recording = read_minari(found, horizon)
    elif path.is_dir():
        raise InputError(f"{path} is a folder, but neither a run nor a Minari data set.")
    else:
        return _read_csv(path, horizon)
    if not recording.episodes:
        raise InputError(f"{path} holds no episodes.")
    lengths = [len(episode) for episode in recording.episodes]
    place = np.concatenate([np.arange(length) for length in lengths])
    return EpisodeTable(recording, np.repeat(np.arange(len(lengths)), lengths), place, place)


def episode_id(cell: str) -> str:
    """An id, with 3.0 and 3e+00 as 3: that is how tools that keep one type for a table write it."""
    value = Decimal(cell.replace(",", ".")) if _SPELT_AS_FLOAT.fullmatch(cell) else None
    return f"{value.to_integral():f}" if value is not None and value == value.to_integral() else cell


def episode_ids(recording: Recording) -> list[str]:
    return list(recording.names) or [str(number) for number in range(len(recording.episodes))]


def write_episodes(file: TextIO, recording: Recording) -> None:
    episodes = recording.episodes
    rewarded = all(episode.rewards is not None for episode in episodes)
    rests = any(episode.terminated for episode in episodes)

    def rows() -> Iterator[list[object]]:
        for name, episode in zip(episode_ids(recording), episodes, strict=True):
            table = np.c_[episode.rows, episode.rewards] if rewarded else episode.rows
            for step, values in enumerate(table.tolist()):
                ending = [int(episode.terminated and step == len(episode) - 1), recording.horizon] if rests else []
                yield [name, step, *values, *ending]

    extras = ["reward"] * rewarded + ["terminated", "horizon"] * rests
    write_rows(file, ["episode", "step", *recording.features.columns, *extras], rows())


def _read_csv(path: Path, horizon: int | None) -> EpisodeTable:
    sheet = Sheet(path, ["episode"], ["episode"], MOST_STEPS)
    names, episode = _number_episodes(sheet)
    given = {name: sheet.numbers(column) for name in _OPTIONAL if (column := sheet.find(name)) is not None}
    features, columns = _features(sheet)

    lengths = np.bincount(episode)
    starts = np.cumsum(lengths) - lengths
    order = np.lexsort((given.get("step", episode), episode))
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.repeat(starts, lengths)
    last = order[starts + lengths - 1]
    _check_bookkeeping(sheet, given, order, last[episode])

    table = np.empty((len(columns), len(order)))
    for values, column in zip(table, columns, strict=True):
        values[:] = sheet.numbers(column)[order]
    rewards = given["reward"][order] if "reward" in given else None
    terminated = given.get("terminated", np.zeros(len(order)))[last]
    episodes = [
        Episode(table[:, start:stop].T, bool(ended), None if rewards is None else rewards[start:stop])
        for start, stop, ended in zip(starts, starts + lengths, terminated, strict=True)
    ]
    horizon = int(given["horizon"][0]) if "horizon" in given else horizon or int(lengths.max())
    step = given.get("step", place).astype(np.int64)
    return EpisodeTable(Recording(features, horizon, episodes, names), episode, place, step)


def _number_episodes(sheet: Sheet) -> tuple[list[str], Ints]:
    """The episodes' ids in order of first appearance, and each row's episode."""
    cells = sheet.text("episode") or []
    ids: dict[str, int] = {}
    numbers = {cell: ids.setdefault(episode_id(cell), len(ids)) for cell in dict.fromkeys(cells)}
    for cell in numbers:
        if cell.lower() in ("", "nan", "n/a", "#n/a", "null"):
            found = repr(cell) if cell else "empty"
            raise sheet.error(sheet.lines[cells.index(cell)], f"episode is {found}. Every row needs its episode's id.")
    if folded(cells[-1]) in _TOTALS and cells.count(cells[-1]) == 1:
        raise sheet.error(sheet.lines[-1], f"The {cells[-1]!r} row sums up the table and is not a step. Remove it.")
    return list(ids), np.array([numbers[cell] for cell in cells])


def _features(sheet: Sheet) -> tuple[Features, list[int]]:
    """The features, and the sheet's column for each of `Features.columns`."""
    capitalised = any(folded(heading) == "episode" and not heading.islower() for heading in sheet.headings)
    found: dict[str, int] = {}
    for column, heading in enumerate(sheet.headings):
        index = folded(heading).startswith("unnamed_0") or (column == 0 and not folded(heading))  # as pandas saves it
        if folded(heading) in ("episode", *_OPTIONAL) or index:
            continue
        if sample := sheet.prose(column):
            logging.getLogger(__name__).warning(
                f"{sheet.path}: the column {heading!r} holds text, such as {sample[:40]!r}, so it is not a feature."
            )
            continue
        if not folded(heading):
            raise sheet.error(sheet.header_line, f"Column {column + 1} has no name. Name it or remove it.")
        stem = re.sub(r"^next\.\s*", "", heading, flags=re.IGNORECASE)
        name = "next." * (stem != heading) + identifier(stem.lower() if capitalised else stem)
        if found.setdefault(name, column) != column:
            twins = f"{sheet.headings[found[name]]!r} and {heading!r}"
            raise sheet.error(sheet.header_line, f"The columns {twins} would both be called {name}. Rename one.")
    for name in found:
        if name.removeprefix("next.") not in found:
            raise sheet.error(sheet.header_line, f"There is a column {name}, but no {name.removeprefix('next.')}.")
    observed = tuple(name for name in found if f"next.{name}" in found)
    acted = tuple(
        name
        for name, column in found.items()
        if name.removeprefix("next.") not in observed and not _counts_rows(sheet, column)
    )
    if not observed + acted:
        raise sheet.error(sheet.header_line, "No column holds a feature. Give each feature a column of numbers.")
    features = Features(observed, acted)
    return features, [found[name] for name in features.columns]


def _counts_rows(sheet: Sheet, column: int) -> bool:
    """Whether this is an index column, which would tell a learner the order in which episodes were recorded."""
    if folded(sheet.headings[column]) not in _COUNTERS:
        return False
    values = sheet.numbers(column)
    return len(set(sheet.text("episode") or ())) > 1 and bool((np.diff(values) > 0).all() and (values % 1 == 0).all())


def _check_bookkeeping(sheet: Sheet, given: dict[str, Floats], order: Ints, last: Ints) -> None:
    """Check the optional columns. `order` sorts the rows into episodes, and `last` is each row's episode's last row."""
    ids = sheet.text("episode") or []
    if (step := given.get("step")) is not None:
        whole = (step % 1 == 0) & (np.abs(step) < 2**53)
        sheet.check(whole, lambda row: f"step is {step[row]:g}, not a whole number. For a time, rename the column.")
        fresh = np.ones(len(order), bool)
        fresh[order[1:]] = (np.diff(step[order]) != 0) | (np.diff(last[order]) != 0)
        sheet.check(
            fresh, lambda row: f"Episode {ids[row]} has step {step[row]:.0f} twice. Do two episodes share an id?"
        )
    if (horizon := given.get("horizon")) is not None:
        sound = (horizon == horizon[0]) & (horizon % 1 == 0) & (horizon >= 1) & (horizon <= LONGEST_HORIZON)
        sheet.check(sound, lambda _: f"horizon must be the same whole number, 1 to {LONGEST_HORIZON:,}, on every row.")
    for name in ("terminated", "truncated"):
        if name in given:
            _check_ending(sheet, name, given[name], last)


def _check_ending(sheet: Sheet, name: str, flag: Floats, last: Ints) -> None:
    """An ending is marked on an episode's last row, or on all its rows."""
    sheet.check((flag == 0) | (flag == 1), lambda row: f"{name} is {flag[row]:g}. It must be true, false, 1 or 0.")
    throughout = np.bincount(last, 1 - flag)[last] == 0
    sheet.check(
        (flag == 0) | throughout | (last == np.arange(len(last))),
        lambda row: (
            f"{name} is true, but the episode goes on to line {sheet.lines[last[row]]}. Give the rest a new id."
        ),
    )
