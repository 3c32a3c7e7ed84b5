"""Mistakes in features and rules that parse: unknown names, wrong types, rules that can never fire."""

import math
from collections.abc import Collection, Iterable, Iterator

from pbrl_dsl.diagnostics import MAX_DIAGNOSTICS, Diagnostic, Span, did_you_mean
from pbrl_dsl.rules.evaluator import CONSTANTS, FUNCTIONS, constant, is_condition
from pbrl_dsl.rules.ranges import TooIntricate, boxes
from pbrl_dsl.rules.terms import split_weight
from pbrl_dsl.rules.unreachable import unreachable
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.tokens import is_name

_INSTEAD = {"ln": "Write log instead.", "where": "Write if instead.", "next": "Write next.NAME."}
_NOT_FINITE = ("inf", "infinity", "nan")


class Checker:
    """Checks statements in the order of their file. With no list of `features`, any name may be one."""

    def __init__(self, features: Collection[str] | None) -> None:
        self.features = None if features is None else dict.fromkeys(features)
        self.found: list[Diagnostic] = []
        self.derived: dict[str, s.Expression] = {}
        self.flags = {"ended", "true", "false"}
        """Names that are both a condition and the number 0 or 1."""
        self._absorbing = {"ended"}  # and the derived features that read it
        self._without_next = {"ended"}
        self._undefined: dict[str, Span] = {}
        self._unparsed: set[str] = set()  # names whose definition has a syntax error
        self._ignored: set[str] = set()
        self._weights: set[Span] = set()  # of each `?` that is the weight of a term
        self._valid_rules: list[s.When] = []

    def error(self, code: str, node: s.Node, message: str, hint: str = "") -> None:
        self.found.append(Diagnostic(code, node.span, message, hint))

    def definitions(self, statements: list[s.Statement]) -> None:
        """Check the `feature` and `ignore` lines among `statements`."""
        features = [each for each in statements if isinstance(each, s.Feature)]
        self._undefined = {each.name.text: each.span for each in features}
        for statement in statements:
            if isinstance(statement, s.Broken) and "=" in statement.words[:3]:
                self._unparsed.add(statement.words[statement.words.index("=") - 1])
        for feature in features:
            self._feature(feature)
        for statement in statements:
            if isinstance(statement, s.Listing) and statement.keyword == "ignore":
                for word in statement.words:
                    self._name(s.Name(word.span, word.text))
                    self._ignored.add(word.text)

    def reward(self, block: s.Reward) -> None:
        last: s.When | None = None
        self._valid_rules = []
        for rule in block.body:
            if isinstance(rule, s.When):
                if last:
                    message = f"this rule follows the otherwise on line {last.span.line}, so it can never fire"
                    self.error("after-otherwise", rule, message, "Move it above otherwise, which must come last.")
                elif rule.condition is None:
                    last = rule
                before = len(self.found)
                self._rule(rule)
                if len(self.found) == before < MAX_DIAGNOSTICS:
                    self._valid_rules.append(rule)
            elif not isinstance(rule, s.Broken):
                self.error("misplaced", rule, "a reward block holds only rules", "Move this line above the block.")
        ending = [each for each in block.body[-1:] if isinstance(each, s.Broken) and "when" not in each.words]
        if not last and not ending:
            hint = "End the block with a rule for every other step, such as: otherwise -> 0"
            self.error("no-otherwise", s.Node(block.closing or block.span), "this reward has no otherwise", hint)

    def warnings(self) -> list[Diagnostic]:
        """What is odd about the rules that had no error."""
        return list(unreachable(self._valid_rules, self.is_absorbing))

    def is_absorbing(self, rule: s.When) -> bool:
        return any(name.text in self._absorbing for name in rule.names())

    def _feature(self, feature: s.Feature) -> None:
        name, value = feature.name.text, feature.value
        is_flag = is_condition(value) or str(value) in self.flags
        self._expression(value, condition=is_flag)
        self._undefined.pop(name, None)
        if not is_name(name) or "." in name:
            self.error("reserved", feature.name, f"{name} cannot name a feature", "Choose another name.")
        elif name in self.derived or name in (self.features or ()):
            self.error("duplicate", feature.name, f"there is already a feature {name}", "Choose another name.")
        else:
            self.derived[name] = value
            reads = {each.text for each in value.names()}
            if is_flag:
                self.flags |= {name, f"next.{name}"}
            if reads & self._absorbing:
                self._absorbing.add(name)
            if reads & self._without_next or any(each.startswith("next.") for each in reads):
                self._without_next.add(name)

    def _rule(self, rule: s.When) -> None:
        if rule.condition and self._expression(rule.condition, condition=True) and _impossible(rule.condition):
            hint = "No value passes all of its tests. Is a bound reversed, or should an and be or?"
            self.error("impossible", rule.condition, "this rule can never fire", hint)
        for (_, addend), note in zip(s.addends(rule.value), rule.notes, strict=True):
            self._term(addend, note, rule.pinned)
        self._expression(rule.value, condition=False)

    def _term(self, addend: s.Expression, note: s.Note, pinned: bool) -> None:
        _, weight, _ = split_weight(addend)
        if isinstance(weight, s.Unknown):
            self._weights.add(weight.span)
            if pinned or note.pinned or note.spread:
                message = "labels decide a ?, so it cannot be pinned or given a spread"
                self.error("unfittable", weight, message, "Write a number, or remove the pin or the +-.")
            for name in (each for each in addend.names() if each.text.removeprefix("next.") in self._ignored):
                message = f"{name} is ignored, so labels cannot decide its weight"
                self.error("unfittable", name, message, "Remove this term, or the ignore line.")
        elif note.spread and not weight:
            hint = "Remove the spread. To add a negative number, write + - with a space."
            self.error("spread", addend, "+- is the spread of a number, and this term has none", hint)
        elif note.spread and type(note.spread) is not s.Number:
            hint = "A standard deviation has no sign, as in 1 +- 0.2."
            self.error("spread", note.spread, "a plain number must follow +-", hint)
        elif note.spread:
            self._expression(note.spread, condition=False)

    def _expression(self, node: s.Expression, condition: bool) -> bool:
        """Check that `node` is a condition, or a number, and say whether it is free of mistakes."""
        before = len(self.found)
        if before >= MAX_DIAGNOSTICS:
            return False
        if isinstance(node, s.Text | s.Items | s.Table | s.Through | s.Keyword):
            hint = "Write a range as 0 <= x <= 4." if isinstance(node, s.Through) else "Rules compute with numbers."
            self.error("type", node, f"expected a {'condition' if condition else 'number'} here", hint)
            return False
        if isinstance(node, s.Unknown) and node.span not in self._weights:
            hint = "Only a term's weight can be fitted, as in -> ? * x - ? * abs(y) + ?. Write a number here."
            self.error("unfittable", node, "labels cannot decide a ? in this place", hint)
        elif isinstance(node, s.Name):
            self._name(node)
        elif isinstance(node, s.Call):
            self.found += check_call(node)
        for position, operand in enumerate(node.operands):
            chooses = isinstance(node, s.Call) and node.function.text == "if" and position == 0
            self._expression(operand, chooses or (is_condition(node) and not isinstance(node, s.Comparison)))
        if len(self.found) == before:
            self._type(node, condition)
        if len(self.found) == before and not condition:
            self._finite(node)
        return len(self.found) == before

    def _type(self, node: s.Expression, condition: bool) -> None:
        if isinstance(node, s.Name) and (node.text in self.flags or node.text in self._unparsed):
            return
        if condition and not is_condition(node):
            self.error("type", node, "this is a number, not a condition", f"Compare it, as in {node} > 0.")
        elif is_condition(node) and not condition:
            self.error("type", node, "this is a condition, not a number", f"For a number, write if({node}, 1, 0).")

    def _finite(self, node: s.Expression) -> None:
        if isinstance(node, s.Name | s.Unary):
            return
        if (value := constant(node)) is not None and not math.isfinite(value):
            self.error("not-finite", node, f"this is {value}, not a finite number", "Use a finite number.")
        elif isinstance(node, s.Arithmetic):
            for symbol, operand in zip(node.operators, node.operands[1:], strict=True):
                if symbol in "/%" and constant(operand) == 0:
                    self.error("not-finite", operand, "dividing by zero is never finite", "Use another divisor.")

    def _name(self, node: s.Name) -> None:
        name = node.text.removeprefix("next.")
        if node.text in CONSTANTS or node.text == "ended" or name in self._unparsed:
            return
        if name in self._undefined and name not in self.derived and name not in (self.features or ()):
            hint = f"A feature can use only those above it; {name} is on line {self._undefined[name].line}."
            self.error("undefined", node, f"{name} is used before it is defined", hint)
        elif name != node.text and name in self._without_next:
            self.error("unknown-name", node, f"{name} has no next value", "It already looks at the end of the step.")
        elif not is_name(name):
            self.error("unknown-name", node, f"{node.text} is not a feature", "next.x is x after the step.")
        elif name not in self.derived and name not in (self.features or ()):
            if name.lower() in _NOT_FINITE:
                self.error("not-finite", node, f"{name} is not a finite number", "Use a finite number.")
            elif self.features is not None:
                self.found.append(unknown_feature(node.span, name, [*self.features, *self.derived]))


def check_call(call: s.Call) -> Iterator[Diagnostic]:
    name, given = call.function.text, len(call.operands)
    if name not in FUNCTIONS:
        near = _INSTEAD.get(name) or did_you_mean(name.rpartition(".")[2], FUNCTIONS)
        hint = near or f"There are {', '.join(sorted(FUNCTIONS))}."
        yield Diagnostic("unknown-function", call.function.span, f"there is no function {name}", hint)
        return
    _, low, high, _ = FUNCTIONS[name]
    if not low <= given <= high:
        message = f"{name} takes {low}{' or more' * (high > low)} argument{'s' * (high > 1)}, not {given}"
        yield Diagnostic("arguments", call.span, message, f"Write {FUNCTIONS[name].usage(name)}.")


def unknown_feature(span: Span, name: str, known: Iterable[str]) -> Diagnostic:
    names = [each for each in known if each != "ended"]
    listed = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
    hint = did_you_mean(name, [*names, "ended"]) or f"The features are {listed}."
    return Diagnostic("unknown-name", span, f"there is no feature {name}", hint)


def _impossible(condition: s.Expression) -> bool:
    try:
        return not boxes(condition)
    except TooIntricate:
        return False
