"""Checks a .pbrl file against pbrl's steps and environments, and the rules files that a script reads."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pbrl_dsl import SourceError, read_source
from pbrl_dsl.rules.reward import Rules, check_rules, listed
from pbrl_dsl.script.overrides import OverrideError
from pbrl_dsl.script.plan import Plan, Verb, Vocabulary
from pbrl_dsl.script.planner import is_script, plan_script
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.parser import ParsedFile, parse
from pbrl_tui.errors import InputError, PbrlError
from pbrl_tui.settings import STEPS, Environment, Evaluate, Settings, declared, source_of

FeatureSource = Callable[[Mapping[str, Any]], tuple[str, ...] | None]
"""From an environment's settings to its features, if they can be known."""
SETTINGS: dict[str, type[Settings]] = {**STEPS, "evaluate": Evaluate}
_SCORE = ("return", "return_sd", "length", "success")
_RULES = ("rules_return", "rules_return_sd")
_BESIDE_RANDOM = (*_SCORE, *(f"random_{name}" for name in _SCORE), "evaluation")
_TRAINED = (*_BESIDE_RANDOM, *_RULES, *(f"random_{name}" for name in _RULES), "gradient_steps", "steps", "seconds")
_LEARNT = ("labels", "rules", "seconds", "agreement", "step_error", "fidelity")
_TABLES = ("episodes", "labels")


def _verb(name: str, gives: tuple[str, ...], results: tuple[str, ...], **rest: Any) -> Verb:
    return Verb(declared(SETTINGS[name]), gives, tuple(dict.fromkeys(results)), **rest)


VERBS = {
    "collect": _verb("collect", ("episodes", "policy"), (*_TRAINED, "episodes"), positional=("policy",)),
    "teach": _verb("teach", ("rules", *_TABLES, "policy"), (*_TRAINED, *_LEARNT), offline="from"),
    "fit": _verb("fit", ("rules", *_TABLES), _LEARNT, positional=_TABLES, required=_TABLES, needs_env=False),
    "train": _verb("train", ("rules", "episodes", "policy"), (*_TRAINED, "rules"), positional=("reward",)),
    "coach": _verb("coach", ("policy",), (*_BESIDE_RANDOM, "steps", "seconds", "cues", "good", "bad")),
    "evaluate": _verb("evaluate", (), _SCORE, positional=("agent",), required=("agent",)),
}


@dataclass
class Findings:
    """`plan` is None for a rules file. Each report holds one file's errors and warnings."""

    text: str = ""
    plan: Plan | None = None
    reports: list[SourceError] = field(default_factory=list)

    @property
    def usable(self) -> bool:
        return not any(each.severity == "error" for report in self.reports for each in report.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(dict.fromkeys(map(str, self.reports)))


def examine(path: Path, overrides: Mapping[str, str] | None = None, *, load_code: bool = False) -> Findings:
    """Check a script or a rules file. Only with `load_code` is a module that the file names imported."""
    try:
        source = parse(read_source(path), str(path))
    except SourceError as refusal:
        return Findings(reports=[refusal])
    known: dict[str, tuple[str, ...] | None] = {}

    def features(environment: Mapping[str, Any]) -> tuple[str, ...] | None:
        if (key := repr(environment)) not in known:
            known[key] = None  # so that a failure is reported once
            known[key] = environment_features(environment, load_code=load_code)
        return known[key]

    return examine_source(source, features, overrides)


def examine_source(source: ParsedFile, features: FeatureSource, overrides: Mapping[str, str] | None = None) -> Findings:
    if not is_script(source, VERBS):
        return Findings(source.text, reports=_rules_report(source, _header_features(source, features)))
    try:
        plan = plan_script(source, Vocabulary(VERBS, declared(Environment), features), overrides)
    except OverrideError as error:
        raise InputError(str(error)) from None
    reports = [SourceError(plan.diagnostics, source.text, source.path)] if plan.diagnostics else []
    for file, known, to_fit in plan.rules_files:
        try:
            reports += _rules_report(parse(read_source(file), str(file)), None, known, to_fit)
        except SourceError as refusal:
            reports.append(refusal)
    return Findings(source.text, plan, reports)


def _rules_report(
    source: ParsedFile, names: tuple[str, ...] | None, needed_in: tuple[str, ...] | None = None, to_fit: bool = True
) -> list[SourceError]:
    """What is wrong with a rules file: by its own features, or `names`, and for a step that has `needed_in`."""
    found = check_rules(source, names or (None if listed(source.statements, "features") else needed_in))
    if not any(each.severity == "error" for each in found):
        rules = Rules(source)
        rules.require(
            [*needed_in, *(f"next.{name}" for name in needed_in)] if needed_in else rules.needs, to_fit=to_fit
        )
    return [SourceError(found, source.text, source.path)] if found else []


def environment_features(environment: Mapping[str, Any], *, load_code: bool = False) -> tuple[str, ...] | None:
    """If a user's own environment cannot be made, that is left for its step to report."""
    from pbrl_tui.envs.known import suite
    from pbrl_tui.envs.probe import describe

    is_users = source_of(environment["id"]) and not suite(environment["id"])
    if environment["id"] and (load_code or not is_users):
        with suppress(PbrlError) if is_users else nullcontext():
            features = describe(Environment(**environment)).features
            return (*features.names, *(alias for _, alias in features.aliases))
    return None


def _header_features(source: ParsedFile, features: FeatureSource) -> tuple[str, ...] | None:
    """The features of the environment that a rules file names, unless the file lists its own."""
    lines = source.statements
    ids = [each.id.text for each in lines if isinstance(each, s.Env) and not each.arguments]
    if ids and not listed(lines, "features"):
        with suppress(InputError):  # the program that uses these rules may register it
            return features({"id": ids[0], "names": listed(lines, "names"), "info": listed(lines, "info")})
    return None
