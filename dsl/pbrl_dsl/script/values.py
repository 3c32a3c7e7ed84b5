"""The values of a script: numbers, text, lists, tables, and bare words such as `oracle`."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pbrl_dsl.diagnostics import Diagnostic, Span, did_you_mean
from pbrl_dsl.rules.checker import check_call
from pbrl_dsl.rules.evaluator import FUNCTIONS, OPERATORS
from pbrl_dsl.script.plan import Stored
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.parser import MAX_DEPTH

MAX_LIST = 10_000
LITERALS = {"true": True, "false": False, "none": None, "pi": math.pi, "inf": math.inf}
_MAX_TEXT = 100_000
_EXACT = 2**53
_WHOLE = ("abs", "min", "max", "clip", "floor", "ceil", "round", "sign")


class Mistake(Exception):
    """With no diagnostic, it follows from one that has been reported."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        self.diagnostics = diagnostics


def mistake(code: str, node: s.Node, message: str, hint: str = "") -> Mistake:
    return Mistake(Diagnostic(code, node.span, message, hint))


class Word(str):
    """A name that no variable has. It stands for itself where a setting has a choice of words."""

    span: Span

    @classmethod
    def of(cls, name: s.Name) -> "Word":
        word = cls(name.text)
        word.span = name.span
        return word


INVALID = object()
"""The value of a variable whose definition has a mistake."""


def spell(value: object) -> str:
    """A value as it appears in a file name or a table."""
    if isinstance(value, list):
        return "+".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def parts(value: object) -> Collection[Any]:
    """What a list or a table holds."""
    return value if isinstance(value, list) else value.values() if isinstance(value, dict) else ()


def _depth(value: object) -> int:
    return max([1 + _depth(each) for each in parts(value)], default=0)


def holds_stored(value: object) -> bool:
    return isinstance(value, Stored) or any(map(holds_stored, parts(value)))


