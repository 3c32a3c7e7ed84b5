"""Episodes as a table with one row for each step."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import TextIO

import numpy as np

from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.data.bookkeeping import is_bookkeeping, words
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features, identifier
from pbrl_tui.data.recording import Recording
from pbrl_tui.errors import InputError
from pbrl_tui.settings.steps import MAX_HORIZON
from pbrl_tui.store.minari import MAX_STEPS, find_minari, read_minari
from pbrl_tui.store.run import Run, is_run
from pbrl_tui.store.tables.columns import Table, read_columns
from pbrl_tui.store.tables.csv_file import read_csv
from pbrl_tui.store.tables.sheet import THOUSANDS, Layout, Sheet, folded
from pbrl_tui.store.tables.writing import write_rows

EPISODES = Layout(
    {
        "episode": "episodes episode_id episode_index episode_idx episode_number ep ep_id trajectory_id traj_id",
        "step": "step_index step_idx step_id timestep time_step frame_index",
        "reward": "rewards true_reward env_reward env_rewards rew next_reward",
        "terminated": "terminal terminals terminations is_terminal next_terminated",
        "truncated": "truncations timeouts time_limit_truncated next_truncated",
        "horizon": "",
        "seed": "seeds env_seed reset_seed episode_seed",
    },
    required=["episode"],
    texts=["episode", "seed"],  # a seed may have more digits than a float
    max_rows=MAX_STEPS,
)

_TOTAL = re.compile(r"\b((sub|grand)? ?totals?|sum|mean|average|avg)\b( for| of)?( episode)?")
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


def read_episodes(path: Table, horizon: int | None = None, named: Collection[str] = ()) -> Recording:
    """Read a table in memory, a CSV file, a run folder or a Minari data set.

    `horizon` serves where the source states none; without it, the longest episode sets the horizon.
    A column of rewards or bookkeeping is a feature only if it is among the `named`.
    """
    return read_table(path, horizon, named).recording


def read_table(path: Table, horizon: int | None = None, named: Collection[str] = ()) -> EpisodeTable:
    if not isinstance(path, str | PathLike):
        return episodes_in(read_columns(path, "episodes", EPISODES), horizon, named)
    path = Path(path)
    if is_run(path):
        recording = Run(path).episodes.recording()
    elif found := find_minari(path):
        recording = read_minari(found, horizon)
    elif path.is_dir():
        raise InputError(f"{path} is a folder, but neither a run nor a Minari data set.")
    else:
        return episodes_in(read_csv(path, EPISODES), horizon, named)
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
    seeded = all(episode.seed is not None for episode in episodes) and "seed" not in recording.features.names
    terminates = any(episode.terminated for episode in episodes)

    def rows() -> Iterator[list[object]]:
        for name, episode in zip(episode_ids(recording), episodes, strict=True):
            table = np.c_[episode.rows, episode.rewards] if rewarded else episode.rows
            for step, values in enumerate(table.tolist()):
                ending = [int(episode.terminated and step == len(episode) - 1), recording.horizon] if terminates else []
                yield [name, step, *values, *ending, *[episode.seed] * seeded]

    extras = ["reward"] * rewarded + ["terminated", "horizon"] * terminates + ["seed"] * seeded
    write_rows(file, ["episode", "step", *recording.features.columns, *extras], rows())


def episodes_in(sheet: Sheet, horizon: int | None = None, named: Collection[str] = ()) -> EpisodeTable:
    """The episodes in a sheet that has the layout `EPISODES`."""
    names, episode = _number_episodes(sheet)
    sheet.tell_spellings()
    features, columns = _features(sheet, named)
    sheet.check_marks([*columns, *sheet.known.values()])
    _check_totals(sheet, episode, columns)
    given = {name: sheet.numbers(column) for name, column in sheet.known.items() if name not in EPISODES.texts}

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
        Episode(table[:, start:stop].T, bool(ended), None if rewards is None else rewards[start:stop], seed)
        for start, stop, ended, seed in zip(starts, starts + lengths, terminated, _seeds(sheet, episode), strict=True)
    ]
    horizon = int(given["horizon"][0]) if "horizon" in given else horizon or int(lengths.max())
    step = given.get("step", place).astype(np.int64)
    return EpisodeTable(Recording(features, horizon, episodes, names), episode, place, step)


def _number_episodes(sheet: Sheet) -> tuple[list[str], Ints]:
    """The episodes' ids in order of first appearance, and each row's episode."""
    cells = sheet.text("episode")
    ids: dict[str, int] = {}
    numbers = {cell: ids.setdefault(episode_id(cell), len(ids)) for cell in dict.fromkeys(cells)}
    for cell in numbers:
        if cell.lower() in ("", "nan", "n/a", "#n/a", "null"):
            found = repr(cell) if cell else "empty"
            raise sheet.error(sheet.lines[cells.index(cell)], f"episode is {found}. Every row needs its episode's id.")
        if THOUSANDS.fullmatch(cell) and cell != episode_id(cell) in numbers:
            doubt = f"episode is {cell}, which may or may not be episode {episode_id(cell)}"
            raise sheet.error(sheet.lines[cells.index(cell)], f"{doubt}. Save the ids with no thousands separator.")
    return list(ids), np.array([numbers[cell] for cell in cells])


def _seeds(sheet: Sheet, episode: Ints) -> Sequence[int | None]:
    """Each episode's seed, from any of its rows. They serve only for video, so faulty ones are no reason to stop."""
    seeds: list[int | None] = [None] * (episode.max() + 1)
    for number, cell in set(zip(episode.tolist(), sheet.text("seed"), strict=True)) if "seed" in sheet.known else ():
        if cell:
            seed = int(digits) if re.fullmatch(r"\d{1,20}", digits := episode_id(cell)) else 2**64
            if seed >= 2**64 or seeds[number] not in (None, seed):
                sheet.tell("the seeds are not one whole number for each episode, so they cannot give video.")
                return [None] * len(seeds)
            seeds[number] = seed
    return seeds


