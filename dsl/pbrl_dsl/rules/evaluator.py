"""The one evaluator. Rules compile to functions that work alike on the floats of one step and the arrays of many.

Conditions follow Kleene's three-valued logic. A comparison with NaN neither holds nor fails, and `and` and `or` are
decided if their other side decides them. So `x > 0 and log(x) < 1` is safe, and a NaN that matters picks no branch.
"""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbrl_dsl.syntax import nodes as s

Floats = NDArray[np.float64]
Frame = dict[str, Any]
"""The columns, and the subexpressions computed from them, by canonical text."""
Compiled = Callable[[Frame], Any]


class Function(NamedTuple):
    apply: Callable[..., Any]
    min_arguments: int = 1
    max_arguments: float = 1
    parameters: str = ""

    def usage(self, name: str) -> str:
        parameters = self.parameters or ", ".join("abc"[: self.min_arguments])
        return f"{name}({parameters}{', ...' * (self.max_arguments > self.min_arguments)})"


def _choose(flag: Any, yes: Any, no: Any) -> Any:
    return np.where(flag == 1, yes, np.where(flag == 0, no, np.nan))[()]


FUNCTIONS = {
    **{name: Function(getattr(np, name)) for name in ("sqrt", "exp", "log", "log2", "log10", "floor", "ceil", "sign")},
    **{name: Function(getattr(np, name)) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: Function(getattr(np, name)) for name in ("sinh", "cosh", "tanh", "degrees", "radians")},
    "abs": Function(abs),
    "round": Function(np.rint),
    "atan2": Function(np.atan2, 2, 2, "y, x"),
    "pow": Function(np.power, 2, 2),
    "hypot": Function(lambda *values: reduce(np.hypot, values), 2, math.inf),
    "min": Function(lambda *values: reduce(np.minimum, values), 2, math.inf),
    "max": Function(lambda *values: reduce(np.maximum, values), 2, math.inf),
    "clip": Function(lambda value, low, high: np.minimum(np.maximum(value, low), high), 3, 3, "x, low, high"),
    "if": Function(_choose, 3, 3, "condition, a, b"),
}
CONSTANTS = {"pi": math.pi, "true": 1.0, "false": 0.0}
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": np.divide,
    "%": np.mod,
    "**": np.power,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}

_TESTS = dict(OPERATORS)
_TESTS["!="] = lambda left, right: (left < right) | (left > right)  # plain != would hold for NaN
_FEW_ROWS = 24  # up to here, a row at a time beats NumPy's cost per call
_CHUNK_ROWS, _CHUNK_BYTES = 2**15, 2**26  # a chunk's columns stay in the cache, and what it computes within 64 MB


class NotFinite(Exception):
    """`reward` is None if it was the rule's condition that could not be decided."""

    def __init__(self, rule: int, row: int, reward: float | None) -> None:
        self.rule, self.row, self.reward = rule, row, reward


def is_condition(node: s.Expression) -> bool:
    return isinstance(node, s.Comparison | s.Logic) or (isinstance(node, s.Unary) and node.operator == "not")


def constant(node: s.Expression) -> float | None:
    """The value of a checked expression, if it reads no feature."""
    if isinstance(node, s.Number):
        return node.value
    if isinstance(node, s.Name):
        return CONSTANTS.get(node.text)
    if isinstance(node, s.Unary) and node.operator == "-":
        return None if (size := constant(node.operands[0])) is None else -size
    if any(name.text not in CONSTANTS for name in node.names()):
        return None
    compiler = Compiler({})
    compiled = compiler.number(node)
    with np.errstate(all="ignore"):
        return float(compiled(compiler.fill({})))


