"""Carries out a checked script, in a folder of its own. A second time, it does only what is missing."""

import fcntl
import hashlib
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pbrl_dsl import SourceError
from pbrl_dsl.script import plan as p
from pbrl_dsl.script.values import Mistake, Scope
from pbrl_tui.engine.create import new_folder
from pbrl_tui.engine.results import Fitted, Result
from pbrl_tui.engine.runs import execute
from pbrl_tui.errors import InputError, PbrlError
from pbrl_tui.experiments.cell import in_new_process, in_this_process
from pbrl_tui.experiments.cluster import Cluster
from pbrl_tui.experiments.exports import export
from pbrl_tui.experiments.results import CellResult, Expectation, Results, describe, qualifier
from pbrl_tui.experiments.steps import Attend, ScriptStep, missing
from pbrl_tui.explain.outcome import Caveat
from pbrl_tui.store.export import Edited
from pbrl_tui.store.files import write_text
from pbrl_tui.store.minari import find_minari

Where = dict[str, str]
_LOCK = "script.lock"
_BY_RULES, _BY_TRUTH = ("rules_return", "random_rules_return"), ("return", "random_return")
"""What was taught comes first. A step that a person teaches shows only that, unless the script reads more."""


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    """Cells to do at once: by default, as many as there are cores here, or threads in the cluster."""
    cluster: str | None = None
    force: bool = False
    """Whether `export` may overwrite a file that a person has edited."""
    attend: Attend = execute
    say: Callable[[str], None] = lambda _: None


