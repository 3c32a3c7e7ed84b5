"""Teachers who pay for progress, and endings that differ in kind."""

from dataclasses import replace

import numpy as np
import pytest
from labelled import table, teach, wander
from pytest import approx

from pbrl_dsl import Rules, check, format_source
from pbrl_tui.data.feedback import Clip
from pbrl_tui.explain.diff import diff
from pbrl_tui.reward.editing.constraints import Constraints
from pbrl_tui.reward.editing.merge import merge
from pbrl_tui.reward.learners import fit
from pbrl_tui.reward.queries import choose
from pbrl_tui.reward.smooth.potential import sparse
from pbrl_tui.settings import Learning


def walks(seed, names=("x", "y", "noise"), episodes=80, length=30):
    """Random walks, with what was observed after each step."""
    rng = np.random.default_rng(seed)
    paths = rng.normal(0, 0.2, (len(names), episodes, length + 1)).cumsum(axis=2) + rng.normal(
        0, 0.5, (len(names), episodes, 1)
    )
    steps = table([length] * episodes, **{name: path[:, :-1].ravel() for name, path in zip(names, paths, strict=True)})
    after = {f"next.{name}": path[:, 1:].ravel() for name, path in zip(names, paths, strict=True)}
    return replace(steps, columns=steps.columns | after)


def gain(steps):
    """Nearer to x = 0, and half as much for higher."""
    c = steps.columns
    return np.abs(c["x"]) - np.abs(c["next.x"]) + 0.5 * (c["next.y"] - c["y"])


STEPS, FRESH = walks(0), walks(1)
LABELS = teach(STEPS, gain(STEPS), 80)


def learnt(steps=STEPS, labels=LABELS, constraints=None, **settings):
    return Rules.parse(fit(steps, labels, Learning(**settings), constraints=constraints).text())


def match(rules):
    return np.corrcoef(rules.evaluate(FRESH.columns)[1], gain(FRESH))[0, 1]


def constraints_of(rules):
    """As a run stores them beside rules that have a learnt merit."""
    return replace(Constraints.of(rules), learnt=("merit", "progress"))


def edited(rules, old, new, latest=None):
    assert old in rules.text
    latest = latest or rules
    return merge(rules, Rules.parse(rules.text.replace(old, new, 1)), latest, constraints_of(latest)).constraints


@pytest.fixture(scope="module")
def early():
    return learnt(labels=LABELS[:50])


def test_a_doubtful_weight_leaves_what_it_explained_to_its_twin():
    # The first two are known only in sum. Without the second, the first is 1 + 0.99 × 0.5.
    covariance = np.array([[1, -0.99, 0], [-0.99, 1, 0], [0, 0, 1]])
    assert sparse(np.array([1.0, 0.5, 3.0]), covariance) == approx({0: 1.495, 2: 3.0})


