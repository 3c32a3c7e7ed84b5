"""A tree, and what a person has kept, as a rules file."""

from pbrl_dsl import Interval, Rules, format_source, quote
from pbrl_tui.reward.kept import opening
from pbrl_tui.reward.tree import Leaf, Tree


def condition(tree: Tree, node: int) -> str:
    """When a step reaches `node`, with the tests on each feature merged."""
    tests = [(split, passed) for split, passed in tree.path(node) if split.equal]
    settled = {split.feature for split, passed in tests if passed}
    return " and ".join(
        ["ended"] * tree.rests(node)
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


def write(tree: Tree, features: tuple[str, ...], kept: Rules | None, header: dict[str, str | int | None]) -> str:
    lines = ["pbrl 1"]
    lines += [f"{k} {quote(v) if isinstance(v, str) else v}" for k, v in header.items() if v is not None]
    lines += [f"features {', '.join(features)}"] * bool(features)
    lines += ["", *opening(kept)]
    learnt = sorted((item for item in tree.leaves.items() if item[1].rule), key=lambda item: item[1].rule)
    for node, leaf in learnt:
        lines.append(f"{'otherwise' if node == learnt[-1][0] else f'when {condition(tree, node)}'} -> {_then(leaf)}")
    return format_source("\n".join([*lines, "}", ""]))


def _then(leaf: Leaf) -> str:
    spread = f" +- {_number(leaf.spread)}" if leaf.spread else ""
    share = f"{leaf.share:.0%}" if leaf.share >= 0.01 else "under 1%"
    return f"{_number(leaf.value)}{spread}  # {share} of steps, {leaf.labels} label{'s' * (leaf.labels != 1)}"


def _number(value: float) -> str:
    return repr(float(value) + 0.0).removesuffix(".0")