class Experiment:
    def __init__(self, plan: p.Plan, text: str, folder: Path, options: Options) -> None:
        self.plan, self.folder, self.options = plan, folder.resolve(), options
        self.results = Results(text)
        self._homes: dict[str, Path] = {}  # the folders of the steps in scope
        self._inline: dict[Path, str] = {}
        self._fresh: set[Path] = set()  # the steps that had work to do this time
        self._cluster: Cluster | None = None

    def steps(self) -> Iterator[ScriptStep]:
        for action in self.plan.actions:
            if isinstance(action, p.Sweep):
                for cell in action.cells:
                    yield from self._steps(cell.actions, self.folder / _cell_name(cell))
            else:
                yield from self._steps([action], self.folder)

    def single_run(self, out: Path | None, attend: Attend) -> Result | Fitted:
        """The run of a script that is one step, made as that step's command would make it."""
        with tempfile.TemporaryDirectory() as scratch:
            self.folder = Path(scratch)
            (step,) = self._prepare()
            return step.begin(out or (new_folder(step.where) if step.verb == "fit" else None), attend)

    def run(self) -> Results:
        """A step that fails outside a sweep raises. Failed cells and expectations are in the results."""
        with ExitStack() as stack:
            if self.options.cluster:
                self._cluster = stack.enter_context(closing(Cluster(self.options.cluster)))
            self._claim(stack)
            self._prepare()
            stack.callback(self.results.save, self.folder)
            for action in self.plan.actions:
                if isinstance(action, p.Sweep):
                    self._sweep(action)
                    continue
                for step in self._steps([action], self.folder):
                    if fresh := missing([step]):
                        self._fresh.add(Path(step.folder))
                    self.options.say(f"{step.name}: {step.verb if fresh else 'already done'}")
                    self.results.steps[step.name] = summary = step.perform(self.options.attend)
                    self._note(step, summary, {}, self.results.measures)
                self._follow_up(action, {}, self.results.measures)
        return self.results

    def _claim(self, stack: ExitStack) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if any(self.folder.iterdir()) and not (self.folder / _LOCK).exists():
                raise InputError(f"{self.folder} holds something other than a script's results. Choose another --out.")
            fcntl.flock(stack.enter_context((self.folder / _LOCK).open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"A script is already running in {self.folder}. Wait, or choose another --out.") from None
        except OSError as error:
            raise InputError(f"{self.folder} could not be made: {error.strerror}. Choose another --out.") from error

    def _prepare(self) -> list[ScriptStep]:
        """Put the rules that stand in the script into files, where steps can read them."""
        self._inline.clear()
        steps = list(self.steps())
        for path, text in self._inline.items():
            path.parent.mkdir(exist_ok=True)
            write_text(path, text)
        return steps

    def _steps(self, actions: list[p.Action], folder: Path) -> list[ScriptStep]:
        steps = []
        for action in actions:
            if isinstance(action, p.Perform):
                arguments = {name: self._plain(value) for name, value in action.arguments.items()}
                self._homes[action.name] = folder / action.name
                steps.append(ScriptStep(str(folder / action.name), action.verb, arguments, action.environment))
        return steps

    def _plain(self, value: object) -> object:
        if isinstance(value, list):
            return [self._plain(each) for each in value]
        return str(self._path(value)) if isinstance(value, p.Stored) else value

    def _path(self, stored: p.Stored) -> Path:
        if isinstance(stored, p.Inline):
            path = self.folder / ".rules" / f"{stored.name}-{_digest(stored.text)}.pbrl"
            self._inline[path] = stored.text
            return path
        return stored.path if isinstance(stored, p.File) else self._homes.get(stored.name, self.folder)

    def _sweep(self, sweep: p.Sweep) -> None:
        steps = [self._steps(cell.actions, self.folder / _cell_name(cell)) for cell in sweep.cells]
        work = {index: left for index, each in enumerate(steps) if (left := missing(each))}
        self._fresh.update(Path(step.folder) for left in work.values() for step in left)
        self.options.say(f"sweep: {len(work)} of {len(steps)} cells to do")
        if work and self._cluster and not self._cluster.slots:
            self.options.say("Waiting for the cluster's first worker. Give --jobs to use more as they join.")
        errors = dict.fromkeys(work, "It has not finished.")
        try:
            for done, (index, error) in enumerate(self._spread(work), 1):
                errors[index] = error
                outcome = f"failed: {error}" if error else "done"
                self.options.say(f"[{done}/{len(work)}] {describe(sweep.cells[index].where)}: {outcome}")
        finally:
            for index, cell in enumerate(sweep.cells):
                self._gather(cell, errors.get(index, ""))

    def _spread(self, work: dict[int, list[ScriptStep]]) -> Iterator[tuple[int, str]]:
        """Do each cell, and yield it with its error, if any, as it ends. A person's cells come one by one."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        jobs = self.options.jobs or (self._cluster.slots if self._cluster else cores) or 1
        if any(step.needs_person for steps in work.values() for step in steps) or (jobs == 1 and not self._cluster):
            yield from ((index, in_this_process(steps, self.options.attend)) for index, steps in work.items())
            return
        pool = ThreadPoolExecutor(jobs)
        try:
            do = self._cluster.do if self._cluster else in_new_process
            futures = {pool.submit(do, steps): index for index, steps in work.items()}
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _gather(self, cell: p.Cell, error: str) -> None:
        result = CellResult(cell.where, _cell_name(cell), error)
        self.results.cells.append(result)
        known = dict(self.results.measures)
        for action in cell.actions:
            for step in self._steps([action], self.folder / result.folder):
                if (summary := step.result()) is None:
                    result.error = error or f"{step.name}: its inputs changed while it ran."
                else:
                    self._note(step, summary, cell.where, known)
            if result.error and isinstance(action, p.Perform) and summary is None:
                break
            self._follow_up(action, cell.where, known)
        result.measures = {name: value for name, value in known.items() if name not in self.results.measures}

    def _note(self, step: ScriptStep, summary: Mapping[str, Any], where: Where, measures: dict[str, float]) -> None:
        for name, value in summary.items():
            if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
                measures[f"{step.name}.{name}"] = value
        scores = _BY_RULES * ("rules" in summary) + _BY_TRUTH * (not step.needs_person)
        for name in [each for each in scores if summary.get(each) is not None] or {"rules"} & summary.keys():
            self._feature(f"{step.name}.{name}")
        for name in ("agreement", "fidelity", *["step_error"] * (not step.needs_person)) if where else ():
            if summary.get(name) is not None:
                self._feature(f"{step.name}.{name}")
        for each in summary.get("warnings", ()):
            warning = f"{step.name}{qualifier(where)}: {Caveat(**each).sentence()}"
            self.results.warnings.append(warning)
            self.options.say(f"warning: {warning}")

    def _feature(self, measure: str) -> None:
        if measure not in self.results.headline:
            self.results.headline.append(measure)

    def _follow_up(self, action: p.Action, where: Where, measures: dict[str, float]) -> None:
        """Do what takes no time and belongs on this machine: an export, a report, an expectation."""
        if isinstance(action, p.Measure):
            self._measure(action, where, measures)
        elif isinstance(action, p.Export):
            source = self._path(action.source)
            if action.part == "minari" and source not in self._fresh and find_minari(action.path):
                return  # an earlier run of the script made it, and a data set is never replaced
            try:
                export(action, source, self.results, force=self.options.force)
            except Edited as refusal:
                self.options.say(f"{action.path} has been edited, and is kept as it is.")
                if source in self._fresh:
                    self.results.problems.append(str(refusal))
            except (PbrlError, SourceError) as error:
                if not where:
                    raise
                self.results.problems.append(str(error))

    def _measure(self, action: p.Measure, where: Where, measures: dict[str, float]) -> None:
        read = [name for name in dict.fromkeys(each.text for each in action.expression.names()) if name in measures]
        detail = ", ".join(f"{name} = {measures[name]:.6g}" for name in read)
        try:
            value = Scope({**action.variables, **measures}).value(action.expression)
        except Mistake as error:
            value, detail = None, error.diagnostics[0].message.replace("is not defined", "was not reported")
        for name in [action.name] if action.name else read:
            self._feature(name)
        if action.name is None:
            line = action.expression.span.line
            self.results.expectations.append(Expectation(str(action.expression), line, where, bool(value), detail))
        elif value is None:
            self.results.problems.append(f"{action.name} has no value{qualifier(where)}: {detail}.")
        else:
            measures[action.name] = value


def _cell_name(cell: p.Cell) -> str:
    name = ",".join(f"{axis}={value}" for axis, value in cell.where.items())
    safe = re.sub(r"[^A-Za-z0-9_=,.+-]", "_", name)[:120]
    return name if safe == name else f"{safe}-{_digest(name)}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
