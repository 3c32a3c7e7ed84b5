"""Learnt rules and a person's constraints, as a rules file."""

import math
from collections.abc import Sequence

from pbrl_dsl import Interval, Rule, Rules, quote
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.syntax.nodes import Heading
from pbrl_dsl.syntax.parser import parse
from pbrl_tui.reward.editing.constraints import Constraints, Statement
from pbrl_tui.reward.rule_list import Box, Factor, LearntRule, RuleList, Term


def condition(box: Box) -> str:
    """When a step is in `box`, with the tests on each feature merged."""
    tests = [(axis.feature, axis.level, above) for axis, _, above in box.sides if axis.level is not None]
    settled = {name for name, _, equal in tests if equal}
    parts = [interval.describe(name) for name, interval in _intervals(box).items()]
    parts += [f"{n} {'==' if equal else '!='} {_number(at)}" for n, at, equal in tests if equal or n not in settled]
    return " and ".join(["ended"] * box.ended + ([f"not ({' and '.join(parts)})"] if box.outside else parts))


def _intervals(box: Box) -> dict[str, Interval]:
    """Those of a feature and of its absolute value become one, where they leave a single stretch."""
    intervals: dict[str, Interval] = {}
    for axis, threshold, above in box.sides:
        if axis.level is None:
            side = Interval(low=threshold) if above else Interval(high=threshold)
            intervals[axis.name] = side & intervals.get(axis.name, side)
    for name, signed in list(intervals.items()):
        if size := intervals.get(f"abs({name})"):
            inside = Interval(-size.high, size.high, excludes_low=True) & signed
            halves = [Interval(low=size.low), Interval(high=-size.low, includes_high=True)][: 1 + (size.low > 0)]
            pieces = [inside & half for half in halves if not (inside & half).empty]
            if len(pieces) == 1:
                intervals[name] = pieces[0]
                del intervals[f"abs({name})"]
    return intervals


def write(
    rules: RuleList | Sequence[Rule],
    features: tuple[str, ...],
    constraints: Constraints,
    header: dict[str, str | int | None],
) -> str:
    lines = ["pbrl 1"]
    lines += [f"{k} {quote(v) if isinstance(v, str) else v}" for k, v in header.items() if v is not None]
    lines += [f"features {', '.join(features)}"] * bool(features)
    if isinstance(rules, RuleList):
        *tested, last = rules.rules
        statements = [Statement(when := condition(rule.box), f"when {when} -> {_then(rule)}") for rule in tested]
        statements.append(Statement("otherwise", f"otherwise -> {_then(last)}"))
    else:
        statements = [Statement(rule.when, rule.text) for rule in rules]
    return constraints.text([Statement(line.split()[0], line) for line in lines], statements)


def stamped(text: str, revision: int) -> str:
    """A sound rules file, saying that it is this revision."""
    lines = source_lines(text)
    headings = {each.keyword: each for each in parse(text, "").statements if isinstance(each, Heading)}
    if "revision" in headings:
        line, column, end = headings["revision"].value.span
        lines[line - 1] = f"{lines[line - 1][: column - 1]}{revision}{lines[line - 1][end - 1 :]}"
    else:
        lines.insert(headings["pbrl"].span.line if "pbrl" in headings else 0, f"revision {revision}")
    return "\n".join(lines)


def change_in(potential: str) -> str:
    return f"next.{potential} - {potential}"


def potentials(rules: Rules) -> dict[str, str]:
    """Each derived feature whose change over a step is a feature too, with the name of that change."""
    changes = {str(formula): name for name, formula in rules.derived.items()}
    return {name: changes[change_in(name)] for name in rules.derived if change_in(name) in changes}


def legend(rules: Rules) -> list[str]:
    """What such changes mean, for a screen that shows rules without their definitions."""
    return [f"{change} is a step's change in {rules.derived[name]}" for name, change in potentials(rules).items()]


def _then(rule: LearntRule) -> str:
    """A term to a line. The first says what the rule rests on, unless it is a formula for every step."""
    evidence = f"{_percent(rule.share)} of steps, {rule.labels} label{'s' * (rule.labels != 1)}"
    first, *others = rule.terms
    notes = [evidence] * (rule.share < 1 or not others) + [f"{_percent(first.share)} of the variation"] * bool(others)
    lines = [f"{_term(first)}  # {'; '.join(notes)}"]
    for term in others:
        share = f"  # {_percent(term.share)}" if term.factor else ""
        if term.weight:
            lines.append(f"{'+' if term.weight > 0 else '-'} {_term(term._replace(weight=abs(term.weight)))}{share}")
    return "\n".join(lines)


def _term(term: Term) -> str:
    factor = f" * {_factor(term.factor)}" if term.factor else ""
    return _number(term.weight) + factor + f" +- {_number(term.spread)}" * bool(term.spread)


def _factor(factor: Factor) -> str:
    axis, power, centre, low, high = factor
    x = f"{axis.name} {'-' if centre > 0 else '+'} {_number(abs(centre))}" if centre else axis.name
    grouped = f"({x})" if centre or axis.change else x
    inner = [x, f"abs({x})", f"{grouped} ** 2"][power]
    limits = [_number(limit) for limit in (low, high) if math.isfinite(limit)]
    if not limits:
        return inner if power else grouped
    return f"{'clip' if limits[1:] else 'min' if low == -math.inf else 'max'}({inner}, {', '.join(limits)})"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")
