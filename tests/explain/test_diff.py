import random

import numpy as np

from pbrl_dsl import Rules, SourceError
from pbrl_tui.explain.diff import diff


def rules_of(text):
    above, _, rules = text.rpartition("|")
    return Rules.parse(f"{above}\nreward r {{ {rules} }}".replace(";", "\n"))


def lines(old, new):
    return diff(rules_of(old), rules_of(new)).lines()


def test_a_moved_threshold():
    assert lines("when x >= 1 and y < 2 -> 1; otherwise -> 0", "when x >= 1.5 and y < 2 -> 1; otherwise -> 0") == [
        "Where 1 <= x < 1.5 and y < 2: the reward falls from 1 to 0 (rule 1 -> rule 2)."
    ]


def test_how_rules_are_written_does_not_matter():
    assert lines("when abs(x) > 1 -> 2 +- 1; otherwise -> 0", "when -1 <= x <= 1 -> 0.0; otherwise -> 1 + 1") == [
        "Both give the same reward on every step."
    ]


def test_values_actions_and_comparisons_of_features():
    assert lines("otherwise -> 0", "otherwise -> -x") == ["Everywhere: the reward changes from 0 to -x (rule 1)."]
    assert lines("otherwise -> 0", "when action == 2 or x > y -> 0; otherwise -> 1") == [
        "Where not x > y and action != 2: the reward rises from 0 to 1 (rule 1 -> rule 2)."
    ]


def test_formulas_are_compared_term_by_term():
    old = "otherwise -> 2 * x - 0.5 * abs(y) + 1"
    assert lines(old, "otherwise -> 1 - abs(y) * 0.5 + x + x + 0 * z") == ["Both give the same reward on every step."]
    assert lines(old, "otherwise -> 3 * x pinned + 1 - 4 * (y + z)") == [
        "Everywhere: the term -0.5 * abs(y) is gone, the weight of x rises from 2 to 3 and the term -4 * (y + z) is new"
        " (rule 1).",
        "Now pinned: the term 3 * x",
    ]


def test_absorbing_states():
    assert lines("otherwise -> 1", "when ended and vy < -0.5 -> -3; otherwise -> 1") == [
        "Where ended and vy < -0.5: the reward falls from 0 to -3 (no rule -> rule 1)."
    ]


def test_a_redefined_feature_is_not_taken_for_the_old_one():
    rules = "|when a > 1 -> 1; otherwise -> 0"
    assert lines("feature a = x" + rules, "feature a = 2 * x" + rules) == [
        "Where a <= 1 and a' > 1: the reward rises from 0 to 1 (rule 2 -> rule 1).",
        "Where a > 1 and a' <= 1: the reward falls from 1 to 0 (rule 1 -> rule 2).",
        "a has changed: a is x, and the new a' is 2 * x.",
    ]


def test_pins_and_ignores_are_noted():
    assert lines("when x > 1 -> 1; otherwise -> 0", "ignore y|pin when x > 1 -> 1; otherwise -> 0")[1:] == [
        "Now ignored: y",
        "Now pinned: when x > 1 -> 1",
    ]


def test_intricate_conditions_fall_back_to_listing_rules():
    test = " and ".join(f"(a{i} > 0 or b{i} > 0)" for i in range(12))
    difference = diff(rules_of("otherwise -> 0"), rules_of(f"when {test} -> 1; otherwise -> 0"))
    assert not difference.exact
    assert difference.lines()[1:] == [f"Added: when {test} -> 1"]


def test_the_changes_cover_exactly_the_steps_whose_reward_differs():
    rng = random.Random(0)

    def comparison():
        name, symbol = rng.choice(["x", "y", "abs(x)"]), rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return rng.choice(["ended", *[f"{name} {symbol} {rng.randint(-2, 2)}"] * 7])

    def reward():
        tests = [f"{comparison()} {rng.choice(['and', 'or', 'and not'])} {comparison()}" for _ in range(3)]
        try:
            return rules_of("".join(f"when {test} -> {rng.randint(0, 2)};" for test in tests) + "otherwise -> 1")
        except SourceError:
            return reward()

    steps = dict(zip(("x", "y", "ended"), np.mgrid[-3:3.5:0.5, -3:3.5:0.5, :2].reshape(3, -1), strict=True))
    for _ in range(60):
        old, new = reward(), reward()
        stated = np.zeros(len(steps["x"]))
        for change in diff(old, new).changes:
            gain = change.after.constant - change.before.constant
            stated += rules_of(f"when {change.where or 'true'} -> {gain}; otherwise -> 0").evaluate(steps)[1]
        assert (stated == new.evaluate(steps)[1] - old.evaluate(steps)[1]).all()
