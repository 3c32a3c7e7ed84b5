"""Keeps a run's reward.pbrl and its stored versions in step, while the engine, screens and editors all write.

A save is first stored as a version, or refused, and only then is the file rewritten. The run remembers the last text
that was dealt with, and replaces no other. Each half is a transaction, and so also a lock between processes.
"""

import ctypes
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from pbrl_dsl import RewardError, Rules, SourceError, check, format_source, read_source
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.reward.edits import Merged, merge, stamped, still_tested
from pbrl_tui.store.files import write_text
from pbrl_tui.store.run import RULES, Run
from pbrl_tui.store.versions import Version

LEARNERS = ("teach", "fit")
"""The kinds of run whose rules are learnt."""
REFUSED = "reward.refused.pbrl"
_SWAP = f".{RULES}.swap"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


parsed = lru_cache(512)(Rules.parse)
"""The rules of a stored version, which never change."""


def publish(run: Run, version: Version) -> bool:
    """Make `version` the run's reward. False, with nothing stored, if its revision is taken: fit again."""
    with run.database.transaction():
        _take(run)
        if free := version.revision == len(run.versions) + 1:
            run.versions.add(replace(version, text=stamped(version.text, version.revision)))
    _show(run)
    return free


def adopt(run: Run) -> None:
    """If a person has changed reward.pbrl, store that as a new version. Cheap if nobody has."""
    latest = run.versions.latest()
    if latest is None:
        return
    text, refused = _read(run.folder / RULES), run.get("refused")
    known = text == refused["text"] if refused else text == latest.text == run.get("settled")
    if not known or (run.folder / _SWAP).exists():
        with run.database.transaction():
            _take(run)
        _show(run)


def problem(run: Run) -> str | None:
    """Why reward.pbrl is not the reward that trains, if it is not: the report of its errors."""
    refused = run.get("refused")
    return str(refused["report"]) if refused else None


def needs_refit(run: Run) -> bool:
    """Whether the rules are behind the labels or an edit. A restored version stands until the labels change."""
    latest = run.versions.latest()
    if latest is None:
        return True
    edited = latest.author == "person" and "restored" not in (latest.record or {})
    return edited or latest.edition != run.labels.edition


def unheeded(run: Run, rules: Rules | None = None) -> str | None:
    """A warning, if an `ignore` has been saved but the learnt rules, not yet refitted, still test that feature."""
    latest = run.versions.latest()
    if not (latest and run.kind in LEARNERS and (names := still_tested(rules or parsed(latest.text)))):
        return None
    return f"The rules still test {', '.join(names)}, which they are to ignore. `{run.reopen}` refits them."


def save(run: Run, text: str) -> None:
    """Save `text` as any editor would, and take it up at once."""
    with run.database.transaction():
        _take(run)
        write_text(run.folder / RULES, text)
    adopt(run)


def restore(run: Run, revision: int) -> None:
    """Make an earlier version the reward again, as a new revision. An edit with errors is moved aside."""
    old = run.versions.get(revision)
    if old is None:
        raise InputError(f"{run.folder} has no revision {revision}.")
    with run.database.transaction():
        _take(run)
        if refused := run.get("refused"):
            (run.folder / RULES).replace(run.folder / REFUSED)
            run.put("refused", None)
        notes = [f"Restored revision {revision}.", *[f"Your edit with errors is in {REFUSED}."] * bool(refused)]
        _add(run, old.text, {"notes": notes, "restored": revision})
    _show(run)


def foresee(run: Run, saved: Rules) -> Merged:
    """What saving these rules would make the reward. With no learner there is nothing to pin: they stand as written."""
    latest = run.versions.latest()
    if latest is None or run.kind not in LEARNERS:
        return Merged(saved.text, [])
    base = run.versions.get(saved.revision or 0) or latest
    return merge(parsed(base.text), saved, parsed(latest.text))


def _take(run: Run) -> None:
    """Store what a person has saved, or why it cannot be used."""
    latest, path = run.versions.latest(), run.folder / RULES
    _recover(run)
    text, refused = _read(path), run.get("refused")
    if latest is None or (refused and refused["text"] == text):
        return
    if text not in (None, latest.text, run.get("settled")):
        try:
            merged = _vetted(run, path, latest)
        except (SourceError, RewardError) as error:
            run.put("refused", {"text": text, "report": str(error)})
            return
        if _read(path) != text:  # saved again meanwhile: that is the edit to take, next time
            return
        if stamped(merged.text, latest.revision) != latest.text:
            _add(run, merged.text, {"notes": merged.notes})
    run.put("settled", text)
    if refused:
        run.put("refused", None)


def _vetted(run: Run, path: Path, latest: Version) -> Merged:
    """Raises unless the edit is sound, and gives a finite reward at every step on record."""
    text = read_source(path)
    if errors := [each for each in check(text, str(path), run.features.names) if each.severity == "error"]:
        raise SourceError(errors, text, str(path))
    saved = Rules.parse(text, str(path))
    saved.require(run.features.columns)
    merged = foresee(run, saved)
    Rules.parse(merged.text, str(path)).evaluate(run.episodes.recording().steps().columns)
    return merged if merged.text in (text, latest.text) else merged._replace(text=format_source(merged.text))


def _add(run: Run, text: str, record: dict[str, object]) -> None:
    revision, labels = len(run.versions) + 1, run.labels
    seen = run.status().step, len(labels.labelled()), len(run.episodes), labels.edition
    run.versions.add(Version(revision, stamped(text, revision), "person", *seen, record))


def _show(run: Run) -> None:
    """Write the latest version to the file, unless that holds an edit which is not stored."""
    path, swap = run.folder / RULES, run.folder / _SWAP
    with run.database.transaction():
        latest, settled = run.versions.latest(), run.get("settled")
        if latest is None:
            return
        if _read(path) in (None, settled) and _read(path) != latest.text:
            write_text(swap, latest.text)
            if _read(path) in (None, settled):
                _exchange(swap, path)
            _recover(run)
        if _read(path) == latest.text:
            run.put("settled", latest.text)


def _exchange(swap: Path, path: Path) -> None:
    """Trade two files' places at a stroke, so that even a save in the last instant is not lost.

    Only Linux can, on a local disk. Elsewhere `swap` replaces `path`.
    """
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if not rename or rename(_AT_FDCWD, bytes(swap), _AT_FDCWD, bytes(path), _RENAME_EXCHANGE):
        try:
            swap.replace(path)
        except OSError as error:
            raise RunError(f"{path} could not be written: {error.strerror}.") from error


def _recover(run: Run) -> None:
    """If an exchange took a person's save out of the file, put it back."""
    path, swap = run.folder / RULES, run.folder / _SWAP

    def ours(text: str | None) -> bool:
        stored = "SELECT 1 FROM versions WHERE text = ?"
        return text in (None, run.get("settled")) or bool(run.database.value(stored, text))

    if swap.exists():
        if not ours(_read(swap)) and ours(_read(path)):
            _exchange(swap, path)
        swap.unlink(missing_ok=True)


def _read(path: Path) -> str | None:
    """None if there is no such file. One that cannot be read has the reason as its text."""
    try:
        return read_source(path)
    except SourceError as error:
        return str(error.diagnostics) if path.exists() else None
