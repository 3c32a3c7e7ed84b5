"""From a script to its plan. Every cell of a sweep is worked out here, so that mistakes show before any compute."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from pbrl_dsl.diagnostics import MAX_DIAGNOSTICS, Diagnostic, Span, did_you_mean, in_order
from pbrl_dsl.rules.checker import unknown_feature
from pbrl_dsl.rules.reward import Rules, declared_features, not_a_reward
from pbrl_dsl.script import plan as p
from pbrl_dsl.script.arguments import ScriptScope
from pbrl_dsl.script.context import Context
from pbrl_dsl.script.overrides import Overrides
from pbrl_dsl.script.values import INVALID, LITERALS, MAX_LIST, Mistake, Word, holds_stored, keywords, mistake, spell
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.parser import ParsedFile
from pbrl_dsl.syntax.tokens import is_name
from pbrl_dsl.syntax.versions import check_version

RESULTS = "results"


def is_script(source: ParsedFile, verbs: Collection[str]) -> bool:
    """Whether a file is meant as a script, rather than as rules."""
    for each in source.statements:
        called = each.call.function.text if isinstance(each, s.StepCall) and isinstance(each.call, s.Call) else ""
        words = each.words if isinstance(each, s.Broken) else (called,)
        if isinstance(each, s.Sweep | s.Write | s.Expect) or any(word in verbs for word in words[:3]):
            return True
    kinds = set(map(type, source.statements))
    return bool(kinds & {s.Let, s.StepCall}) and s.Reward not in kinds


def plan_script(source: ParsedFile, vocabulary: p.Vocabulary, overrides: Mapping[str, str] | None = None) -> p.Plan:
    """Check a script and work out its actions. Raises `ValueError` for an override that the script has no use for."""
    planner = _Planner(source, vocabulary, Overrides(overrides or {}))
    plan = planner.plan
    plan.actions = planner.block(source.statements)
    plan.diagnostics = in_order(planner.found)
    if not any(each.severity == "error" for each in plan.diagnostics):
        planner.overrides.finish()
    return plan


class _Planner:
    def __init__(self, source: ParsedFile, vocabulary: p.Vocabulary, overrides: Overrides) -> None:
        self.vocabulary, self.overrides = vocabulary, overrides
        self.found = {*source.diagnostics, *check_version(source.statements)}
        self.scope = ScriptScope({}, vocabulary, Path(source.path).parent)
        self.context = Context()
        self.in_sweep = False
        self.has_syntax_error = bool(source.diagnostics)  # a line that did not parse may have named the environment
        self.pending: set[str] = set()  # the numbers that steps will report
        self.step_lines: dict[str, Span] = {}
        self.exported: set[Path] = set()
        doing = [each for each in source.statements if isinstance(each, s.StepCall | s.Sweep | s.Write | s.Expect)]
        self.plan = p.Plan(shorthand=len(doing) == 1 and isinstance(doing[0], s.StepCall) and doing[0].name is None)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except Mistake as error:
            self.found.update(error.diagnostics)

    def block(self, statements: list[s.Statement]) -> list[p.Action]:
        actions = []
        for statement in statements:
            if len(self.found) >= MAX_DIAGNOSTICS:
                break
            with self.reporting():
                if action := self.statement(statement):
                    actions.append(action)
        self.found.update(self.context.check(None, self.features()))
        return actions

    def statement(self, statement: s.Statement) -> p.Action | None:
        match statement:
            case s.Heading(keyword=keyword, value=value) if keyword in self.vocabulary.environment:
                self.context.environment[keyword] = self.scope.argument(value, self.vocabulary.environment[keyword])
            case s.Listing(keyword="names" | "info" as keyword, words=words):
                texts = [word.text if isinstance(word, s.Name) else self.scope.text(word) for word in words]
                self.context.environment[keyword] = tuple(texts)
            case s.Listing() | s.Feature():
                self.context.definitions.append(self.fill(statement))
            case s.Env():
                self.env(statement)
            case s.Reward():
                self.reward(statement)
            case s.When() if not self.has_syntax_error:
                raise mistake("misplaced", statement, "this rule is outside any block", "Put it in reward NAME { }.")
            case s.Let(name=name, value=value):
                return self.let(name, value)
            case s.StepCall():
                return self.step(statement)
            case s.Sweep():
                return self.sweep(statement)
            case s.Write():
                return self.write(statement)
            case s.Expect(condition=condition):
                return self.measure(None, condition)
            case s.Broken(words=words):
                if words[0] == "feature":
                    self.context.definitions.append(statement)
                elif "=" in words[1:3]:
                    self.scope.variables[words[words.index("=", 1) - 1]] = INVALID
                elif words[0] in ("sweep", "for", "reward"):
                    self.scope.variables.update(dict.fromkeys(filter(is_name, words[1:]), INVALID))
        return None

    def declare(self, name: s.Name) -> None:
        """Take a new name. Until it is given a value, lines that read it are passed over."""
        if not is_name(name.text) or "." in name.text or name.text in (*LITERALS, RESULTS, "earlier"):
            raise mistake("reserved", name, f"{name} cannot name a value", "Choose another name.")
        if name.text in self.pending or self.scope.variables.get(name.text, INVALID) is not INVALID:
            raise mistake("duplicate", name, f"{name} is already defined", "Choose another name.")
        self.scope.variables[name.text] = INVALID

    @contextmanager
    def defining(self, name: s.Name) -> Iterator[None]:
        """Declare `name` after working out its value, which may read it as a word, whether or not that succeeds."""
        try:
            yield
        finally:
            with self.reporting():
                self.declare(name)

    def features(self) -> tuple[str, ...] | None:
        known = None
        if self.context.env_span:
            try:
                known = self.vocabulary.features(self.context.environment)
            except ValueError as error:
                cause, _, fix = str(error).partition(". ")
                self.found.add(Diagnostic("bad-env", self.context.env_span, cause.removesuffix("."), fix))
        return declared_features(self.context.definitions) or (None if known is None else tuple(known))

    def env(self, statement: s.Env) -> None:
        self.context.environment["id"], self.context.env_span = "", statement.id.span
        arguments = {name: self.scope.value(node) for name, node in keywords(statement.arguments).items()}
        for name, value in self.scope.definite(arguments).items():
            if holds_stored(value):
                raise mistake("type", statement, f"{name} cannot be a step or a loaded file", "Give its path as text.")
        folder = self.scope.path(self.scope.text(statement.folder) if statement.folder else ".")
        self.context.environment.update(id=self.scope.text(statement.id), args=arguments, folder=str(folder))

    def fill(self, statement: s.Statement) -> s.Statement:
        """A feature or rule, with the values of the script's variables."""
        if not isinstance(statement, s.Feature | s.When):
            return statement
        features = [*(self.features() or ()), *self.context.derived]
        for name in statement.names() if isinstance(statement, s.When) else statement.value.names():
            if self.scope.variables.get(name.text) is INVALID:
                words = (statement.name.text, "=") if isinstance(statement, s.Feature) else ("",)
                return s.Broken(statement.span, words)
            if name.text in features and isinstance(self.scope.variables.get(name.text), int | float):
                message = f"{name} is both a feature and a variable"
                self.found.add(Diagnostic("duplicate", name.span, message, "Rename the variable."))
        if isinstance(statement, s.When) and statement.condition:
            statement = replace(statement, condition=self.scope.substitute(statement.condition))
        return replace(statement, value=self.scope.substitute(statement.value))

    def reward(self, block: s.Reward) -> None:
        block = replace(block, body=[self.fill(rule) for rule in block.body])
        found = self.context.check(block, self.features())
        self.found.update(found)
        if block.name:
            self.declare(block.name)
            broken = any(isinstance(each, s.Broken) for each in (*block.body, *self.context.definitions))
            if not broken and not any(each.severity == "error" for each in found):
                self.scope.variables[block.name.text] = self.context.inline(block)
        elif not self.has_syntax_error:
            raise mistake("syntax", block, "a script's reward needs a name", "Then steps can take it: reward = NAME.")

    def let(self, name: s.Name, node: s.Expression) -> p.Action | None:
        if any(each.text in self.pending for each in node.names()):
            with self.defining(name):
                action = self.measure(name.text, node)
            self.pending.add(name.text)  # only `let` and `expect` can read it
            self.scope.variables.pop(name.text, None)
            return action
        with self.defining(name):
            value = self.overrides.apply(name.text, self.scope.value(node), self.scope)
        self.scope.variables[name.text] = value
        return None

    def measure(self, name: str | None, node: s.Expression) -> p.Action:
        known = self.scope.variables
        for read in node.names():
            step, dot, result = read.text.partition(".")
            if known.get(step) is INVALID:
                raise Mistake
            if dot and read.text not in self.pending and isinstance(outcome := known.get(step), p.Outcome):
                results = self.vocabulary.verbs[outcome.verb].results
                hint = did_you_mean(result, results) or f"It reports {', '.join(results)}."
                raise mistake("unknown-name", read, f"{outcome.verb} does not report {result}", hint)
        trial = replace(self.scope, variables=known | dict.fromkeys(self.pending, math.nan))
        (trial.truth if name is None else trial.number)(node)
        self.scope.read |= trial.read
        return p.Measure(name, node, {each: known[each] for each in trial.read - self.pending})

    def step(self, statement: s.StepCall) -> p.Action | None:
        call, name = statement.call, statement.name
        called = call.function.text if isinstance(call, s.Call) else ""
        if name and called == "load":
            return self.let(name, call)
        if not isinstance(call, s.Call) or called not in self.vocabulary.verbs:
            if name:
                self.declare(name)
            near = did_you_mean(called, [*self.vocabulary.verbs, "load"] if name else self.vocabulary.verbs)
            hint = near or f"The steps are {', '.join(self.vocabulary.verbs)}. For a plain value, start with let."
            culprit = call.function if isinstance(call, s.Call) else call
            raise mistake("unknown-step", culprit, "this is not a step", hint)
        name = name or call.function
        with self.defining(name):
            arguments = self.arguments(name.text, call)
        if self.step_lines.setdefault(name.text, name.span) != name.span:
            raise mistake("duplicate", name, f"{name} is already defined", "Choose another name.")
        verb = self.vocabulary.verbs[called]
        offline = arguments.get(verb.offline) is not None
        gives = tuple(each for each in verb.gives if not (offline and each == "policy"))
        self.scope.variables[name.text] = p.Outcome(name.text, gives, called)
        self.pending.update(f"{name}.{result}" for result in verb.results)
        environment = dict(self.context.environment) if self.context.env_span else None
        if not environment and verb.needs_env and not offline and not self.has_syntax_error:
            hint = 'Name one above: env "Pendulum-v1"'
            raise mistake("no-env", call.function, f"{called} needs an environment", hint)
        if not environment and self.context.environment and not self.has_syntax_error:
            hint = "Name the environment above, or remove them: a table states its own horizon and names."
            raise mistake("no-env", call.function, "the environment's settings have no env to apply to", hint)
        return p.Perform(name.text, called, arguments, environment)

    def arguments(self, step: str, call: s.Call) -> dict[str, Any]:
        called = call.function.text
        verb = self.vocabulary.verbs[called]
        given = keywords(call.operands, verb.positional)
        if "seed" not in given and "seed" in self.scope.variables:
            given["seed"] = s.Name(call.function.span, "seed")
        arguments: dict[str, Any] = {}
        for name, node in given.items():
            with self.reporting():
                if name not in verb.settings:
                    keyword = next(each for each in call.operands if isinstance(each, s.Keyword) and each.name == name)
                    hint = did_you_mean(name, verb.settings) or f"It has {', '.join(verb.settings)}."
                    raise mistake("unknown-setting", keyword, f"{called} has no setting {name}", hint)
                arguments[name] = INVALID
                for read in (each for each in node.names() if each.text in self.pending):
                    hint = "Settings are fixed before anything runs. Only expect and let can read results."
                    raise mistake("type", read, f"{read} is not known yet", hint)
                arguments[name] = self.scope.argument(node, verb.settings[name])
        arguments |= self.overrides.settings(step, verb, self.scope, bare=self.plan.shorthand)
        for name in verb.required:
            if arguments.get(name) is None:
                message = f"{called} needs its {name}"
                self.found.add(Diagnostic("arguments", call.function.span, message, verb.settings[name].meaning))
        features = self.features() if verb.needs_env else None
        for name, value in arguments.items():
            if isinstance(value, p.File) and verb.settings[name].source == "rules" and value.path.is_file():
                self.plan.rules_files[value.path, features, name == "rules"] = None
            elif isinstance(value, p.Inline) and name != "rules" and Rules.parse(value.text).has_unknowns:
                self.found.add(not_a_reward(given.get(name, call).span))
        if "rules" in verb.settings:
            self.guide_learning(arguments, given, features)
        return arguments

    def guide_learning(
        self, arguments: dict[str, Any], given: dict[str, s.Expression], features: tuple[str, ...] | None
    ) -> None:
        """Hand the script's `feature` and `ignore` lines to a step that learns rules."""
        rules = arguments.get("rules")
        if isinstance(rules, p.File | p.Outcome):
            if self.context.guides_learning and "rules" in given:
                message = "this step will not see the script's feature and ignore lines"
                hint = "They reach a step only if its rules stand in the script, or it has none."
                self.found.add(Diagnostic("unused", given["rules"].span, message, hint, "warning"))
            return
        if (
            rules is None
            and self.context.guides_learning
            and not self.has_syntax_error
            and not self.context.check(None, features)
        ):
            arguments["rules"] = self.context.inline(None)
        if features is not None and "features" in given and arguments["features"] is not INVALID:
            known = [*features, *self.context.derived]
            for name in arguments["features"]:
                if name.removeprefix("next.") not in (*known, "ended"):
                    self.found.add(unknown_feature(given["features"].span, name, known))

    def sweep(self, block: s.Sweep) -> p.Action:
        if self.in_sweep:
            hint = "One can vary both: sweep a in A, b in B {"
            raise mistake("misplaced", block, "a sweep cannot hold another", hint)
        outer, context, pending = self.scope, self.context, self.pending
        axes = {}
        for name, node in block.axes:
            axes[name.text] = [INVALID]
            with self.reporting():
                axes[name.text] = self.axis(name, node)
        if (count := math.prod(map(len, axes.values()))) > MAX_LIST:
            raise mistake("too-large", block, f"this sweep has {count:,} cells", f"The limit is {MAX_LIST:,}.")
        cells, read, clean = [], set(), len(self.found)
        self.in_sweep = True
        for values in product(*axes.values()):
            self.scope = replace(outer, variables=dict(outer.variables))
            self.context, self.pending = context.copy(), set(pending)
            for (name, _), value in zip(block.axes, values, strict=False):
                with self.reporting():
                    self.declare(name)
                self.scope.variables[name.text] = value
            cells.append(p.Cell(dict(zip(axes, map(spell, values), strict=True)), self.block(block.body)))
            read |= self.scope.read
        self.scope, self.context, self.pending, self.in_sweep = outer, context, pending, False
        for name, _ in block.axes:
            if name.text not in read and len(self.found) == clean and not self.has_syntax_error:
                hint = f"Only seed reaches every step by itself. Pass it on, as in {name} = {name}."
                self.found.add(Diagnostic("unused", name.span, f"nothing in this sweep uses {name}", hint, "warning"))
        outer.variables[RESULTS] = p.Results(RESULTS, (RESULTS,))
        outer.written |= self.exported
        return p.Sweep(cells)

    def axis(self, name: s.Name, node: s.Expression) -> list[Any]:
        values = self.scope.value(node)
        if isinstance(values, Word):
            self.scope.definite(values)
        values = self.overrides.apply(name.text, values, self.scope)
        values = values if isinstance(values, list) else [values]
        if len(set(map(spell, values))) != len(values) or not values:
            raise mistake("range", node, "a sweep needs one or more values, all different", "Write [A, B] or 0..4.")
        return values

    def write(self, statement: s.Write) -> p.Action:
        name, _, part = statement.source.text.partition(".")
        source = self.scope.definite(self.scope.value(s.Name(statement.source.span, name)))
        held = [each for each in source.gives if each != "policy"] if isinstance(source, p.Stored) else []
        held += ["minari"] * ("episodes" in held)
        if statement.keyword == "report":
            if part or not isinstance(source, p.Stored) or source.gives in ((), ("rules",)):
                raise mistake("type", statement.source, "there is no run to report on", "Name a run, or results.")
            part = "report"
        elif not held or (part and part not in held):
            hint = f"It has {', '.join(f'{name}.{each}' for each in held)}." if held else "Name a step, or results."
            raise mistake("type", statement.source, f"there is no {statement.source} to export", hint)
        text = self.scope.text(statement.path)
        path = Path(text) if part == "minari" else self.scope.path(text)
        if path in self.exported:
            hint = 'In a sweep, put each variable in the name: "reward-{seed}.pbrl".'
            raise mistake("duplicate", statement.path, "this file would be written twice", hint)
        self.exported.add(path)
        if not self.in_sweep:
            self.scope.written.add(path)
        return p.Export(source, part or held[0], path)
