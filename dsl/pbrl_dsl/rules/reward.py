"""A rules file: checked, readable as data, and ready to score steps."""

from collections.abc import Collection, Mapping
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbrl_dsl.diagnostics import MAX_DIAGNOSTICS, Diagnostic, RewardError, SourceError, Span, in_order
from pbrl_dsl.rules.checker import Checker, unknown_feature
from pbrl_dsl.rules.evaluator import Compiler, Evaluator, Floats, NotFinite
from pbrl_dsl.rules.rule import Rule
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.colours import html
from pbrl_dsl.syntax.parser import ParsedFile, parse, read_source
from pbrl_dsl.syntax.versions import check_version


class Rules:
    """A reward. Make one with `parse` or `load`, which raise `SourceError` with every mistake in the file."""

    def __init__(self, source: ParsedFile) -> None:
        checker, block = _examine(source, None)
        if checker.found or block is None:
            raise SourceError(in_order(checker.found), source.text, source.path)
        self.text, self.path = source.text, source.path
        self.name = block.name.text if block.name else "reward"
        statements = source.statements
        numbers = {each.keyword: int(str(each.value)) for each in statements if isinstance(each, s.Heading)}
        self.horizon, self.revision = numbers.get("horizon"), numbers.get("revision")
        ids = [each.id.text.replace("{{", "{").replace("}}", "}") for each in statements if isinstance(each, s.Env)]
        self.env = ids[0] if ids else None
        self.features = listed(statements, "features") or None
        self.ignored = listed(statements, "ignore")
        self.derived = checker.derived
        self.flags = frozenset(checker.flags & {"ended", *self.derived})
        """The names that are conditions, with the value 0 or 1."""
        self.rules = tuple(Rule.of(each, checker.is_absorbing(each)) for each in block.body if isinstance(each, s.When))
        self.has_unknowns = any(rule.has_unknowns for rule in self.rules)
        """Whether this is a form: rules with a `?`, which can be fitted, but give no reward."""

    @classmethod
    def parse(cls, text: str, path: str = "<rules>") -> "Rules":
        return cls(parse(text, path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Rules":
        return cls.parse(read_source(path), str(path))

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy as text, for trainers that send an environment to other processes."""
        return Rules.parse, (self.text, self.path)

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        """How a notebook shows the rules."""
        return html(self.text)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.derived, [(rule.condition, rule.value, rule.absorbing) for rule in self.rules])

    @property
    def needs(self) -> tuple[str, ...]:
        """The columns that the rules read, such as `x` and `next.x`. `ended` is never needed."""
        return self._evaluator.needs

    def require(self, names: Collection[str], *, to_fit: bool = False) -> None:
        """Raise `SourceError` unless the columns `names` hold all that the rules need. A `?` is only `to_fit`."""
        if not to_fit:
            self.refuse_unknowns()
        missing = [need for need in self.needs if need not in names]
        if not missing:
            return
        nodes = [*self.derived.values(), *(node for rule in self.rules for node in (rule.condition, rule.value))]
        places = {name.text: name.span for name in reversed([name for node in nodes if node for name in node.names()])}
        found = []
        for need in missing[:MAX_DIAGNOSTICS]:
            now = need.removeprefix("next.")
            span = places.get(need) or places[now]
            if now in names:
                hint = f"{now} is known only before the step: it is an action, or the table has no column {need}."
                found.append(Diagnostic("unknown-name", span, f"there is no {need}", hint))
            else:
                known = [name for name in (*names, *self.derived) if not name.startswith("next.")]
                found.append(unknown_feature(span, now, known))
        raise SourceError(in_order(found), self.text, self.path)

    def refuse_unknowns(self) -> None:
        """Raise `SourceError` if the rules have a `?`."""
        if self.has_unknowns:
            first = next(node for rule in self.rules for node in rule.value.walk() if isinstance(node, s.Unknown))
            raise SourceError([not_a_reward(first.span)], self.text, self.path)

    def evaluate(self, columns: Mapping[str, Floats]) -> tuple[NDArray[np.int64], Floats]:
        """Each step's rule, from 0, and reward. An absorbing state that no rule matches gets -1 and 0."""
        self.refuse_unknowns()
        return self._evaluate(columns)

    def match(self, columns: Mapping[str, Floats]) -> NDArray[np.int64]:
        """Each step's rule, as `evaluate` gives it. This works for rules with a `?` too."""
        return self._evaluate(columns)[0]

    def compute(self, expression: s.Expression, columns: Mapping[str, Floats]) -> Floats:
        """An expression, such as a term's value or factor, at every step. Beyond its rule it may not be finite."""
        compiler, length = Compiler(self.derived, [expression]), len(next(iter(columns.values()), ()))
        compiled = compiler.number(expression)
        with np.errstate(all="ignore"):
            return np.zeros(length) + np.asarray(compiled(compiler.fill({"ended": 0.0, **columns})), np.float64)

    def _evaluate(self, columns: Mapping[str, Floats]) -> tuple[NDArray[np.int64], Floats]:
        try:
            return self._evaluator.many(columns)
        except NotFinite as failure:
            raise self._explain(failure, {name: columns[name][failure.row] for name in self.needs}) from None

    def reward(self, step: Mapping[str, float]) -> float:
        """The reward for one step."""
        self.refuse_unknowns()
        try:
            return self._evaluator.one(step)[1]
        except NotFinite as failure:
            raise self._explain(failure, step) from None

    def derive(self, columns: Mapping[str, Floats]) -> dict[str, Floats]:
        """Each derived feature that `columns` suffice for. It is NaN or infinite wherever its formula is."""
        length = len(next(iter(columns.values()), ()))
        frame: dict[str, Any] = {"ended": np.zeros(length), **columns}
        with np.errstate(all="ignore"):
            for key, compute in self._derivation.computed.items():
                try:
                    frame[key] = compute(frame)
                except KeyError:
                    frame.pop(key, None)
        return {name: frame[name] + np.zeros(length) for name in self.derived if name in frame}

    @cached_property
    def _derivation(self) -> Compiler:
        return Compiler(self.derived, [s.Name(node.span, name) for name, node in self.derived.items()])

    def _explain(self, failure: NotFinite, step: Mapping[str, float]) -> RewardError:
        rule = self.rules[failure.rule]
        culprit = rule.condition if failure.reward is None and rule.condition else rule.value
        reads = [name for name in Evaluator(self.derived, [(None, culprit, False)]).needs if name in step]
        problem = "compares a NaN" if failure.reward is None else f"gives a reward of {failure.reward}"
        values = " where " + ", ".join(f"{name} = {step[name]:g}" for name in reads[:8]) if reads else ""
        message = f"{self.path}:{rule.line}: rule {failure.rule + 1} ({rule}) {problem}{values}"
        return RewardError(message, failure.rule, failure.row)


def check(text: str, path: str = "<rules>", features: Collection[str] | None = None) -> list[Diagnostic]:
    """Every error and warning in a rules file. `features` stands in for the file's own list."""
    try:
        return check_rules(parse(text, path), features)
    except SourceError as refusal:
        return refusal.diagnostics


def check_rules(source: ParsedFile, features: Collection[str] | None = None) -> list[Diagnostic]:
    checker, _ = _examine(source, features)
    return in_order([*checker.found, *checker.warnings(), *check_version(source.statements)])


def not_a_reward(span: Span) -> Diagnostic:
    hint = "Fit them first, by giving them to fit or teach as the setting rules, and use the rules that it writes."
    return Diagnostic("unfitted", span, "rules with a ? are not a reward yet", hint)


def listed(statements: list[s.Statement], keyword: str) -> tuple[str, ...]:
    """The words of every `keyword` line."""
    lines = [each for each in statements if isinstance(each, s.Listing) and each.keyword == keyword]
    return tuple(dict.fromkeys(word.text for line in lines for word in line.words))


def declared_features(statements: list[s.Statement]) -> tuple[str, ...] | None:
    """What the `features` lines list, if there are any and they all parsed."""
    broken = any(isinstance(each, s.Broken) and each.words[0] == "features" for each in statements)
    return None if broken else listed(statements, "features") or None


def _examine(source: ParsedFile, features: Collection[str] | None) -> tuple[Checker, s.Reward | None]:
    checker = Checker(declared_features(source.statements) if features is None else features)
    checker.found += source.diagnostics
    checker.found += [each for each in check_version(source.statements) if each.severity == "error"]
    checker.definitions(source.statements)
    block, seen = None, set()
    for statement in source.statements:
        match statement:
            case s.Heading(keyword="pbrl"):
                pass
            case s.Heading(keyword=keyword, value=value) if keyword in ("horizon", "revision"):
                least = int(keyword == "horizon")
                if not (str(value).replace("_", "").isdecimal() and len(str(value)) < 18 and int(str(value)) >= least):
                    checker.error("type", value, f"{keyword} must be a whole number", f"The least is {least}.")
            case s.Env(id=s.Name() as id_):
                checker.error("type", id_, "the environment's id must be in quotes", f'Write "{id_}".')
            case s.Reward():
                checker.reward(statement)
                block = block or statement
            case s.When() if not source.diagnostics:
                checker.error("misplaced", statement, "this rule is outside any block", "Put it in reward NAME { }.")
            case s.StepCall(name=s.Name() as name):
                checker.error("slip", name, "a derived feature starts with feature", f"Write feature {name} = ...")
            case s.Let(name=name):
                checker.error("misplaced", statement, "let belongs in a script", f"Write feature {name} = ... instead.")
            case s.Heading() | s.StepCall() | s.Sweep() | s.Write() | s.Expect():
                hint = "A rules file holds a header, feature and ignore lines, and one reward block."
                checker.error("misplaced", statement, "this belongs in a script, not among rules", hint)
        if isinstance(statement, s.Heading | s.Env | s.Reward):
            keyword = statement.keyword if isinstance(statement, s.Heading) else type(statement).__name__.lower()
            if keyword in seen:
                checker.error("duplicate", statement, f"a rules file has only one {keyword}", "Remove one of them.")
            seen.add(keyword)
    if block is None and not checker.found:
        hint = "The smallest is: reward NAME { otherwise -> 0 }"
        checker.found.append(Diagnostic("no-reward", Span(1, 1, 1), "this file has no reward block", hint))
    return checker, block