def _features(sheet: Sheet, named: Collection[str]) -> tuple[Features, list[int]]:
    """The features, and the sheet's column for each of `Features.columns`."""
    capitalised = sheet.headings[sheet.known["episode"]].lstrip("# ")[:1].isupper()
    wanted = {name.removeprefix("next.").lower() for name in named}
    found: dict[str, int] = {}
    aside = []
    for column, heading in enumerate(sheet.headings):
        stem = re.sub(r"^next\s*\.\s*", "", heading, flags=re.IGNORECASE)
        name = "next." * (stem != heading) + identifier(stem.lower() if capitalised else stem)
        if name.removeprefix("next.").lower() not in wanted:
            if column in sheet.known.values() or (column == 0 and not folded(heading)):  # as pandas saves its index
                continue
            if is_bookkeeping(stem) or _counts_rows(sheet, column):
                aside.append(name)
                continue
            if sample := sheet.prose(column):
                sheet.tell(f"the column {heading!r} holds text, such as {sample[:40]!r}, so it is not a feature.")
                continue
        if not folded(heading):
            raise sheet.error(sheet.header_line, f"Column {column + 1} has no name. Name it or remove it.")
        if found.setdefault(name, column) != column:
            twins = f"{sheet.headings[found[name]]!r} and {heading!r}"
            raise sheet.error(sheet.header_line, f"The columns {twins} would both be called {name}. Rename one.")
    if aside:
        sheet.tell(
            f"set aside as reward or bookkeeping: {', '.join(aside)}. "
            "To learn from such a column, rename it, or list it with the others in --set features=A,B,..."
        )
    if {"done", "dones", "next.done"} & set(aside) and "terminated" not in sheet.known:
        sheet.tell("done may mean terminated or truncated, so no episode counts as terminated. Rename it to say which.")
    for name in found:
        if name.removeprefix("next.") not in found:
            raise sheet.error(sheet.header_line, f"There is a column {name}, but no {name.removeprefix('next.')}.")
    if not found:
        raise sheet.error(sheet.header_line, "No column holds a feature. Give each feature a column of numbers.")
    observed = tuple(name for name in found if f"next.{name}" in found)
    features = Features(observed, tuple(name for name in found if name.removeprefix("next.") not in observed))
    return features, [found[name] for name in features.columns]


