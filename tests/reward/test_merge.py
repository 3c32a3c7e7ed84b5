"""What an edit means."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_dsl import Rules
from pbrl_tui.reward.editing.constraints import Constraints, Statement
from pbrl_tui.reward.editing.merge import merge
from pbrl_tui.reward.editing.rewrite import delete, toggle_pin
from pbrl_tui.reward.text import stamped

BASE = """\
revision 3
features x, y

reward food {
  when x >= 8 and y >= 8 -> 1 +- 0.1   # 5% of steps, 4 labels
  when y < 3             -> -1 +- 0.2  # 20% of steps, 4 labels
  when x >= 8 and 3 <= y < 8 -> 0.5
  otherwise              -> 0.1        # 60% of steps, 4 labels
}
"""
LATER = """\
revision 4
features x, y

reward food {
  when x >= 7.5 and y >= 8 -> 0.9
  when y < 2.5             -> -0.8
  otherwise                -> 0.2
}
"""
GRID = dict(zip("xy", np.random.default_rng(0).uniform(0, 10, (2, 2000)), strict=True))


def merged(saved, base=BASE, latest=None):
    base, saved, latest = (Rules.parse(each) for each in (base, saved, latest or base))
    return merge(base, saved, latest, Constraints.of(latest)).rules


def in_turn(*saves):
    """What comes of these saves, all from editors that opened BASE."""
    base = latest = Rules.parse(BASE)
    constraints = Constraints.of(base)
    for saved in saves:
        latest, constraints, *_ = merge(base, Rules.parse(saved), latest, constraints)
    return latest


def on_top(rule):
    return BASE.replace("reward food {", f"reward food {{\n{rule}")


def pins(rules):
    return [f"{rule.when} -> {rule.then}" for rule in rules.rules if rule.pinned]


def same_reward(a, b):
    return np.array_equal(a.evaluate(GRID)[1], Rules.parse(b).evaluate(GRID)[1])


@pytest.mark.parametrize(
    ("old", "new", "pinned"),
    [
        ("-> -1 +-", "-> -5 +-", "y < 3 -> -5"),
        ("y < 3 ", "y < 2 ", "y < 2 -> -1"),
        ("when y < 3", "pin when y < 3", "y < 3 -> -1"),
        ("reward food {", "reward food {\nwhen x < 1 -> -abs(y)", "x < 1 -> -abs(y)"),
        ("-> 0.1 ", "-> 0.3 ", "x < 8 and y >= 3 -> 0.3"),
    ],
)
def test_only_what_changed_is_pinned_and_the_reward_is_as_saved(old, new, pinned):
    saved = BASE.replace(old, new)
    assert [set(pin.replace(" ->", " and").split(" and ")) for pin in pins(merged(saved))] == [
        set(pinned.replace(" ->", " and").split(" and "))
    ]
    assert same_reward(merged(saved), saved)


@pytest.mark.parametrize(
    ("old", "new"),
    [("+- 0.2", "+- 0.5"), ("y < 3 ", "y<3.0"), ("x >= 8 and y >= 8", "y >= 8 and x >= 8"), ("\n", "\r\n")],
)
def test_a_change_of_spelling_pins_nothing(old, new):
    assert pins(merged(BASE.replace(old, new))) == []


def test_a_rule_added_below_learnt_ones_is_pinned_for_the_steps_that_they_leave_it():
    saved = BASE.replace("  otherwise", "  # stay off the wall\n  when x > 1 -> -2 # it hurts\n  otherwise")
    rules = merged(saved)
    assert (pins(rules), rules.rules[0].comment) == (["x > 1 and x < 8 and y >= 3 -> -2"], "it hurts")
    assert rules.text.splitlines()[rules.rules[0].line - 2].strip() == "# stay off the wall"
    assert same_reward(rules, saved)


def test_a_rule_that_can_never_fire_stays_as_a_comment():
    rules = merged(BASE.replace("  otherwise", "  when x > 9 -> -2 # it hurts\n  otherwise"))
    assert pins(rules) == [] and "when x > 9 -> -2" in rules.text and "# it hurts" in rules.text


CONDITIONS = [
    "x > 1",
    "y < 5 or x > 9",
    "x < y",
    "abs(x - 5) < 2",
    "low",
    "ended",
    "ended or y > 6",
    "not ended and x < 4",
]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from(CONDITIONS)), max_size=3),
    st.sets(st.integers(0, 5), max_size=2),
    st.sampled_from(["0.1", "7", "x"]),
)
def test_a_save_pays_every_step_as_it_is_written_and_its_pins_alone_decide_the_same_steps(added, deleted, otherwise):
    def text(lines):
        return "\n".join(["feature low = y < 4", "reward r {", *lines, "}"])

    old = ["pin when x < 0.5 -> 3", "when ended and x >= 5 -> 2", "when ended and x < 5 -> -2"]
    old += ["when x >= 8 and y >= 8 -> 1", "when y < 3 -> -1", "when x >= 8 and 3 <= y < 8 -> 0.5"]
    new = [line for number, line in enumerate(old) if number not in deleted]
    for number, (place, condition) in enumerate(added):
        new.insert(place, f"when {condition} -> {100 + number}")
    saved = text([*new, f"otherwise -> {otherwise}"])
    rules = merged(saved, text([*old, "otherwise -> 0.1"]))
    steps = GRID | {"ended": np.arange(2000) % 2 * 1.0}
    written = Rules.parse(saved).evaluate(steps)[1]
    assert np.array_equal(rules.evaluate(steps)[1], written)
    assert np.array_equal(Constraints.of(rules).rules.evaluate(steps)[1] >= 100, written >= 100)


@pytest.mark.parametrize("order", [1, -1])
def test_two_editors_who_add_overlapping_rules_both_keep_them(order):
    rules = in_turn(*[on_top("when y > 5 -> -1"), on_top("when y > 9 -> -10")][::order])
    assert [rules.reward({"x": 0, "y": y}) for y in (4, 6, 9.5)] == [0.1, -1, -10]


def test_a_change_of_a_learnt_rule_leaves_another_editors_pin_on_its_feature():
    rules = in_turn(on_top("when y < 1 -> -9"), BASE.replace("-> -1 +-", "-> -5 +-"))
    assert pins(rules) == ["y < 1 -> -9", "y < 3 -> -5"]


def test_two_editors_both_keep_their_comments():
    rules = in_turn("# first\n" + BASE, BASE.replace("60% of steps, 4 labels", "60% of steps, 4 labels  # second"))
    assert rules.text.startswith("# first\n") and rules.rules[-1].comment == "60% of steps, 4 labels  # second"


def test_a_changed_rule_loses_the_learners_evidence():
    assert merged(BASE.replace("-> -1 +-", "-> -5 +-")).rules[0].comment == ""


def without(text, words):
    return "".join(line for line in text.splitlines(keepends=True) if words not in line)


def test_a_pin_holds_the_place_of_a_deleted_rule_until_it_is_deleted_too():
    saved = without(BASE, "when y < 3")
    rules = merged(saved)
    assert pins(rules) == ["y < 3 -> 0.1"]
    assert same_reward(rules, saved)
    assert pins(merged(without(rules.text, "pin when"), rules.text)) == []


def test_a_deletion_is_not_mistaken_for_the_change_of_a_rule_added_elsewhere():
    saved = without(BASE, "when y < 3").replace("reward food {", "reward food {\nwhen y > 9.5 -> 4")
    assert pins(merged(saved)) == ["y > 9.5 -> 4", "y < 3 -> 0.1"]


def test_a_deleted_rule_on_an_ignored_feature_needs_no_pin():
    rules = merged(without(BASE, "when y < 3") + "ignore y\n")
    assert (pins(rules), rules.ignored) == ([], ("y",))


def test_a_deleted_rule_about_the_end_leaves_the_absorbing_state_worth_nothing():
    base = BASE.replace("reward food {", "reward food {\nwhen ended -> -3")
    assert pins(merged(BASE, base)) == ["ended -> 0"]


def test_a_file_written_afresh_is_pinned_whole():
    assert pins(merged("reward mine { otherwise -> -hypot(x - 9, y - 9) }")) == ["otherwise -> -hypot(x - 9, y - 9)"]


def test_a_changed_otherwise_is_exact_where_it_is_no_box():
    base = "reward r {\nwhen x >= 8 and y >= 8 -> 1\notherwise -> 0\n}"
    saved = base.replace("-> 0", "-> -1")
    assert pins(merged(saved, base)) == ["not (x >= 8 and y >= 8) -> -1"]


def test_a_stale_save_pins_only_its_change_and_keeps_what_was_learnt_since():
    rules = merged(BASE.replace("-> -1 +-", "-> -5 +-"), latest=LATER)
    assert pins(rules) == ["y < 3 -> -5"]
    assert [rule.then for rule in rules.rules[1:]] == ["0.9", "-0.8", "0.2"]


def test_two_stale_editors_both_get_their_way():
    first = merged(BASE.replace("-> -1 +-", "-> -5 +-").replace("\nreward", "feature d = x - y\nignore x\nreward"))
    second = merged(BASE.replace("-> 1 +-", "-> 2 +-") + "ignore y", latest=first.text)
    assert pins(second) == ["x >= 8 and y >= 8 -> 2", "y < 3 -> -5"]
    assert (list(second.derived), second.ignored) == (["d"], ("y", "x"))


def test_a_second_thought_from_an_editor_that_never_reloaded_replaces_the_first():
    assert pins(in_turn(BASE.replace("y < 3 ", "y < 4 "), BASE.replace("y < 3 ", "y < 2 "))) == ["y < 2 -> -1"]


def test_a_stale_save_does_not_bring_back_a_pin_that_was_lifted_meanwhile():
    base = BASE.replace("when y < 3", "pin when y < 3")
    assert pins(merged(base.replace("-> 0.5", "-> 0.6"), base, LATER)) == ["x >= 8 and 3 <= y < 8 -> 0.6"]


def test_stamping_replaces_or_adds_the_revision():
    assert stamped(BASE.replace("3\n", "3  # mine\n", 1), 19).startswith("revision 19  # mine\nfeatures")
    assert stamped("pbrl 1\nreward r { otherwise -> 0 }", 2) == "pbrl 1\nrevision 2\nreward r { otherwise -> 0 }"


FORMULA = """\
pbrl 2
feature gap = hypot(x - 5, y - 5)

