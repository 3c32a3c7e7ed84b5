"""Writes files for people to keep and edit, and never replaces one that they have changed.

Each folder that we write into has a ledger of the checksums of what we wrote there. A file that matches it holds
nobody's work. Lines are only ever added, so the cells of a sweep can share one.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest
from pathlib import Path
from typing import TextIO

from pbrl_dsl import Rules
from pbrl_tui.data.feedback import Label
from pbrl_tui.data.recording import Recording
from pbrl_tui.errors import InputError
from pbrl_tui.reward.editing.constraints import Constraints
from pbrl_tui.store.edits import constraints_of, current, problem, unheeded
from pbrl_tui.store.minari import check_new, write_minari
from pbrl_tui.store.run import RULES, Run, is_run
from pbrl_tui.store.tables.episodes import write_episodes
from pbrl_tui.store.tables.labels import write_labels
from pbrl_tui.store.tables.writing import writing

LEDGER = ".pbrl-exports"
FORMAT = 1


class Edited(InputError):
    """The file in the way may hold a person's work."""


def check_target(path: Path, *, force: bool = False) -> None:
    """Raise `InputError` unless `path` can be written without loss."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Give a file's name.")
        if force or not path.exists() or not path.stat().st_size:
            return
        ledger = path.resolve().with_name(LEDGER)
        if not (ledger.exists() and _entry(path) in ledger.read_bytes().splitlines(keepends=True)):
            raise Edited(f"{path} has been edited, or pbrl did not write it. Choose another name, or add --force.")
    except OSError as error:
        raise InputError(f"{path} cannot be used: {error.strerror}.") from error


@contextmanager
def exporting(path: Path, *, force: bool = False) -> Iterator[TextIO]:
    """A text file that takes the place of `path`, if `check_target` allows it."""
    check_target(path, force=force)
    target = path.resolve()
    with suppress(OSError):  # writing the file reports it
        target.parent.mkdir(parents=True, exist_ok=True)
    with writing(target) as file:
        yield file
        check_target(path, force=force)  # a long export leaves time for an edit
    with suppress(OSError), target.with_name(LEDGER).open("ab") as ledger:  # without it, the file counts as edited
        ledger.write(_entry(target))


def rules_at(path: Path) -> Rules:
    """The reward in a rules file or a run, as it is written. Every reader of rules calls this, and it writes nothing.

    It refuses a run's edit that has errors, and learnt rules that still test a feature which they are to ignore.
    """
    rules = load_rules(path)
    folder = path.parent if path.name == RULES and not path.is_dir() else path
    if rules.ignored and is_run(folder) and (warning := unheeded(Run(folder))):
        raise InputError(warning)
    return rules


def constraints_at(path: Path) -> Constraints:
    """The person's constraints in a run, or in a rules file, where every feature counts as theirs."""
    rules = load_rules(path)
    return constraints_of(Run(path)).without_learnt() if is_run(path) else Constraints.of(rules)


def load_rules(path: Path) -> Rules:
    """The rules in a file or a run, even if they wait for a refit."""
    if not is_run(path):
        return Rules.load(path / RULES if path.is_dir() else path)
    run = Run(path)
    if report := problem(run):
        raise InputError(f"{run.folder} has an edit that cannot be used.\n{report}")
    if not (version := current(run)):
        raise InputError(f"{run.folder} has no rules.")
    return Rules.parse(version.text, str(run.folder / RULES))


def export_run(
    run: Run,
    rules: Path | None = None,
    episodes: Path | None = None,
    labels: Path | None = None,
    minari: str | None = None,
    *,
    everything: bool = False,
    force: bool = False,
) -> list[str]:
    """Write whichever are named, once all of them are known to be free, and say what went where."""
    targets = [path for path in (rules, episodes, labels) if path]
    if len({path.resolve() for path in targets}) < len(targets):
        raise InputError("Give the rules, the episodes and the labels each a file of its own.")
    for path in targets:
        check_target(path, force=force)
    if minari:
        check_new(minari)
    text = rules_at(run.folder).text if rules else ""
    written = []
    if episodes or labels or minari:
        recording, found = learnt_from(run, everything=everything)
        if not recording.episodes or (labels and not found):
            raise InputError(f"{run.folder} has no {'labels' if recording.episodes else 'episodes'}.")
        if minari:
            folder = write_minari(minari, recording, run.meta.actions)
            written.append(f"Episodes: {len(recording.episodes):,} in {folder}")
        if episodes:
            with exporting(episodes, force=force) as file:
                write_episodes(file, recording)
            written.append(f"Episodes: {len(recording.episodes):,} in {episodes}")
        if labels:
            with exporting(labels, force=force) as file:
                write_labels(file, found, recording)
            written.append(f"Labels: {len(found):,} in {labels}")
    if rules:
        with exporting(rules, force=force) as file:
            file.write(text)
        written.append(f"Rules: {rules}")
    return written


def learnt_from(run: Run, *, everything: bool = False) -> tuple[Recording, list[Label]]:
    """The run's labels, and the episodes that its latest fit saw, or that were labelled since."""
    labels, learnt = run.labels.current(), run.versions.latest("learner")
    labelled = [clip.episode + 1 for label in labels for clip in label[:2]]
    return run.episodes.recording(None if everything or not learnt else max([learnt.episodes, *labelled])), labels


def _entry(path: Path) -> bytes:
    with path.open("rb") as file:
        return f"{FORMAT} {file_digest(file, 'sha256').hexdigest()}\n".encode()
