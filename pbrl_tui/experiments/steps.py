"""One step of a script, done once. NAME/ is its run, and NAME.json says which settings and inputs made it.

If those change, the old result moves to earlier/, and moves back when they change back. Nothing is ever deleted.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from pbrl_dsl import SourceError, read_source
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.syntax.tokens import tokenize
from pbrl_tui import api
from pbrl_tui.engine.results import Fitted, Result
from pbrl_tui.engine.runs import summarise
from pbrl_tui.engine.summary import Summary
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.experiments.check import SETTINGS
from pbrl_tui.settings import Environment, Settings, declared, resolve, values
from pbrl_tui.store.edits import LEARNERS
from pbrl_tui.store.export import rules_at
from pbrl_tui.store.files import write_text
from pbrl_tui.store.ledger import code_at, file_of
from pbrl_tui.store.run import Run, is_run

FORMAT = 1
EARLIER = "earlier"
_LEARNING = "seed learner max_rules features rules epsilon alpha regrow optimism"
_TRAINING = "seed steps gamma learning_rate width updates buffer evaluation tensorboard"
_ALWAYS_HASHED = {
    "teach": f"{_LEARNING} {_TRAINING} teacher labels from truth clip choice rater batch_episodes label_episodes "
    "refit_every idle",
    "coach": "seed algo teacher cues steps pace delay levels evaluation idle encoder_frames encoder_batches "
    "learning_rate decay window minibatch entropy",
    "train": f"{_TRAINING} reward",
    "fit": f"{_LEARNING} episodes labels",
    "collect": f"{_TRAINING} policy episodes truth",
    "evaluate": "seed agent episodes reward",
}
"""The settings of format 1. Any other counts only when off its default, so adding one outdates no stored result."""
Attend = Callable[[Run], Summary]
"""Sees a run through, or as far as the user lets it go."""


class Halted(RunError):
    """The user stopped a step, and so the script."""


@dataclass(frozen=True)
class ScriptStep:
    """Plain JSON values, with absolute paths, so that another process can do it."""

    folder: str
    verb: str
    arguments: dict[str, Any]
    environment: dict[str, Any] | None

    @property
    def name(self) -> str:
        return Path(self.folder).name

    @property
    def settings(self) -> Settings:
        return resolve(SETTINGS[self.verb], self.arguments)

    @property
    def where(self) -> Environment | None:
        return Environment(**self.environment) if self.environment else None

    @property
    def needs_person(self) -> bool:
        return self.settings.needs_person

    @property
    def inputs(self) -> set[Path]:
        """The files and runs that it reads."""
        found: set[Path] = set()
        self.with_paths(lambda path, sort: None if sort == "code" else found.add(path))
        return found

    def with_paths(self, change: Callable[[Path, str], object]) -> dict[str, Any]:
        """Its arguments, with each path replaced by what `change` makes of it and of the sort that it holds."""
        changed = dict(self.arguments)
        for name, setting in declared(SETTINGS[self.verb]).items():
            if setting.names_code(changed.get(name)):
                changed[name] = change(Path(changed[name]), "code")
            elif (sort := setting.source) and (value := changed.get(name)) and value not in setting.choices:
                several = isinstance(value, list)
                changed[name] = [change(Path(each), sort) for each in value] if several else change(Path(value), sort)
        return changed

    @property
    def record(self) -> Path:
        return Path(f"{self.folder}.json")

    def fingerprint(self) -> str:
        """Changes with the settings, and with what the inputs hold, but not with where anything is."""
        environment: dict[str, Any] = {**(self.environment or {}), "folder": None}
        environment["id"] = Path(environment.get("id", "")).name
        always, known = _ALWAYS_HASHED[self.verb].split(), declared(SETTINGS[self.verb])
        given = values(self.settings) | self.with_paths(_contents)
        hashed = {name: value for name, value in given.items() if name in always or value != known[name].default}
        described = [self.verb, hashed, environment]
        return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]

    def result(self) -> Mapping[str, Any] | None:
        """Its summary, if it has been done as it now stands."""
        record = _read(self.record)
        if record.get("fingerprint") != self.fingerprint():
            return None
        if self.verb == "evaluate":
            return dict(record["summary"])
        summary = summarise(run := Run(self.folder)) if is_run(Path(self.folder)) else None
        if not (summary and summary["state"] == "finished"):
            return None
        if run.kind not in LEARNERS or "rules" not in summary:
            return summary
        if record.get("revision") != len(run.versions):  # held-out agreement takes several fits, so it is kept
            result = Result(run)
            quality = {"agreement": result.agreement, "step_error": result.step_error}
            record |= {"revision": len(run.versions), "quality": quality}
            write_text(self.record, json.dumps(record))
        return {**summary, **record["quality"]}

    def begin(self, out: Path | None, attend: api.Attend) -> Result | Fitted:
        return api.STEPS[self.verb](env=self.where, out=out, attend=attend, **self.arguments)

    def perform(self, attend: Attend) -> Mapping[str, Any]:
        record = {"format": FORMAT, "fingerprint": (fingerprint := self.fingerprint())}

        def see_through(run: Run) -> None:
            write_text(self.record, json.dumps(record))
            try:
                attend(run)
            except RunError:
                if run.status().state != "stopped":
                    raise
            if run.status().state != "finished":
                raise Halted(f"{self.name} has not finished. Run the script again to go on with it.")

        if self._bring_back(fingerprint):
            if self.result() is None:
                see_through(Run(self.folder))
        elif self.verb == "evaluate":
            assert self.where
            write_text(self.record, json.dumps(record | {"summary": api.evaluate(self.where, **self.arguments)}))
        else:
            self.begin(Path(self.folder), see_through)
        if (summary := self.result()) is None:
            raise RunError(f"The inputs of {self.name} changed while it ran. Run the script again.")
        return summary

    def set_aside(self) -> None:
        """Move whatever stands in this step's place to earlier/."""
        folder = Path(self.folder)
        folder.parent.mkdir(parents=True, exist_ok=True)
        if is_run(folder) and Run(folder).live:
            raise InputError(f"{folder} is running with other settings. End it with `pbrl stop {Run(folder).word}`.")
        if folder.exists() or self.record.exists():
            places = (folder.parent / EARLIER / f"{self.name}-{number}" for number in count(1))
            _move(folder, next(each for each in places if not (each.exists() or Path(f"{each}.json").exists())))

    def _bring_back(self, fingerprint: str) -> bool:
        """Put the result with this fingerprint in its place, or else clear the place and return False."""

        def matches(record: Path) -> bool:
            whole = self.verb == "evaluate" or is_run(record.with_suffix(""))
            return whole and _read(record).get("fingerprint") == fingerprint

        if matches(self.record):
            return True
        self.set_aside()
        for record in filter(matches, (self.record.parent / EARLIER).glob(f"{self.name}-*.json")):
            _move(record.with_suffix(""), Path(self.folder))
            return True
        return False


