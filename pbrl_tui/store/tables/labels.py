"""Labels as a table with one row for each pair, and labels pooled from several sources."""

import re
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b
from os import PathLike
from pathlib import Path
from typing import TextIO

import numpy as np

from pbrl_tui.data.bookkeeping import is_bookkeeping, words
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.data.recording import Recording
from pbrl_tui.errors import InputError
from pbrl_tui.settings.steps import MAX_HORIZON, MAX_LABELS
from pbrl_tui.store.run import Run
from pbrl_tui.store.tables.columns import Table, read_columns
from pbrl_tui.store.tables.csv_file import read_csv
from pbrl_tui.store.tables.episodes import episode_id, episode_ids
from pbrl_tui.store.tables.sheet import Layout, Sheet, folded, number, tidied
from pbrl_tui.store.tables.writing import write_rows

LABELS = Layout(
    {
        "left": "left_episode left_id episode_left",
        "right": "right_episode right_id episode_right",
        "preference": "preferences left_better right_better",
        "left_start": "start_left left_offset left_begin left_from",
        "right_start": "start_right right_offset right_begin right_from",
        "length": "clip_length segment_length clip_len len",
        "rater": "raters rater_id annotator annotator_id labeler labeller",
    },
    required=["left", "right", "preference"],
    texts=["left", "right", "preference", "rater"],
    max_rows=MAX_LABELS,
)

_CLIP = ("left_start", "right_start", "length")
_WORDS = {"left": 1.0, "right": 0.0, "tie": 0.5, "equal": 0.5}
_SIDE = re.compile(r"left|right|first|second|[lrab012]")
_SPAN = re.compile(r"(start|begin|offset|end|stop|len|length|size|step|frame|clip|seg|segment|window|pos)s?|from|to|t")


def read_labels(table: Table, recording: Recording, source: str = "labels") -> list[Label]:
    """The labels in a CSV file or a table in memory, which names the episodes of `recording` by id."""
    sheet = read_csv(Path(table), LABELS) if isinstance(table, str | PathLike) else read_columns(table, source, LABELS)
    return labels_in(sheet, recording)


def pool(recording: Recording, tables: Sequence[Table]) -> tuple[Recording, list[Label]]:
    """The labels in tables and run folders, and `recording` followed by those of the runs' episodes that it lacks.

    Where there are several sources, a label with no rater takes the name of its source.
    """
    sources: dict[object, tuple[str, Table]] = {}  # each once, however often it is named
    for index, table in enumerate(tables):
        if isinstance(table, str | PathLike):
            sources[Path(table).resolve()] = str(Path(table)), Path(table)
        else:
            sources[id(table)] = f"labels[{index}]" if len(tables) > 1 else "labels", table
    found: dict[str, list[Label]] = {}
    for name, table in sources.values():
        if isinstance(table, Path) and table.is_dir():
            recording, found[name] = _joined(recording, Run(table))
    labels: list[Label] = []
    for name, table in sources.values():
        own = found[name] if name in found else read_labels(table, recording, name)
        labels += [label._replace(rater=label.rater or name) for label in own] if len(sources) > 1 else own
    if len(labels) > MAX_LABELS:
        raise InputError(f"There are {len(labels):,} labels; the limit is {MAX_LABELS:,}.")
    return recording, labels


def write_labels(file: TextIO, labels: Sequence[Label], recording: Recording) -> None:
    ids = episode_ids(recording)
    clipped = any(clip.start or clip.length for label in labels for clip in label[:2])
    whole = max([recording.horizon, *map(len, recording.episodes)])
    # Numbers that oppose the reward would not be read back.
    spelt = {1.0: "left", 0.0: "right"} if _opposed(*_sides(labels, recording)) else {}
    rows = (
        [
            *(ids[left.episode], ids[right.episode], spelt.get(preference, preference)),
            *([left.start, right.start, left.length or whole] if clipped else []),
            rater,
        ]
        for left, right, preference, rater in labels
    )
    write_rows(file, [*LABELS.required, *(_CLIP if clipped else ()), "rater"], rows)


def _joined(recording: Recording, run: Run) -> tuple[Recording, list[Label]]:
    """`recording` with the run's episodes, which are told apart by their content, and the run's labels on it."""
    labels, theirs = run.labels.current(), run.episodes.recording()
    if run.features.columns != recording.features.columns:
        raise InputError(
            f"{run.folder} has the features {', '.join(run.features.names)}, and the episodes have "
            f"{', '.join(recording.features.names)}. Only labels on the same features can be pooled."
        )
    if run.horizon != recording.horizon and any(episode.terminated for episode in theirs.episodes):
        raise InputError(
            f"{run.folder} has a horizon of {run.horizon}, and the episodes have {recording.horizon}. Episodes that "
            "end early would stay in the absorbing state for different times, so their labels cannot be pooled."
        )
    episodes, names = list(recording.episodes), episode_ids(recording)
    ours = list(map(_content, episodes))
    numbers, moved = {content: number for number, content in enumerate(ours)}, list[int]()
    for own, (name, episode) in enumerate(zip(episode_ids(theirs), theirs.episodes, strict=True)):
        if numbers.setdefault(content := _content(episode), len(episodes)) == len(episodes):
            episodes.append(episode)
            names.append(f"{run.folder}:{name}")
        moved.append(own if content in ours[own : own + 1] else numbers[content])
    labels = [
        Label(left._replace(episode=moved[left.episode]), right._replace(episode=moved[right.episode]), said, rater)
        for left, right, said, rater in labels
    ]
    return replace(recording, episodes=episodes, names=names), labels