class Compiler:
    """Compiles expressions. Derived features, and whatever is compared, are computed once, in order."""

    def __init__(self, derived: Mapping[str, s.Expression], reading: Iterable[s.Expression] = ()) -> None:
        self.inputs: dict[str, None] = {}
        self.computed: dict[str, Compiled] = {}
        self.thresholds: dict[str, Compiled] = {}
        self._prefix = ""
        wanted = {name.text for node in reading for name in node.names()}
        used = []
        for name, node in reversed(list(derived.items())):
            for prefix in ("", "next."):
                if prefix + name in wanted:
                    used.append((prefix, name, node))
                    wanted.update(prefix + each.text for each in node.names())
        for self._prefix, name, node in reversed(used):
            self.computed[self._prefix + name] = self.number(node)
        self._prefix = ""

    def fill(self, frame: Frame) -> Frame:
        for key, compute in self.computed.items():
            frame[key] = compute(frame)
        return frame

    def number(self, node: s.Expression) -> Compiled:
        """A function for the value of `node`. That of a condition is 1, 0 or NaN."""
        if is_condition(node):
            holds, fails = self.test(node, True), self.test(node, False)
            return lambda frame: np.where(holds(frame), 1.0, np.where(fails(frame), 0.0, np.nan))[()]
        if not node.operands and (value := constant(node)) is not None:
            return lambda _: value
        if isinstance(node, s.Name):
            return operator.itemgetter(self._key(node))
        first, *rest = parts = [self.number(each) for each in node.operands]
        if isinstance(node, s.Unary):
            return first if node.operator == "+" else lambda frame: -first(frame)
        if isinstance(node, s.Call):
            apply = FUNCTIONS[node.function.text].apply
            return lambda frame: apply(*[part(frame) for part in parts])
        assert isinstance(node, s.Arithmetic)
        steps = [(OPERATORS[symbol], part) for symbol, part in zip(node.operators, rest, strict=True)]

        def arithmetic(frame: Frame) -> Any:
            value = first(frame)
            for apply, part in steps:
                value = apply(value, part(frame))
            return value

        return arithmetic

    def test(self, node: s.Expression | None, outcome: bool) -> Compiled:
        """A function that says where the condition `node` is known to have this outcome. None always holds."""
        if node is None:
            return lambda _: outcome
        if isinstance(node, s.Unary):
            return self.test(node.operands[0], not outcome)
        if isinstance(node, s.Logic):
            parts = [self.test(each, outcome) for each in node.operands]
            return _combine(parts, (node.operators[0] == "and") == outcome)
        if isinstance(node, s.Comparison):
            parts = [self._compare(a, symbol if outcome else OPPOSITE[symbol], b) for a, symbol, b in node.pairs()]
            return _combine(parts, outcome)
        flag = self.number(node)
        return lambda frame: flag(frame) == outcome

    def _compare(self, left: s.Expression, symbol: str, right: s.Expression) -> Compiled:
        if constant(left) is not None:
            left, symbol, right = right, MIRRORED[symbol], left
        compare, key, bound = _TESTS[symbol], self._key(left), constant(right)
        if bound is None:
            other = self._key(right)
            return lambda frame: compare(frame[key], frame[other])
        test = f"{key} {symbol} {bound}"

        def threshold(frame: Frame) -> Any:
            if type(value := frame[key]) is float:
                return compare(value, bound)
            if test not in frame:  # the leaves of a tree repeat its tests
                frame[test] = compare(value, bound)
            return frame[test]

        return self.thresholds.setdefault(test, threshold)

    def _key(self, node: s.Expression) -> str:
        """The key under which a frame holds the value of `node`."""
        is_column = isinstance(node, s.Name) and node.text not in CONSTANTS
        key = self._prefix + (str(node) if is_column else f"({node})")
        if key not in self.computed:
            if is_column:
                self.inputs[key] = None
            else:
                self.computed[key] = self.number(node)
        return key


def _combine(parts: list[Compiled], conjunction: bool) -> Compiled:
    """The `and` of `parts`, or else their `or`. For a single step, it stops at the first part that decides."""
    join, decisive = operator.and_ if conjunction else operator.or_, not conjunction
    first, *rest = parts

    def combined(frame: Frame) -> Any:
        result = first(frame)
        for part in rest:
            if result is decisive:
                break
            result = join(result, part(frame))
        return result

    return combined if rest else first


class _Rows(dict[str, Any]):
    """Some rows of a frame, gathered as they are read."""

    def __init__(self, frame: Frame, rows: NDArray[np.intp]) -> None:
        self.frame, self.rows = frame, rows

    def __missing__(self, key: str) -> Any:
        whole = self.frame[key]
        self[key] = part = whole[self.rows] if np.ndim(whole) else whole
        return part