@dataclass
class Scope:
    """Variables, and the evaluation of expressions over them."""

    variables: dict[str, Any]
    read: set[str] = field(default_factory=set, init=False)

    def value(self, node: s.Expression) -> Any:
        match node:
            case s.Unknown():
                raise mistake("unfittable", node, "labels cannot decide a ? here", "It belongs in a reward block.")
            case s.Number(text=text):
                if not math.isfinite(node.value):
                    raise mistake("not-finite", node, "this is not a finite number", "Use a smaller one.")
                return int(text.lstrip("0_") or 0) if text.replace("_", "").isdigit() else node.value
            case s.Text():
                return self._interpolate(node)
            case s.Name(text=name):
                return self._variable(name) if name in self.variables else LITERALS.get(name, Word.of(node))
            case s.Items():
                return self._bounded(node, [self.value(each) for each in node.operands])
            case s.Table():
                return self._bounded(node, {name: self.value(each) for name, each in keywords(node.operands).items()})
            case s.Through():
                return self._through(node)
            case s.Unary(operator="not"):
                return not self.truth(node.operands[0])
            case s.Unary(operator=sign):
                return self.number(node.operands[0]) * (-1 if sign == "-" else 1)
            case s.Logic(operators=operators):
                return (all if operators[0] == "and" else any)([self.truth(each) for each in node.operands])
            case s.Comparison():
                return self._compare(node)
            case s.Arithmetic():
                result, *rest = [self.number(each) for each in node.operands]
                for symbol, operand in zip(node.operators, rest, strict=True):
                    result = _compute(node, OPERATORS[symbol], [result, operand], whole=symbol != "/")
                return result
            case s.Call():
                return self.call(node)
        raise mistake("type", node, "only a step's arguments have names", "Remove the name and the =.")

    def number(self, node: s.Expression) -> float:
        value = self.definite(self.value(node))
        if isinstance(value, bool) or not isinstance(value, int | float):
            hint = f"Name one of its results, as in {value}.return." if isinstance(value, Stored) else ""
            raise mistake("type", node, f"expected a number, but this is {spell(value)!r}", hint)
        return value

    def truth(self, node: s.Expression) -> bool:
        if not isinstance(value := self.definite(self.value(node)), bool):
            raise mistake("type", node, "this is not a condition", f"Compare it, as in {node} > 0.")
        return value

    def text(self, node: s.Expression) -> str:
        if not isinstance(value := self.definite(self.value(node)), str) or not value.isprintable() or not value:
            raise mistake("type", node, "expected one line of text here", 'Write it in double quotes: "like this".')
        return value

    def definite(self, value: Any) -> Any:
        """`value`, unless it is or holds a bare word, which must then be a misspelt name."""
        if isinstance(value, Word):
            hint = did_you_mean(value, self.variables) or f'Define it above with let, or write "{value}" for text.'
            raise Mistake(Diagnostic("unknown-name", value.span, f"{value} is not defined", hint))
        for each in parts(value):
            self.definite(each)
        return value

    def call(self, node: s.Call) -> Any:
        if found := list(check_call(node)):
            raise Mistake(*found)
        name = node.function.text
        if name == "if":
            yes, no = (self.value(each) for each in node.operands[1:])
            return yes if self.truth(node.operands[0]) else no
        numbers = [self.number(each) for each in node.operands]
        return _compute(node, FUNCTIONS[name].apply, numbers, whole=name in _WHOLE)

    def substitute(self, node: s.Expression) -> s.Expression:
        """`node`, with numbers in the place of the variables that hold them."""
        if not isinstance(node, s.Name):
            return replace(node, operands=tuple([self.substitute(each) for each in node.operands]))
        if not isinstance(value := self.variables.get(node.text), int | float):
            return node
        self.read.add(node.text)
        if isinstance(value, bool):
            return s.Name(node.span, spell(value))
        size = s.Number(node.span, repr(abs(value)))
        return s.Unary(node.span, "-", operands=(size,)) if value < 0 else size

    def _variable(self, name: str) -> Any:
        self.read.add(name)
        if self.variables[name] is INVALID:
            raise Mistake
        return self.variables[name]

    def _interpolate(self, node: s.Text) -> str:
        def filled(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0][0]
            if match[1] not in self.variables:
                hint = did_you_mean(match[1], self.variables) or "For a plain brace, write it twice."
                raise mistake("unknown-name", node, f"{match[1]} is not defined", hint)
            return spell(self._variable(match[1]))

        return str(self._bounded(node, re.sub(r"\{\{|\}\}|\{([^{}]*)\}", filled, node.text)))

    def _through(self, node: s.Through) -> list[int]:
        first, last = (self.number(each) for each in node.operands)
        if not (float(first).is_integer() and float(last).is_integer()):
            raise mistake("type", node, "a range runs between whole numbers", "List other numbers: [0.1, 0.2].")
        if not 0 <= last - first < MAX_LIST:
            hint = f"It includes both ends, goes upwards, and holds up to {MAX_LIST:,} numbers."
            raise mistake("range", node, f"this range is {'empty' if last < first else 'too long'}", hint)
        return list(range(int(first), int(last) + 1))

    def _compare(self, node: s.Comparison) -> bool:
        if set(node.operators) <= {"==", "!="}:
            values = [self.value(each) for each in node.operands]
            if not all(isinstance(each, str) for each in values):
                self.definite(values)
        else:
            values = [self.number(each) for each in node.operands]
        return all(OPERATORS[symbol](a, b) for a, symbol, b in zip(values, node.operators, values[1:], strict=False))

    def _bounded(self, node: s.Expression, value: Any) -> Any:
        if _depth(value) > MAX_DEPTH or len(str(value)) > _MAX_TEXT:
            hint = f"The limits are {_MAX_TEXT:,} characters, and {MAX_DEPTH} levels."
            raise mistake("too-large", node, "this value is too large", hint)
        return value


def keywords(arguments: tuple[s.Expression, ...], positional: tuple[str, ...] = ()) -> dict[str, s.Expression]:
    """Arguments by name. The first few may go without theirs."""
    named: dict[str, s.Expression] = {}
    for position, argument in enumerate(arguments):
        if isinstance(argument, s.Keyword):
            name, value = argument.name, argument.operands[0]
        elif position < len(positional):
            name, value = positional[position], argument
        else:
            raise mistake("arguments", argument, "this argument needs a name", f"Write NAME = {argument}.")
        if name in named:
            raise mistake("duplicate", argument, f"{name} is given twice", "Remove one of them.")
        named[name] = value
    return named


def _compute(node: s.Expression, apply: Any, numbers: list[float], whole: bool) -> float:
    with np.errstate(all="ignore"):
        result = float(apply(*map(float, numbers)))
    if not math.isfinite(result) and all(map(math.isfinite, numbers)):
        raise mistake("not-finite", node, f"this is {result}, not a finite number", "Check its operands.")
    keeps_whole = isinstance(node, s.Call) or all(isinstance(each, int) for each in numbers)
    return int(result) if whole and keeps_whole and result.is_integer() and abs(result) < _EXACT else result