@pytest.mark.parametrize("mistakes", [0, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_a_teacher_who_pays_for_progress_gets_rules_on_it(seed, mistakes):
    rules = learnt(labels=teach(STEPS, gain(STEPS), 100, seed, mistakes))
    assert list(rules.derived) == ["merit", "progress"] and len(rules.rules) <= 12
    assert all(rule.constant is not None for rule in rules.rules)
    assert rules.text == format_source(rules.text) and not check(rules.text)
    assert match(rules) > 0.85
    assert rules.derive(FRESH.columns)["progress"].std() == approx(1, abs=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_a_teacher_who_pays_for_states_gets_none(seed):
    labels = teach(STEPS, STEPS.columns["y"] - np.abs(STEPS.columns["x"]), 80, seed, mistakes=0.1)
    assert not learnt(labels=labels).derived


def test_a_slight_part_for_progress_is_left_out_however_sure():
    states = STEPS.columns["y"] - np.abs(STEPS.columns["x"])
    assert not learnt(labels=teach(STEPS, states + 5 * gain(STEPS), 600)).derived


@pytest.mark.parametrize("settings", [{"learner": "paper"}, {"features": ("x", "y")}])
def test_the_paper_and_a_list_of_features_keep_to_what_was_recorded(settings):
    assert not learnt(**settings).derived


def test_an_ignored_feature_stays_out_of_merit():
    rules = learnt(constraints=Constraints(ignored=("y",)))
    assert "next.x" in rules.needs and not {"y", "next.y"} & set(rules.needs)


def test_a_reward_that_is_all_pinned_gains_no_features():
    assert not learnt(constraints=Constraints(pins=("pin otherwise -> x",))).derived


def test_a_recorded_feature_keeps_its_name():
    assert list(learnt(walks(0, ("x", "y", "progress"))).derived) == ["merit_2", "progress_2"]


def test_pairs_are_chosen_among_episodes_newer_than_the_merit():
    clips = [Clip(episode) for episode in range(FRESH.episodes)]
    mean, _ = fit(STEPS, LABELS, Learning()).utilities(FRESH, clips)
    assert np.corrcoef(mean, FRESH.totals(gain(FRESH)))[0, 1] > 0.95
    assert len(choose("optimistic", fit(STEPS, LABELS, Learning()), FRESH, clips, [], 3, np.random.default_rng(0))) == 3


def test_merit_is_learnt_afresh_and_goes_when_the_labels_have_no_use_for_it(early):
    assert early.derived["merit"] != learnt().derived["merit"]
    assert learnt(constraints=constraints_of(early)).text == learnt().text
    assert not learnt(labels=teach(STEPS, STEPS.columns["y"], 80), constraints=constraints_of(early)).derived


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("reward learnt {", "reward learnt {\n when progress < -2 -> -5"),
        ("reward learnt {", "feature calm = abs(progress) < 1\nreward learnt {"),
        ("reward learnt {", "ignore progress\nreward learnt {"),
        ("feature merit = ", "feature merit = 0.1 * y + "),
    ],
)
def test_merit_stays_as_it_is_once_the_person_has_changed_it_or_built_on_it(early, old, new):
    constraints = edited(early, old, new)
    rules = learnt(constraints=constraints)
    assert rules.derived == constraints.rules.derived
    assert any("progress" in rule.when for rule in rules.rules) == ("ignore" not in new)


def test_a_save_from_a_stale_editor_leaves_merit_to_the_learner(early):
    latest = learnt()
    constraints = edited(
        early, "reward learnt {", "feature low = y < -9 # my note\nreward learnt {\n when low -> -5", latest
    )
    assert constraints.rules.derived["merit"] == latest.derived["merit"] and "# my note" in constraints.rules.text
    assert learnt(labels=LABELS[:50], constraints=constraints).derived["merit"] == early.derived["merit"]


@pytest.mark.parametrize("seed", range(3))
def test_an_ending_at_exactly_zero_is_told_from_one_that_is_merely_near(seed):
    steps = wander(seed, horizon=30)
    ended, x = steps.columns["ended"] > 0, steps.columns["x"]
    x[ended] *= 0.01 * (np.arange(steps.episodes) % 6 > 0)
    rules = learnt(steps, teach(steps, 0.3 * steps.columns["y"] * ~ended + (ended & (x == 0)), 50, seed))
    absorbing_steps = {"x": np.array([0, 0.002, -0.002]), "y": np.zeros(3), "noise": np.zeros(3), "ended": np.ones(3)}
    at_zero, *near = rules.evaluate(absorbing_steps)[1]
    assert at_zero > max(near) + 1


def test_two_fits_are_compared_at_the_same_progress(early):
    later = learnt()
    difference = diff(early, later)
    assert 0 < len(difference.changes) < len(early.rules) + len(later.rules)
    assert f"merit was {early.derived['merit']}, and is now {later.derived['merit']}." in difference.notes
    stretched = Rules.parse(early.text.replace("feature merit = ", "feature merit = y + "))
    assert diff(early, stretched).lines() == diff(early, stretched).notes != []


def test_many_features_do_not_add_up_to_a_merit_by_chance():
    for seed in range(4):
        steps = walks(seed, ["x", "y", *(f"noise_{index}" for index in range(40))])
        x, y = steps.columns["x"], steps.columns["y"]
        assert not learnt(steps, teach(steps, x + 3 * ((x > 0) & (y > 0)), 120, seed, mistakes=0.1)).derived
