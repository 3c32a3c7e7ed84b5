import copy
import math
import random

import numpy as np
import pytest

from pbrl_dsl import Interval, RewardError, Rules, SourceError

UPRIGHT = """
pbrl 1
env "Pendulum-v1"
horizon 200
revision 7
features cos_theta, sin_theta, theta_dot, torque
feature angle = atan2(sin_theta, cos_theta)
ignore sin_theta
reward upright {
  pin when abs(theta_dot) > 7                   -> -2  # kept
  when -0.3 <= angle < 0.3 and not torque > 1.5 -> 1 +- 0.08
  when cos_theta >= 0.5 or abs(theta_dot) < 1   -> 0.2
  otherwise                                     -> -abs(angle)
}
"""


def rules_of(*lines, above=""):
    return Rules.parse(above + "\nreward r {\n" + "\n".join(lines) + "\n}")


def evaluate(rules, **columns):
    """Evaluate a few rows, and require the same of the path for many rows and of the one for a single step."""
    few = {name.replace("next_", "next."): np.array(column, float) for name, column in columns.items()}
    index, reward = rules.evaluate(few)
    many = rules.evaluate({name: np.tile(column, 40) for name, column in few.items()})
    assert (many[0] == np.tile(index, 40)).all() and (many[1] == np.tile(reward, 40)).all()
    assert [rules.reward({name: few[name][row] for name in few}) for row in range(len(index))] == list(reward)
    return list(index), list(reward)


def test_a_file_reads_as_data():
    rules = Rules.parse(UPRIGHT)
    assert (rules.name, rules.env, rules.horizon, rules.revision) == ("upright", "Pendulum-v1", 200, 7)
    assert rules.ignored == ("sin_theta",)
    assert str(rules.derived["angle"]) == "atan2(sin_theta, cos_theta)"
    assert set(rules.needs) == set(rules.features)
    pinned, ranged, either, last = rules.rules
    assert (pinned.pinned, pinned.comment, pinned.line, pinned.constant) == (True, "kept", 10, -2)
    assert ranged.ranges == {"angle": Interval(-0.3, 0.3), "torque": Interval(high=1.5, includes_high=True)}
    assert str(ranged) == "when -0.3 <= angle < 0.3 and not torque > 1.5 -> 1 +- 0.08"
    assert either.ranges is None
    assert (last.condition, last.then, last.constant) == (None, "-abs(angle)", None)
    assert copy.deepcopy(rules).rules == rules.rules


def test_the_first_rule_that_matches_pays():
    columns = {
        "cos_theta": [1, 1, 1, 0],
        "sin_theta": [0, 0, 0, -1],
        "theta_dot": [-8, 2, 2, 2],
        "torque": [0, 0, 2, 0],
    }
    assert evaluate(Rules.parse(UPRIGHT), **columns) == ([0, 1, 2, 3], [-2, 1, 0.2, -math.pi / 2])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + x * 3", 7),
        ("10 - x - 3", 5),
        ("12 / x / 3", 2),
        ("-x ** 2", -4),
        ("x ** 3 ** 2", 512),
        ("x ** -1", 0.5),
        ("-7 % (x + 1)", 2),
        ("1_000 * .5e-2 + x", 7),
        ("min(3, x, 4) + max(x, 5)", 7),
        ("clip(x, -1, 1) + sign(-x) + floor(x / 3) + ceil(x / 3) + round(2.5)", 3),
        ("hypot(x + 1, 4) + sqrt(x * 8) + log2(x)", 10),
        ("cos(pi * x) + degrees(atan2(0, -x))", 181),
        ("if(x > 1 and not x > 3, 5, log(-x))", 5),
    ],
)
def test_arithmetic(text, value):
    assert evaluate(rules_of(f"otherwise -> {text}"), x=[2]) == ([0], [value])


def test_thresholds_are_compared_in_float64():
    rules = rules_of("when x >= 0.7 -> 1", "otherwise -> 0")
    assert list(rules.evaluate({"x": np.full(40, 0.7, np.float32)})[1]) == [0] * 40
    assert evaluate(rules, x=[0.7, np.nextafter(0.7, 0)])[1] == [1, 0]


def test_keywords_and_functions_can_name_features():
    rules = rules_of("when pin > reward and andy < min(min, env) -> to", "otherwise -> θ")
    assert set(rules.needs) == {"pin", "reward", "andy", "min", "env", "to", "θ"}


def test_next_reaches_through_derived_features():
    above = "feature size = abs(x)\nfeature big = size > 2\nfeature unused = y"
    rules = rules_of("when next.big and not big -> 10", "otherwise -> next.size - size", above=above)
    assert set(rules.needs) == {"x", "next.x"}
    assert evaluate(rules, x=[1, -3, 1], next_x=[-3, 4, -2])[1] == [10, 1, 1]
    derived = rules.derive({"x": np.array([-1.0, 3.0])})
    assert {name: list(column) for name, column in derived.items()} == {"size": [1, 3], "big": [0, 1]}