reward learnt {
  when x > 9 -> 2 +- 0.2               # 10% of steps, 4 labels
  otherwise  -> -0.5 * gap +- 0.1      # 58% of the variation
                + 0.9 * min(y, 3) +- 0.2  # 31%
                + 1.2
}
"""
REFIT = ["when x > 8 -> 1 + 0.2 * y", "otherwise -> -0.4 * gap +- 0.1\n+ 0.7 * min(y, 4) +- 0.1\n+ 0.3 * x\n+ 1"]


def edited(saved, base=FORMULA, latest=None):
    base, saved, latest = (Rules.parse(each) for each in (base, saved, latest or base))
    return merge(base, saved, latest, Constraints.of(latest))


def refitted(constraints, rules=REFIT):
    return Rules.parse(constraints.text([], [Statement("", rule) for rule in rules]))


@pytest.mark.parametrize(
    ("saved", "otherwise"),
    [
        (FORMULA, "-0.4 * gap +- 0.1 + 0.7 * min(y, 4) +- 0.1 + 0.3 * x + 1"),
        (FORMULA.replace("-0.5 *", "-3 *"), "-3 * gap pinned + 0.7 * min(y, 4) +- 0.1 + 0.3 * x + 1"),
        (FORMULA.replace("3) +- 0.2", "3) pinned"), "-0.4 * gap +- 0.1 + 0.9 * min(y, 3) pinned + 0.3 * x + 1"),
        (without(FORMULA, "min(y"), "-0.4 * gap +- 0.1 + 0 * min(y, 3) pinned + 0.3 * x + 1"),
        (FORMULA.replace("+ 1.2", "+ 5"), "-0.4 * gap +- 0.1 + 0.7 * min(y, 4) +- 0.1 + 0.3 * x + 5 pinned"),
        (
            FORMULA.replace("+ 1.2", "- x * y\n+ 1.2"),
            "-0.4 * gap +- 0.1 + 0.7 * min(y, 4) +- 0.1 + 0.3 * x + 1 - x * y pinned",
        ),
    ],
)
def test_an_edited_term_holds_through_a_refit_and_the_rest_is_learnt(saved, otherwise):
    edit = edited(saved)
    assert pins(edit.rules) == [] and same_reward(edit.rules, saved)
    after = refitted(edit.constraints)
    assert str(after.rules[-1]) == f"otherwise -> {otherwise}"
    assert edited(after.text + "# a thought", after.text).notes == []


def test_a_deleted_term_comes_back_in_no_rule_until_its_pin_is_deleted_too():
    edit = edited(without(FORMULA, "min(y"))
    assert refitted(edit.constraints).rules[0].then == "1 + 0 * min(y, 3)"
    assert edited(without(edit.rules.text, "min(y"), edit.rules.text).constraints.terms == ()
    assert edited(without(FORMULA, "min(y") + "ignore y").constraints.terms == ()


def test_a_pin_that_stands_in_several_rules_is_changed_or_lifted_in_any_of_them():
    both = refitted(edited(FORMULA.replace("0.9 *", "2 *")).constraints).text
    assert both.count("2 * min(y, 3) pinned") == 2
    assert edited(both.replace(" pinned", "", 1), both).constraints.terms == ()
    changed = edited(both.replace("2 * min", "5 * min", 1), both).constraints
    assert refitted(changed).text.count("5 * min(y, 3) pinned") == 2


def test_a_pinned_term_whose_rule_has_gone_moves_to_otherwise():
    constraints = edited(FORMULA.replace("2 +- 0.2", "2 + 4 * x pinned")).constraints
    assert refitted(constraints, ["otherwise -> y"]).rules[0].then == "y + 4 * x"


def test_a_pinned_term_about_the_end_keeps_to_rules_about_the_end():
    base = FORMULA.replace("when x > 9 -> 2 +- 0.2", "when ended and y > 1 -> 2 * x")
    constraints = edited(base.replace("2 * x", "3 * x"), base).constraints
    assert [str(rule) for rule in refitted(constraints, ["otherwise -> x"]).rules] == [
        "when ended -> 3 * x pinned",
        "otherwise -> x",
    ]


def test_a_terms_comment_stays_with_it_and_the_learners_goes_with_its_pin():
    edit = edited(FORMULA.replace("0.9 *", "2 *").replace("# 31%", "# 31%  # climb"))
    assert [term.comment for term in edit.rules.rules[1].terms] == ["58% of the variation", "climb", ""]
    assert [term.comment for term in refitted(edit.constraints).rules[1].terms] == ["", "climb", "", ""]


def test_stale_editors_keep_each_others_terms_and_the_later_wins_the_same_term():
    first = edited(FORMULA.replace("-0.5 *", "-3 *").replace("0.9 *", "2 *")).rules.text
    second = edited(FORMULA.replace("-0.5 *", "-7 *"), latest=first)
    assert str(second.rules.rules[1]) == "otherwise -> -7 * gap pinned + 2 * min(y, 3) pinned + 1.2"


def test_a_question_mark_makes_the_rules_a_form_and_the_last_reward_stands():
    edit = edited(FORMULA.replace("+ 1.2", "- ? * x"))
    assert list(map(str, edit.constraints.form_rules.rules)) == [
        "when x > 9 -> ?",
        "otherwise -> -? * gap + ? * min(y, 3) - ? * x",
    ]
    assert same_reward(edit.rules, FORMULA)
    base, saved = edit.rules, Rules.parse(edit.rules.text.replace("-0.5 *", "-3 *"))
    assert merge(base, saved, base, edit.constraints).constraints.form == edit.constraints.form
    assert merge(base, Rules.parse("reward r { otherwise -> ? }"), base, edit.constraints).constraints.form == ()


@pytest.mark.parametrize("key", [toggle_pin, delete])
def test_a_key_holds_a_term_and_the_same_key_lets_it_go(key):
    held = edited(key(Rules.parse(FORMULA), 1, 1))
    assert held.constraints.terms == (f"otherwise -> {0.9 * (key is toggle_pin):g} * min(y, 3) pinned",)
    assert edited(key(held.rules, 1, 1), held.rules.text).constraints.terms == ()


def test_keys_pin_and_delete_whole_rules_even_on_one_line():
    assert pins(edited(toggle_pin(Rules.parse(FORMULA), 0, None)).rules) == ["x > 9 -> 2"]
    assert pins(edited(delete(Rules.parse(BASE), 1, None), BASE).rules) == ["y < 3 -> 0.1"]
    assert Rules.parse(delete(Rules.parse("reward r { otherwise -> x - y }"), 0, 0)).reward({"x": 1, "y": 2}) == -2
