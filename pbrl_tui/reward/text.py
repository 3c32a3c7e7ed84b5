"""A tree and a person's constraints, as a rules file."""

from pbrl_dsl import Interval, Rules, quote
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.syntax.nodes import Heading
from pbrl_dsl.syntax.parser import parse
from pbrl_tui.reward.editing.constraints import Constraints, Statement
from pbrl_tui.reward.tree import Leaf, Tree


def condition(tree: Tree, node: int) -> str:
    """When a step reaches `node`, with the tests on each feature merged."""
    tests = [(split, passed) for split, passed in tree.path(node) if split.equal]
    settled = {split.feature for split, passed in tests if passed}
    return " and ".join(
        ["ended"] * tree.is_absorbing(node)
        + [interval.describe(name) for name, interval in _intervals(tree, node).items()]
        + [
            f"{split.feature} {'==' if passed else '!='} {_number(split.threshold)}"
            for split, passed in tests
            if passed or split.feature not in settled
        ]
    )


def _intervals(tree: Tree, node: int) -> dict[str, Interval]:
    """The ranges of `node`. Those of a feature and of its magnitude become one, where they leave a single stretch."""
    intervals = {name: Interval(*bounds) for name, bounds in tree.ranges(node).items()}
    for name, signed in list(intervals.items()):
        if size := intervals.get(f"abs({name})"):
            inside = Interval(-size.high, size.high, excludes_low=True) & signed
            halves = [Interval(low=size.low), Interval(high=-size.low, includes_high=True)][: 1 + (size.low > 0)]
            pieces = [inside & half for half in halves if not (inside & half).empty]
            if len(pieces) == 1:
                intervals[name] = pieces[0]
                del intervals[f"abs({name})"]
    return intervals


def write(tree: Tree, features: tuple[str, ...], constraints: Constraints, header: dict[str, str | int | None]) -> str:
    lines = ["pbrl 1"]
    lines += [f"{k} {quote(v) if isinstance(v, str) else v}" for k, v in header.items() if v is not None]
    lines += [f"features {', '.join(features)}"] * bool(features)
    nodes = sorted(tree.leaves, key=lambda node: tree.leaves[node].rule)
    rules = []
    for node in nodes:
        when = "otherwise" if node == nodes[-1] else condition(tree, node)
        rules.append(Statement(when, f"{'when ' * (node != nodes[-1])}{when} -> {_then(tree.leaves[node])}"))
    return constraints.text([Statement(line.split()[0], line) for line in lines], rules)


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


def _then(leaf: Leaf) -> str:
    spread = f" +- {_number(leaf.spread)}" if leaf.spread else ""
    share = f"{leaf.share:.0%}" if leaf.share >= 0.01 else "under 1%"
    return f"{_number(leaf.value)}{spread}  # {share} of steps, {leaf.labels} label{'s' * (leaf.labels != 1)}"


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")
