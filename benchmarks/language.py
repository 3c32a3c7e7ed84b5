"""How fast rules are evaluated, checked, formatted and compared: `python benchmarks/language.py`.

Each figure is the median CPU time of 5 runs, on random trees over 8 features. The two baselines are the same rules
written for `numpy.select`, and a scikit-learn tree of the same size.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from pbrl_dsl import Interval, Rules, check, format_source
from pbrl_tui.explain.diff import diff
from pbrl_tui.lsp.document import Document
from pbrl_tui.lsp.scope import visible

FEATURES = "abcdefgh"
STEPS = 1_000_000


def tree(leaves: int, rng: np.random.Generator) -> str:
    """The rules of a random tree over the unit cube, which splits a leaf as often as it is large."""
    boxes: list[dict[str, Interval]] = [{}]
    sizes = [1.0]
    while len(boxes) < leaves:
        leaf, name = rng.choice(len(boxes), p=sizes), FEATURES[rng.integers(len(FEATURES))]
        box, size, share = boxes.pop(leaf), sizes.pop(leaf), rng.uniform(0.3, 0.7)
        whole = box.get(name, Interval())
        cut = round(max(whole.low, 0) * (1 - share) + min(whole.high, 1) * share, 6)
        boxes += [box | {name: whole & Interval(high=cut)}, box | {name: whole & Interval(low=cut)}]
        sizes += [size * share, size * (1 - share)]
    tests = [" and ".join(interval.describe(name) for name, interval in box.items()) for box in boxes[1:]]
    return "reward r {\n" + "".join(f"when {test} -> {rng.normal():.2f}\n" for test in tests) + "otherwise -> 0\n}"


def formulas(rng: np.random.Generator) -> str:
    """20 rules with a derived feature, compared expressions, and a formula for every value."""
    lines = [
        f"when abs(angle - {a}) < 0.3 and ({b} * {c} > 0.4 or not {a} >= 0.2) -> -{b} ** 2 - 0.1 * abs({c})"
        for a, b, c in rng.choice(list(FEATURES), (19, 3))
    ]
    return "\n".join(["feature angle = atan2(a, b)", "reward r {", *lines, "otherwise -> -angle", "}"])


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    def clock() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def once() -> float:
        start = clock()
        for _ in range(repeats):
            work()
        return (clock() - start) / repeats

    return statistics.median(once() for _ in range(5))


def by_select(rules: Rules, columns: dict[str, np.ndarray]) -> np.ndarray:
    masks = []
    for rule in rules.rules[:-1]:
        tests = [columns[name] >= each.low for name, each in rule.ranges.items() if np.isfinite(each.low)]
        tests += [columns[name] < each.high for name, each in rule.ranges.items() if np.isfinite(each.high)]
        masks.append(np.logical_and.reduce(tests))
    return np.select(masks, [rule.constant for rule in rules.rules[:-1]], 0)


def main() -> None:
    rng = np.random.default_rng(0)
    table = rng.random((len(FEATURES), STEPS))
    columns, rows = dict(zip(FEATURES, table, strict=True)), np.ascontiguousarray(table.T)
    small, medium, large, worked = (
        Rules.parse(text) for text in (*(tree(n, rng) for n in (12, 20, 5000)), formulas(rng))
    )
    assert (by_select(medium, columns) == medium.evaluate(columns)[1]).all()
    fitted = DecisionTreeRegressor(max_leaf_nodes=20).fit(rows[:20_000], medium.evaluate(columns)[1][:20_000])
    few, step = ({name: column[rows] for name, column in columns.items()} for rows in (slice(8), 0))
    edited = Rules.parse(large.text.replace("{\n", "{\nwhen a > 0.9 and b < 0.1 -> 9\n"))

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rules.pbrl")
        file.write_text(medium.text)
        command = [Path(sys.executable).with_name("pbrl"), "check", file]
        timings = {
            "20 range rules, a million steps": seconds(lambda: medium.evaluate(columns)),
            "  the same by numpy.select": seconds(lambda: by_select(medium, columns)),
            "  scikit-learn's predict, 20 leaves": seconds(lambda: fitted.predict(rows)),
            "20 rules with formulas, a million steps": seconds(lambda: worked.evaluate(columns)),
            "12 range rules, 8 steps": seconds(lambda: small.evaluate(few), 2000),
            "12 range rules, one step": seconds(lambda: small.reward(step), 5000),
            "check 20 rules": seconds(lambda: check(medium.text), 20),
            "  as `pbrl check`, start-up included": seconds(
                lambda: subprocess.run(command, check=True, capture_output=True)
            ),
            "  in the language server, with completions": seconds(
                lambda: visible(Document(medium.text, str(file), lambda _: None), 20, 10), 20
            ),
            "check 5,000 rules": seconds(lambda: check(large.text)),
            "format 5,000 rules": seconds(lambda: format_source(large.text)),
            "diff 5,000 rules": seconds(lambda: diff(large, edited)),
        }
    for name, taken in timings.items():
        print(f"{name:42}{taken * 1000:12.3f} ms")


if __name__ == "__main__":
    main()
