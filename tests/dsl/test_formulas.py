from dataclasses import replace

import numpy as np
import pytest

from pbrl_dsl import Rules, SourceError, Term, check, format_source, with_version

LEARNT = """\
feature gap = hypot(hand_x - handle_x, hand_y - handle_y, hand_z - handle_z)

reward learnt {
  when ended        -> -1.2 +- 0.3
  when opened > 0.9 -> 2.5 +- 0.2
  otherwise         -> -5.7 * gap               # 58% of the variation
                       + 0.9 * min(speed, 1.3)  # 31%
}
"""
GAIT = """\
reward gait {                                   # pbrl teach ENV --set rules=gait.pbrl
  when ended -> -?
  otherwise  -> ? * vx - ? * effort - ? * abs(pitch)
}
"""
COLUMNS = {"x": np.array([1.0, -2.0, 3.5]), "y": np.array([4.0, 5.0, -3.0])}


def paying(value):
    return Rules.parse(f"reward r {{\notherwise -> {value}\n}}")


@pytest.mark.parametrize("text", [LEARNT, GAIT])
def test_formulas_and_forms_are_sound_and_formatted(text):
    assert not check(text)
    assert format_source(text) == text


def test_a_value_goes_on_in_lines_that_start_with_a_sign():
    rules = Rules.parse(LEARNT)
    step = {"hand_x": 2, "hand_y": 3, "hand_z": 6, "handle_x": 0, "handle_y": 0, "handle_z": 0, "opened": 0, "speed": 2}
    assert rules.reward(step) == -5.7 * 7 + 0.9 * 1.3
    assert [(term.text, term.weight, term.spread, term.line, term.comment) for term in rules.rules[2].terms] == [
        ("-5.7 * gap", -5.7, None, 6, "58% of the variation"),
        ("0.9 * min(speed, 1.3)", 0.9, None, 7, "31%"),
    ]
    assert rules.rules[0].terms == (Term(-1.2, spread=0.3, line=4),)


@pytest.mark.parametrize(
    ("value", "terms"),
    [
        ("x - y", [(1, "x"), (-1, "y")]),
        ("x * -2 / y", [(-2, "x / y")]),
        ("3 / x - -1", [(3, "1 / x"), (1, "None")]),
        ("-x ** 2 + 2 * (x + y)", [(-1, "x ** 2"), (2, "x + y")]),
        ("1 +- 0.5\n- x % 3", [(1, "None"), (-1, "x % 3")]),
        ("-x % 3 - (x - y)", [(1, "-x % 3"), (-1, "x - y")]),
    ],
)
def test_terms_add_up_to_the_value_and_can_be_written_back(value, terms):
    rules = paying(value)
    (rule,) = rules.rules
    assert [(term.weight, str(term.factor)) for term in rule.terms] == terms
    reward = rules.evaluate(COLUMNS)[1]
    assert sum(rules.compute(term.value, COLUMNS) for term in rule.terms) == pytest.approx(reward)
    backwards = Rules.parse(f"reward r {{\n{rule.with_terms(rule.terms[::-1]).text}\n}}")
    assert backwards.evaluate(COLUMNS)[1] == pytest.approx(reward)


def test_terms_keep_their_notes_when_others_change():
    (rule,) = paying("2 * x +- 0.1  # one\n\n# + 7\n- y pinned # two\n+ 3 +- 1").rules
    first, second, third = rule.terms
    assert str(rule) == "otherwise -> 2 * x +- 0.1 - y pinned + 3 +- 1"
    changed = rule.with_terms([second, replace(first, weight=-1)])
    assert changed.text == "otherwise -> -y pinned  # two\n- 1 * x +- 0.1  # one"
    assert (rule.with_terms([third]).spread, str(rule.with_terms([]))) == (1, "otherwise -> 0")


def test_a_quotient_reads_as_it_was_written():
    assert paying("x - 3 / y").rules[0].terms[1].text == "-3 / y"


def test_pinned_can_still_name_a_feature():
    assert paying("pinned * 2 pinned + pinned").reward({"pinned": 1}) == 3


def test_a_form_matches_steps_but_gives_no_reward():
    form = Rules.parse(GAIT)
    columns = {"vx": np.ones(2), "effort": np.ones(2), "pitch": np.ones(2), "ended": np.array([0.0, 1.0])}
    assert [(term.weight, term.unknown) for term in form.rules[1].terms] == [(1, True), (-1, True), (-1, True)]
    assert list(form.match(columns)) == [1, 0] and form.rules[0].constant is None
    form.require(columns, to_fit=True)
    for use in (form.require, form.evaluate, form.reward):
        with pytest.raises(SourceError, match=r":2:18: error: rules with a \? are not a reward yet"):
            use(columns)


@pytest.mark.parametrize(
    ("value", "version"),
    [
        ("-1 +- 2", 1),
        ("max(x,\n-y) - 1", 1),
        ("x\n- 1", 2),
        ("(x\n- 1)", 2),
        ("2 * x +- 1", 2),
        ("1 pinned", 2),
        ("?", 2),
    ],
)
def test_a_file_states_the_lowest_version_that_reads_it(value, version):
    old, new = (f"pbrl {number}  # why\n{paying(value).text}" for number in (1, 2))
    assert with_version(old) == with_version(new) == (old, new)[version - 1]
    assert [(each.code, each.severity) for each in check(old)] == [("version", "warning")] * (version - 1)
    assert not check(new)
    assert Rules.parse(old).rules == Rules.parse(new).rules