def _content(episode: Episode) -> tuple[bytes, bool]:
    return blake2b(episode.rows.tobytes(), digest_size=16).digest(), episode.terminated


def labels_in(sheet: Sheet, recording: Recording) -> list[Label]:
    """The labels in a sheet that has the layout `LABELS`."""
    cells, heading = sheet.text("preference"), folded(sheet.headings[sheet.known["preference"]])
    better, worse = ("right", "left") if heading == "right_better" else ("left", "right")
    values = np.array([number(cell) if heading.endswith("better") or cell[-1:].isdigit() else -1 for cell in cells])
    values = values if better == "left" else 1 - values
    preferences = np.array([_WORDS.get(cell.lower(), value) for cell, value in zip(cells, values, strict=True)])
    sheet.check(
        (preferences >= 0) & (preferences <= 1),
        lambda row: (
            f"preference is {repr(cells[row]) if cells[row] else 'empty'}. "
            f"It must be left, right, tie, or the probability from 0 to 1 that {better} is better."
        ),
    )
    sheet.tell_spellings()
    _check_others(sheet, recording)
    sheet.check_marks(sheet.known.values())
    left, right = (_clips(sheet, side, recording) for side in ("left", "right"))
    labels = [Label(*row) for row in zip(left, right, preferences.tolist(), sheet.text("rater"), strict=True)]

    if any(cell.lower() not in _WORDS for cell in cells):
        reading = f"1 means that {better} is better, and 0 that {worse} is"
        same, other = _sides(labels, recording)
        stated = heading.endswith("better") or {"left", "right"} & set(map(str.lower, cells))
        if _opposed(same, other) and not stated:
            raise sheet.error(
                sheet.header_line,
                f"If {reading}, then {other:,} of {same + other:,} labels prefer the clip with less reward. "
                "If 1 means right, rename the column preference to right_better. "
                "If the labels are meant to go against the reward, rename it to left_better.",
            )
        check = f" The reward agrees with {same:,} of {same + other:,} labels." if same + other else ""
        sheet.tell(f"{reading}.{check}")
    return labels


def _sides(labels: Sequence[Label], recording: Recording) -> tuple[int, int]:
    """How many labels prefer the clip with more true reward, and how many the one with less. It only checks input."""

    def total(clip: Clip) -> float:
        rewards = recording.episodes[clip.episode].rewards
        return np.nan if rewards is None else float(rewards[clip.start :][: clip.length].sum())

    signs = np.array([(label.preference - 0.5) * (total(label.left) - total(label.right)) for label in labels])
    return int((signs > 0).sum()), int((signs < 0).sum())


def _opposed(same: int, other: int) -> bool:
    """Whether at least 60% go against the reward, which is over two standard errors from chance in a sign test."""
    return other >= 1.5 * same and (other - same) ** 2 > 4 * (other + same)


def _check_others(sheet: Sheet, recording: Recording) -> None:
    """Name the columns that are not read. Stop if one may place clips, which whole episodes would replace."""
    others = {i: name for i, name in enumerate(sheet.headings) if i not in sheet.known.values() and folded(name)}
    longest = max([recording.horizon, *map(len, recording.episodes)])
    for column, heading in others.items() if not sheet.known.keys() >= set(_CLIP) else ():
        values = sheet.values(column)
        side, span = (any(map(kind.fullmatch, words(heading))) for kind in (_SIDE, _SPAN))
        steps = ((values % 1 == 0) & (values >= 0) & (values <= longest)).all()
        if (side and span) or (steps and (span or (side and not is_bookkeeping(heading)))):
            raise sheet.error(
                sheet.header_line,
                f"The column {heading!r} may say which part of an episode was judged. "
                f"Give clips as {', '.join(_CLIP)}, in steps. If it is something else, remove it.",
            )
    if others:
        sheet.tell(f"not used: {', '.join(map(repr, others.values()))}.")


def _clips(sheet: Sheet, side: str, recording: Recording) -> list[Clip]:
    ids = {episode_id(tidied(name)): number for number, name in enumerate(episode_ids(recording))}
    cells = sheet.text(side)
    episodes = np.array([ids.get(episode_id(cell), -1) for cell in cells])
    sheet.check(
        episodes >= 0,
        lambda row: (
            f"{side} is {cells[row]!r}, but no episode has that id. The first episode is {next(iter(ids))!r}."
            if cells[row]
            else f"{side} is empty. It must be an episode's id."
        ),
    )
    given = {name: sheet.numbers(sheet.known[name]) for name in _CLIP if name in sheet.known}
    if not given:
        return [Clip(episode) for episode in episodes.tolist()]
    if missing := [name for name in _CLIP if name not in given]:
        raise sheet.error(sheet.header_line, f"Clips need {', '.join(_CLIP)}, but there is no column {missing[0]}.")
    start, length = given[f"{side}_start"], given["length"]
    steps = np.array([max(len(each), recording.horizon * each.terminated) for each in recording.episodes])[episodes]
    sheet.check(
        (start % 1 == 0) & (start >= 0) & (start < steps),
        lambda row: f"{side}_start is {start[row]:g}, but episode {cells[row]} has steps 0 to {steps[row] - 1}.",
    )
    sheet.check(
        (length % 1 == 0) & (length >= 1) & (length <= MAX_HORIZON),
        lambda row: f"length is {length[row]:g}. It must be a whole number from 1 to {MAX_HORIZON:,}.",
    )
    return [Clip(*row) for row in np.c_[episodes, start, length].astype(int).tolist()]