def test_only_rules_that_mention_ended_see_resting_steps():
    rules = rules_of(
        "when x > 5 -> 9", "when crashed -> -3", "otherwise -> 1", above="feature crashed = ended and x > 0"
    )
    assert [rule.absorbing for rule in rules.rules] == [False, True, False]
    assert evaluate(rules, x=[6, 6, -1, -1], ended=[0, 1, 1, 0]) == ([0, 1, -1, 2], [9, -3, 0, 1])
    assert evaluate(rules, x=[1]) == ([2], [1])


@pytest.mark.parametrize(
    "lines",
    [
        ["when x > 0 and log(x) < 1 -> 1", "otherwise -> 0"],
        ["when log(x) < 1 and x > 0 -> 1", "otherwise -> 0"],
        ["when x <= 0 -> 0", "when log(x) < 1 -> 1 / x", "otherwise -> 0"],
    ],
)
def test_a_guarded_nan_does_no_harm(lines):
    assert evaluate(rules_of(*lines), x=[-1, 0, 1, 9])[1] == [0, 0, 1, 0]


@pytest.mark.parametrize("length", [3, 40_000])
@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("when sqrt(x) > 5 -> 1", "compares a NaN"),
        ("when not sqrt(x) > 5 -> 1", "compares a NaN"),
        ("when sqrt(x) != 5 -> 1", "compares a NaN"),
        ("when x < 5 -> 1 / (x + 1)", "gives a reward of inf"),
        ("when x < 5 -> if(sqrt(x) > 1, 1, 0)", "gives a reward of nan"),
    ],
)
def test_a_reward_that_is_not_finite_names_its_rule_and_step(rule, words, length):
    rules, x = rules_of("when x > 100 -> 0", rule, "otherwise -> 0"), np.ones(length)
    x[-2:] = -1
    with pytest.raises(RewardError, match=rf"<rules>:4: rule 2 .* {words} where x = -1") as caught:
        rules.evaluate({"x": x})
    assert (caught.value.rule, caught.value.row) == (1, length - 2)
    with pytest.raises(RewardError, match=words):
        rules.reward({"x": -1})


def test_require_points_at_what_is_missing():
    rules = rules_of("when sped > 1 -> next.push", "otherwise -> 0")
    with pytest.raises(SourceError) as caught:
        rules.require(["speed", "push", "next.speed"])
    misspelt, action = caught.value.diagnostics
    assert (misspelt.span.line, misspelt.span.column, misspelt.hint) == (3, 6, "Did you mean speed?")
    assert action.message == "there is no next.push"


def test_random_conditions_agree_with_python():
    rng = random.Random(0)

    def number(depth):
        if depth == 0 or rng.random() < 0.4:
            return rng.choice(["x", "y", "x", "y", "1", "2"])
        form = rng.choice(["{} + {}", "{} - {}", "{} * {}", "({} - {})", "-{}", "abs({})", "max({}, {})"])
        return form.format(number(depth - 1), number(depth - 1))

    def condition(depth):
        if depth == 0:
            tests = [f" {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {number(2)}" for _ in range(rng.randint(1, 2))]
            return f"x * {number(1)}" + "".join(tests)
        form = rng.choice(["{} and {}", "{} or {}", "({} or {})", "not {}", "not ({} and {})"])
        return form.format(condition(depth - 1), condition(rng.randrange(depth)))

    x, y = (grid.ravel() for grid in np.mgrid[-3:4.0, -3:4.0])
    for _ in range(300):
        test, value = condition(rng.randint(0, 3)), number(3)
        python = eval(f"lambda x, y: ({value}) if ({test}) else 0.5")
        expected = list(map(python, x, y))
        try:
            rules = rules_of(f"when {test} -> {value}", "otherwise -> 0.5")
        except SourceError as error:
            assert error.diagnostics[0].code == "impossible" and set(expected) == {0.5}
            continue
        assert list(rules.evaluate({"x": x, "y": y})[1]) == expected
        assert [rules.reward({"x": a, "y": b}) for a, b in zip(x, y, strict=True)] == expected
        assert rules_of(*map(str, rules.rules)).rules == rules.rules


def test_five_thousand_rules_and_a_long_sum_work():
    rules = rules_of(
        *(f"when x < {bound} -> {bound}" for bound in range(5000)), f"otherwise -> {' + '.join('x' * 2000)}"
    )
    assert evaluate(rules, x=[-1, 2500.5, 5000]) == ([0, 2501, 5000], [0, 2501, 10**7])