def _counts_rows(sheet: Sheet, column: int) -> bool:
    """Whether a column numbers the rows, in any order, and so would tell a learner when an episode was recorded."""
    values = sheet.values(column)
    if folded(sheet.headings[column]) == "row":  # which may also be a place on a grid
        counts = bool((np.diff(values) > 0).all())
    else:
        counts = 50 <= len(values) == values.max() - values.min() + 1 and bool((np.diff(np.sort(values)) == 1).all())
    return counts and len(set(sheet.text("episode"))) > 1


def _check_totals(sheet: Sheet, episode: Ints, columns: Sequence[int]) -> None:
    """Refuse rows that sum up others: by an id such as 'Total' or '3 Total', or else by their numbers."""
    ids = sheet.text("episode")
    starts = np.flatnonzero(np.diff(episode, prepend=-1))
    lone = np.diff(starts, append=len(ids)) == 1
    stems = {cell: _TOTAL.subn("", " ".join(words(cell))) for cell in set(ids)}
    plain = {"", *(stem for stem, found in stems.values() if not found)}
    totals = {cell for cell, (stem, found) in stems.items() if found and stem.strip() in plain}
    rows = [row for row in starts[lone].tolist() if ids[row] in totals]

    blocks = starts[~lone]  # each with the lone rows after it
    if not rows and len(blocks) > 1:
        lasts = np.append(blocks[1:], len(ids)) - 1
        adds_up, telling = np.ones(len(blocks), bool), np.zeros(len(blocks), bool)
        for values in map(sheet.values, columns):
            rounding = 1e-9 * np.nanmax(np.abs(values), initial=0)
            adds_up &= np.isclose(np.add.reduceat(values, blocks), 2 * values[lasts], rtol=1e-3, atol=rounding)
            telling |= np.add.reduceat(values != 0, blocks) > 3  # fewer numbers may add up by chance
        if (found := lasts[adds_up & telling]).size > max(len(blocks) / 2, 1):
            rows = found.tolist()
    if rows:
        sums = f"The {ids[rows[0]]!r} row sums up other rows and is not a step"
        raise sheet.error(sheet.lines[rows[0]], f"{sums}. Remove it, and any like it.")


def _check_bookkeeping(sheet: Sheet, given: dict[str, Floats], order: Ints, last: Ints) -> None:
    """Check the optional columns. `order` sorts the rows into episodes, and `last` is each row's episode's last row."""
    ids = sheet.text("episode")
    if (step := given.get("step")) is not None:
        whole = (step % 1 == 0) & (np.abs(step) < 2**53)
        sheet.check(whole, lambda row: f"step is {step[row]:g}, not a whole number. For a time, rename the column.")
        fresh = np.ones(len(order), bool)
        fresh[order[1:]] = (np.diff(step[order]) != 0) | (np.diff(last[order]) != 0)
        sheet.check(
            fresh, lambda row: f"Episode {ids[row]} has step {step[row]:.0f} twice. Do two episodes share an id?"
        )
    if (horizon := given.get("horizon")) is not None:
        sound = (horizon == horizon[0]) & (horizon % 1 == 0) & (horizon >= 1) & (horizon <= MAX_HORIZON)
        sheet.check(sound, lambda _: f"horizon must be the same whole number, 1 to {MAX_HORIZON:,}, on every row.")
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
            f"{name} is true, but the episode goes on to {sheet.place(sheet.lines[last[row]])}. Give the rest a new id."
        ),
    )