def missing(steps: Iterable[ScriptStep]) -> list[ScriptStep]:
    """The steps that are not done, and those that read them."""
    found: list[ScriptStep] = []
    for step in steps:
        if {Path(each.folder) for each in found} & step.inputs or step.result() is None:
            found.append(step)
    return found


def _read(record: Path) -> dict[str, Any]:
    try:
        stored = dict(json.loads(record.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
    return stored if stored.get("format") == FORMAT else {}


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    for suffix in ("", ".json"):
        if Path(f"{source}{suffix}").exists():
            Path(f"{source}{suffix}").rename(f"{target}{suffix}")


def _contents(path: Path, sort: str) -> object:
    """What stands for the rules, data, policy or code at `path`. Comments and layout are no part of rules."""
    if sort == "code":
        source = file_of(code_at(str(path)))
        return path.name, source and _contents(source, "file")
    if sort == "rules":
        try:
            text = rules_at(path).text if is_run(path) else read_source(path)
        except (InputError, SourceError):  # the step itself will report it
            return None
        return [token.text for line in source_lines(text) for token in tokenize(line) if token.type != "COMMENT"]
    if is_run(path):
        run = Run(path)
        growth = {"episodes": len(run.episodes), "labels": run.labels.edition, "policy": run.status().step}
        return run.meta.created, growth[sort]
    digests = []
    for file in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
        with file.open("rb") as opened:
            digests.append(hashlib.file_digest(opened, "sha256").hexdigest())
    return digests
