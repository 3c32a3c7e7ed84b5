"""The edit path: from text in a run's reward.pbrl, through `validate`, to a stored version, and back to the file.

`adopt`, `publish`, `save`, `restore` and `keep_draft` write, and are for the engine and the workbench. The rest only
read, and take the file as it is written. A save is first stored as a version, and only then is the file rewritten: the
run remembers the last text that it stored, and replaces no other. Each half is a transaction, and so a lock too.
"""

from dataclasses import asdict, replace
from functools import lru_cache
from itertools import count
from pathlib import Path

from pbrl_dsl import Diagnostic, RewardError, Rules, SourceError, read_source
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.rules.reward import check_rules
from pbrl_dsl.syntax.parser import parse
from pbrl_tui.data.steps import Steps
from pbrl_tui.errors import InputError
from pbrl_tui.reward.editing.constraints import Constraints, not_finite, reads
from pbrl_tui.reward.editing.merge import Edit, merge
from pbrl_tui.reward.text import stamped
from pbrl_tui.store.exchange import exchange
from pbrl_tui.store.files import replacing, write_text
from pbrl_tui.store.run import RULES, Run
from pbrl_tui.store.versions import Version

LEARNERS = ("teach", "fit")
"""The kinds of run whose rules are learnt."""
_SWAP = f".{RULES}.swap"


def validate(run: Run, text: str, latest: Version, steps: Steps) -> Edit:
    """Raises `SourceError` unless `text` is sound, and its rewards and features are finite at all these `steps`."""
    path = str(run.folder / RULES)
    source = parse(text, path)
    found = check_rules(source, run.features.names)
    if errors := [each for each in found if each.severity == "error"]:
        raise SourceError(errors, text, path)
    saved = Rules(source)
    saved.require(run.features.columns, to_fit=run.kind in LEARNERS)
    _require_finite(saved, steps, features=run.kind in LEARNERS)
    if run.kind not in LEARNERS:  # with no learner there is nothing to pin
        return Edit(saved, Constraints.of(saved), [], found)
    base = run.versions.get(saved.revision or 0) or latest
    if text == base.text:
        return Edit(latest.rules, latest.constraints, [], found)
    edit = merge(base.rules, saved, latest.rules, latest.constraints)
    _require_finite(edit.rules, steps, features=True)
    return edit._replace(warnings=found)


def current(run: Run) -> Version | None:
    """The run's reward: reward.pbrl as written if it holds a sound edit that is not yet stored, or else the latest."""
    text, edit = _pending(run)
    if not isinstance(edit, Edit):
        return run.versions.latest()
    version = _by_person(run, text, edit.constraints, edit.notes)
    return replace(version, text=edit.rules.text) if version.rules.has_unknowns else version


def problem(run: Run) -> str | None:
    """Why reward.pbrl is not the reward that trains, if it is not: the report of its errors."""
    _, edit = _pending(run)
    return edit if isinstance(edit, str) else None


def needs_refit(run: Run) -> bool:
    """Whether the rules are behind the labels or an edit. A restored version stands until the labels change."""
    version = current(run)
    return not version or version.edition != run.labels.edition or (version.author == "person" and not version.restored)


def constraints_of(run: Run) -> Constraints:
    """Those that the run's next fit will keep."""
    return version.constraints if (version := current(run)) else Constraints()


def unheeded(run: Run) -> str | None:
    """A warning, if an `ignore` has been saved but the learnt rules, not yet refitted, still test that feature."""
    _, edit = _pending(run)
    if not (run.kind in LEARNERS and (merged := edit if isinstance(edit, Edit) else run.versions.latest())):
        return None
    rules, staying = merged.rules, merged.constraints.without_learnt().features
    learnt = [] if merged.constraints.form else [rule for rule in rules.rules if not rule.pinned]
    terms = [term.factor for rule in learnt for term in rule.terms if not term.pinned]
    tested = set(reads(*(rule.condition for rule in learnt), *terms))
    for name, formula in reversed(rules.derived.items()):  # the next fit defines the learner's features again
        tested.update(reads(formula) if name in tested and name not in staying else ())
    names = ", ".join(name for name in rules.ignored if name in tested)
    return f"The rules still test {names}, which they are to ignore. `{run.reopen}` refits them." if names else None


def adopt(run: Run) -> None:
    """If a person has made a sound edit of reward.pbrl, store it as a new version. Cheap if nobody has."""
    latest = run.versions.latest()
    in_step = latest is None or _read(run.folder / RULES) == latest.text == run.meta.settled or problem(run)
    if not in_step or (run.folder / _SWAP).exists():
        _store_edit(run)
        _write_file(run)


def publish(run: Run, version: Version) -> bool:
    """Make `version` the run's reward. False, with nothing stored, if its revision is taken: fit again."""
    with run.database.transaction():
        _store_edit(run)
        if free := version.revision == len(run.versions) + 1:
            _add(run, version)
    _write_file(run)
    return free


def save(run: Run, text: str, loaded: str = "") -> Path | None:
    """Save `text` from an editor that had `loaded` the file, and store it at once.

    If the file holds other text with errors, that is first copied to the path that is returned.
    """
    _store_edit(run)
    with run.database.transaction():  # apart, so that no failure here can undo the storing of what it replaces
        aside = _copy_unstored(run, loaded)
        write_text(run.folder / RULES, text)
    adopt(run)
    return aside


