"""Labels as a table with one row for each pair, and labels pooled from several sources."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b
from os import PathLike
from pathlib import Path
from typing import TextIO

import numpy as np

from pbrl_tui.envs.episode import Episode
from pbrl_tui.errors import InputError
from pbrl_tui.reward.steps import Clip, Label
from pbrl_tui.settings.steps import LONGEST_HORIZON, MOST_LABELS
from pbrl_tui.store.recording import Recording
from pbrl_tui.store.run import Run, is_run
from pbrl_tui.store.tables.episodes import episode_id, episode_ids
from pbrl_tui.store.tables.sheet import Sheet, number
from pbrl_tui.store.tables.writing import write_rows

_REQUIRED = ("left", "right", "preference")
_CLIP = ("left_start", "right_start", "length")
_WORDS = {"left": 1.0, "right": 0.0, "tie": 0.5, "equal": 0.5}

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def read_labels(paths: Paths, recording: Recording) -> list[Label]:
    """The labels in CSV files and run folders, on the episodes of `recording`.

    A table names its episodes by id. A run's episodes are found by their content. Where there are several sources, a
    label with no rater takes the name of its source.
    """
    sources = _sources(paths)
    labels: list[Label] = []
    for path in sources:
        found = _from_run(Run(path), recording) if path.is_dir() else _from_csv(path, recording)
        labels += [label._replace(rater=label.rater or str(path)) for label in found] if len(sources) > 1 else found
    if len(labels) > MOST_LABELS:
        raise InputError(f"There are {len(labels):,} labels; the limit is {MOST_LABELS:,}.")
    return labels


def pool(recording: Recording, paths: Paths) -> Recording:
    """`recording`, and after its episodes those of the runs among `paths` that it lacks."""
    runs = [Run(path) for path in _sources(paths) if is_run(path)]
    if not runs:
        return recording
    episodes, names = list(recording.episodes), episode_ids(recording)
    known = set(map(_content, episodes))
    for run in runs:
        if run.features.columns != recording.features.columns:
            raise InputError(
                f"{run.folder} has the features {', '.join(run.features.names)}, and the episodes have "
                f"{', '.join(recording.features.names)}. Only labels on the same features can be pooled."
            )
        theirs = run.episodes.recording()
        if run.horizon != recording.horizon and any(episode.terminated for episode in theirs.episodes):
            raise InputError(
                f"{run.folder} has a horizon of {run.horizon}, and the episodes have {recording.horizon}. "
                "Episodes that end early would rest for different times, so their labels cannot be pooled."
            )
        for name, episode in zip(episode_ids(theirs), theirs.episodes, strict=True):
            if (content := _content(episode)) not in known:
                known.add(content)
                episodes.append(episode)
                names.append(f"{run.folder}:{name}")
    return replace(recording, episodes=episodes, names=names)


def write_labels(file: TextIO, labels: Sequence[Label], recording: Recording) -> None:
    ids = episode_ids(recording)
    clipped = any(clip.start or clip.length for label in labels for clip in label[:2])
    whole = max([recording.horizon, *map(len, recording.episodes)])
    rows = (
        [
            *(ids[left.episode], ids[right.episode], preference),
            *([left.start, right.start, left.length or whole] if clipped else []),
            rater,
        ]
        for left, right, preference, rater in labels
    )
    write_rows(file, [*_REQUIRED, *(_CLIP if clipped else ()), "rater"], rows)


def _sources(paths: Paths) -> list[Path]:
    """Each source once, however often it is named."""
    every = [Path(paths)] if isinstance(paths, str | PathLike) else map(Path, paths)
    return list({path.resolve(): path for path in every}.values())


def _content(episode: Episode) -> tuple[bytes, bool]:
    return blake2b(episode.rows.tobytes(), digest_size=16).digest(), episode.terminated


def _from_run(run: Run, recording: Recording) -> list[Label]:
    labels = run.labels.current()
    theirs = [_content(episode) for episode in run.episodes.recording().episodes]
    ours = [_content(episode) for episode in recording.episodes]
    numbers = {content: number for number, content in enumerate(ours)}

    def moved(clip: Clip) -> Clip:
        content = theirs[clip.episode]
        if content not in numbers:
            raise InputError(
                f"{run.folder} has a label on its episode {clip.episode}, which is not among the episodes."
            )
        return clip if content in ours[clip.episode : clip.episode + 1] else clip._replace(episode=numbers[content])

    return [label._replace(left=moved(label.left), right=moved(label.right)) for label in labels]


def _from_csv(path: Path, recording: Recording) -> list[Label]:
    sheet = Sheet(path, _REQUIRED, (*_REQUIRED, "rater"), MOST_LABELS)
    cells = sheet.text("preference") or []
    preferences = np.array([_WORDS.get(cell.lower(), number(cell) if cell[-1:].isdigit() else -1) for cell in cells])
    sheet.check(
        (preferences >= 0) & (preferences <= 1),
        lambda row: (
            f"preference is {repr(cells[row]) if cells[row] else 'empty'}. "
            "It must be left, right, tie, or the probability from 0 to 1 that left is better."
        ),
    )
    left, right = (_clips(sheet, side, recording) for side in ("left", "right"))
    raters = sheet.text("rater") or [""] * len(cells)
    return [Label(*row) for row in zip(left, right, preferences.tolist(), raters, strict=True)]


def _clips(sheet: Sheet, side: str, recording: Recording) -> list[Clip]:
    ids = {episode_id(name): number for number, name in enumerate(episode_ids(recording))}
    cells = sheet.text(side) or []
    episodes = np.array([ids.get(episode_id(cell), -1) for cell in cells])
    sheet.check(
        episodes >= 0,
        lambda row: (
            f"{side} is {cells[row]!r}, but no episode has that id. The first episode is {next(iter(ids))!r}."
            if cells[row]
            else f"{side} is empty. It must be an episode's id."
        ),
    )
    columns = {name: sheet.find(name) for name in _CLIP}
    given = {name: sheet.numbers(column) for name, column in columns.items() if column is not None}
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
        (length % 1 == 0) & (length >= 1) & (length <= LONGEST_HORIZON),
        lambda row: f"length is {length[row]:g}. It must be a whole number from 1 to {LONGEST_HORIZON:,}.",
    )
    return [Clip(*row) for row in np.c_[episodes, start, length].astype(int).tolist()]