class Evaluator:
    """Finds the first rule that matches each step. A rule is (condition, value, applies to absorbing states)."""

    def __init__(
        self, derived: Mapping[str, s.Expression], rules: Sequence[tuple[s.Expression | None, s.Expression, bool]]
    ) -> None:
        self._compiler = compiler = Compiler(derived, (node for rule in rules for node in rule[:2] if node))
        self._conditions = [condition for condition, _, _ in rules]
        self._branches = [(compiler.test(test, True), absorbing) for test, _, absorbing in rules]
        self._values = [compiler.number(value) for _, value, _ in rules]
        fixed = [constant(value) for _, value, _ in rules]
        self._varying = {rule for rule, value in enumerate(fixed) if value is None}
        self._fixed = np.array([value or 0.0 for value in fixed] + [0.0])
        self.needs = tuple(name for name in compiler.inputs if name != "ended")

    @cached_property
    def _fails(self) -> list[Compiled]:
        """Needed only once a NaN has been seen: until then, a condition that does not hold fails."""
        return [self._compiler.test(test, False) for test in self._conditions]

    @np.errstate(all="ignore")
    def one(self, step: Mapping[str, float]) -> tuple[int, float]:
        frame = {name: float(step[name]) for name in self.needs}
        frame["ended"] = float(step.get("ended", 0.0))
        return self._first(frame, 0)

    @np.errstate(all="ignore")
    def many(self, columns: Mapping[str, Floats]) -> tuple[NDArray[np.int64], Floats]:
        length = len(next(iter(columns.values()), ()))
        inputs = {name: np.asarray(columns[name], np.float64) for name in self.needs}
        inputs["ended"] = np.asarray(columns["ended"], np.float64) if "ended" in columns else np.zeros(length)
        index, reward = np.empty(length, np.int64), np.empty(length)
        if length <= _FEW_ROWS:
            for row, values in enumerate(zip(*[column.tolist() for column in inputs.values()], strict=True)):
                index[row], reward[row] = self._first(dict(zip(inputs, values, strict=True)), row)
            return index, reward
        row_bytes = 1 + 8 * len(self._compiler.computed) + len(self._compiler.thresholds)
        size = max(64, min(_CHUNK_ROWS, _CHUNK_BYTES // row_bytes))
        for start in range(0, length, size):
            chunk = slice(start, start + size)
            index[chunk], reward[chunk] = self._chunk({name: column[chunk] for name, column in inputs.items()})
            if not np.isfinite(reward[chunk]).all():
                row = start + int(np.argmin(np.isfinite(reward[chunk])))
                self._first({name: float(column[row]) for name, column in inputs.items()}, row)
                raise NotFinite(int(index[row]), row, float(reward[row]))
        return index, reward

    def _first(self, frame: Frame, row: int) -> tuple[int, float]:
        for key, compute in self._compiler.computed.items():
            frame[key] = float(compute(frame))
        ended, has_nan = frame["ended"], math.isnan(sum(frame.values()))
        for rule, (holds, absorbing) in enumerate(self._branches):
            if ended and not absorbing:
                continue
            if holds(frame):
                reward = float(self._values[rule](frame))
                if not math.isfinite(reward):
                    raise NotFinite(rule, row, reward)
                return rule, reward
            if has_nan and not self._fails[rule](frame):
                raise NotFinite(rule, row, None)
        return -1, 0.0

    def _chunk(self, frame: Frame) -> tuple[NDArray[np.int32], Floats]:
        """Each row's rule and reward, which is NaN where a condition could not be decided."""
        self._compiler.fill(frame)
        has_nan = any(math.isnan(np.min(value)) for value in frame.values())
        running = frame["ended"] == 0
        some_ended = not running.all()
        unmatched, undecided = np.ones(len(running), bool), np.zeros(len(running), bool)
        passed = np.zeros(len(running), np.min_scalar_type(len(self._branches)))
        matches = []
        for rule, (holds, absorbing) in enumerate(self._branches):
            open_ = unmatched & running if some_ended and not absorbing else unmatched
            hit = open_ & holds(frame)
            if has_nan:
                undecided |= (open_ ^ hit) > self._fails[rule](frame)
            if rule in self._varying:
                matches.append((rule, np.flatnonzero(hit)))
            unmatched ^= hit
            passed += unmatched.view(np.uint8)
        index = passed.astype(np.int32)
        reward = self._fixed.take(index)
        for rule, rows in matches:
            if len(rows):
                reward[rows] = self._values[rule](_Rows(frame, rows))
        reward[undecided], index[unmatched] = np.nan, -1
        return index, reward