def restore(run: Run, revision: int) -> Path | None:
    """Make an earlier version the reward again, as a new revision. An edit with errors moves to the returned path."""
    old = run.versions.get(revision)
    if old is None:
        raise InputError(f"{run.folder} has no revision {revision}.")
    with run.database.transaction():
        _store_edit(run)
        notes = [f"Restored revision {revision}."]
        if aside := _copy_unstored(run):
            notes.append(f"Your edit with errors is in {aside.name}.")
            run.meta.settled = _read(run.folder / RULES)
        _add(run, _by_person(run, old.text, old.constraints, notes, restored=revision))
    _write_file(run)
    return aside


def keep_draft(run: Run, text: str | None, loaded: str | None) -> None:
    """Keep an editor's unsaved text, or None, in place of the draft that it `loaded`. Another's goes to a file."""
    if (stored := run.meta.draft) == text or (text is None and stored != loaded):
        return
    if stored not in (None, loaded):
        _set_aside(run, "draft", stored.encode())
    run.meta.draft = text


def _set_aside(run: Run, why: str, content: bytes) -> Path:
    """Keep a person's text in a new file, reward.WHY.pbrl or else reward.WHY-N.pbrl."""
    paths = (run.folder / f"reward.{why}{f'-{n}' * (n > 1)}.pbrl" for n in count(1))
    path = next(each for each in paths if not each.exists())
    with replacing(path) as file:
        file.write(content)
    return path


def _require_finite(rules: Rules, steps: Steps, *, features: bool) -> None:
    """With `features`, that holds also of each derived feature that the learner may use."""
    try:
        rules.match(steps.columns)
    except RewardError as error:
        rule = rules.rules[error.rule]
        message = error.message.removeprefix(f"{rules.path}:{rule.line}: ")
        raise SourceError([Diagnostic("not-finite", rule.value.span, message)], rules.text, rules.path) from error
    for name, values in rules.derive(steps.columns).items() if features else ():
        if name not in rules.ignored and (where := not_finite(name, values, steps)):
            raise SourceError([Diagnostic("not-finite", rules.derived[name].span, *where)], rules.text, rules.path)


def _pending(run: Run) -> tuple[str, Edit | str | None]:
    """The file's text if the run has not stored it, with what it would make the reward or the report of its errors."""
    with run.database.snapshot():  # which also keeps the file from being rewritten meanwhile
        latest, settled, text = run.versions.latest(), run.meta.settled, _read(run.folder / RULES)
    if latest is None or text is None or text in (latest.text, settled):
        return "", None
    return text, _verdict(run, text, latest.revision)


@lru_cache(4)  # screens and the engine ask several times a second
def _verdict(run: Run, text: str, revision: int) -> Edit | str:
    latest = run.versions.get(revision)
    assert latest
    try:
        return text if isinstance(text, _Unreadable) else validate(run, text, latest, run.episodes.recording().steps())
    except SourceError as error:
        return str(error)


def _store_edit(run: Run) -> None:
    with run.database.transaction():
        _recover(run)
        text, edit = _pending(run)
        if isinstance(edit, Edit) and (latest := run.versions.latest()):
            if (
                stamped(edit.rules.text, latest.revision) != latest.text
                or edit.constraints.form != latest.constraints.form
            ):
                _add(run, _by_person(run, edit.rules.text, edit.constraints, edit.notes))
            run.meta.settled = text


def _add(run: Run, version: Version) -> None:
    run.versions.add(replace(version, text=stamped(version.text, version.revision)))


def _by_person(run: Run, text: str, constraints: Constraints, notes: list[str], **record: object) -> Version:
    seen = run.status().step, len(run.labels.labelled()), len(run.episodes), run.labels.edition
    record |= {"notes": notes, "constraints": asdict(constraints)}
    return Version(len(run.versions) + 1, text, "person", *seen, record)


def _copy_unstored(run: Run, loaded: str = "") -> Path | None:
    text, edit = _pending(run)
    if edit is None or source_lines(text) == source_lines(loaded):
        return None
    return _set_aside(run, "refused", (run.folder / RULES).read_bytes())


def _write_file(run: Run) -> None:
    """Write the latest version to the file, unless that holds an edit which is not stored."""
    path, swap = run.folder / RULES, run.folder / _SWAP
    with run.database.transaction():
        latest, settled = run.versions.latest(), run.meta.settled
        if latest is None:
            return
        if _read(path) in (None, settled) and _read(path) != latest.text:
            write_text(swap, latest.text)
            if _read(path) in (None, settled):
                exchange(swap, path)
            _recover(run)
        if _read(path) == latest.text:
            run.meta.settled = latest.text


def _recover(run: Run) -> None:
    """If an exchange took a person's save out of the file, put it back."""
    path, swap = run.folder / RULES, run.folder / _SWAP

    def stored(text: str | None) -> bool:
        query = "SELECT 1 FROM versions WHERE text = ?"
        return text in (None, run.meta.settled) or bool(run.database.value(query, text))

    if swap.exists():
        if not stored(_read(swap)) and stored(_read(path)):
            exchange(swap, path)
        swap.unlink(missing_ok=True)


class _Unreadable(str):
    """The report on a file that cannot be read, in place of its text."""


def _read(path: Path) -> str | None:
    """None if there is no such file."""
    try:
        return read_source(path)
    except SourceError as error:
        return _Unreadable(error) if path.exists() else None
