"""What `smooth` finds beyond the recorded features: interactions, and the changes that shaping pays for."""

from dataclasses import replace

import numpy as np
import pytest
from labelled import table, teach
from pytest import approx

from pbrl_dsl import Rules, check, format_source
from pbrl_tui.data.feedback import Clip
from pbrl_tui.reward.editing.constraints import Constraints
from pbrl_tui.reward.learners import fit
from pbrl_tui.reward.smooth.features import sparse
from pbrl_tui.reward.smooth.vectors import named
from pbrl_tui.settings import Learning


def walks(seed, names=("x", "y", "noise"), episodes=80, length=30):
    """Random walks, with what was observed after each step."""
    rng = np.random.default_rng(seed)
    paths = rng.normal(0, 0.2, (len(names), episodes, length + 1)).cumsum(axis=2)
    paths += rng.normal(0, 0.5, (len(names), episodes, 1))
    steps = table([length] * episodes, **{name: path[:, :-1].ravel() for name, path in zip(names, paths, strict=True)})
    after = {f"next.{name}": path[:, 1:].ravel() for name, path in zip(names, paths, strict=True)}
    return replace(steps, columns=steps.columns | after)


def truth(formula, steps):
    return Rules.parse(f"reward true {{\n otherwise -> {formula}\n}}").evaluate(steps.columns)[1]


def learnt(formula, names=("x", "y", "noise"), labels=80, seed=0, mistakes=0.0, constraints=None, **settings):
    """The rules for a teacher who pays `formula`, and their correlation with it on fresh steps."""
    steps, fresh = walks(seed, names), walks(seed + 100, names)
    found = teach(steps, truth(formula, steps), labels, seed, mistakes)
    rules = Rules.parse(fit(steps, found, Learning(**settings), constraints=constraints).text())
    assert rules.text == format_source(rules.text) and not check(rules.text)
    rewards = rules.evaluate(fresh.columns)[1]
    return rules, np.corrcoef(rewards, truth(formula, fresh))[0, 1] if np.ptp(rewards) else 0


POINTS = ("hand_x", "hand_y", "goal_x", "goal_y", "noise")
DISTANCE = "hypot(hand_x - goal_x, hand_y - goal_y)"
SHAPING = "abs(x) - abs(next.x) + 0.5 * (next.y - y)"


def test_names_give_effort_lengths_and_distances():
    features = ["x", "y", "vx", "vy", "goal_0", "goal_1", "goal_2", "max", "push", "turn"]
    features += [f"obs_{index}" for index in range(4)]
    assert {axis.feature: str(axis.definition) for axis in named(features, ["push", "turn"])} == {
        "effort": "hypot(push, turn) ** 2",
        "velocity_norm": "hypot(vx, vy)",
        "goal_norm": "hypot(goal_0, goal_1, goal_2)",
        "position_norm": "hypot(x, y)",
        "position_to_goal": "hypot(x - goal_0, y - goal_1)",
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_distance_between_named_points_becomes_a_feature(seed):
    rules, match = learnt(f"-{DISTANCE}", POINTS, labels=40, seed=seed)
    assert {name: str(formula) for name, formula in rules.derived.items()} == {"hand_to_goal": DISTANCE}
    assert match > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_a_distance_is_found_without_names(seed):
    names = [f"obs_{index}" for index in range(12)]
    assert learnt("-hypot(obs_1 - obs_7, obs_2 - obs_8, obs_3 - obs_9)", names, seed=seed)[1] > 0.95


def test_points_may_be_declared_as_features():
    renamed = zip(POINTS, "acdb", strict=False)
    declared = Constraints(features={new: f"feature {new} = {old}" for new, old in renamed})
    rules, match = learnt("-hypot(a - d, c - b)", tuple("abcd"), constraints=declared)
    assert "hand_to_goal" in rules.derived and match > 0.95


def test_the_action_less_its_context():
    rules, match = learnt("-abs(action - context)", ("context", "action", "noise"), labels=40)
    assert list(map(str, rules.derived.values())) == ["action - context"] and match > 0.95


def test_an_ignored_interaction_stays_ignored():
    constraints = Constraints(ignored=("hand_to_goal",)).with_learnt({"hand_to_goal": DISTANCE})
    rules, _ = learnt(f"-{DISTANCE}", POINTS, constraints=constraints)
    assert "hand_to_goal" not in rules.text.partition("reward learnt")[2]


@pytest.mark.parametrize("mistakes", [0, 0.1])
@pytest.mark.parametrize("seed", range(3))
def test_a_teacher_who_pays_for_progress_gets_terms_on_changes(seed, mistakes):
    rules, match = learnt(SHAPING, labels=100, seed=seed, mistakes=mistakes)
    assert "(abs(next.x) - abs(x))" in rules.text and match > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_a_teacher_who_pays_for_states_gets_no_change_and_no_interaction(seed):
    rules, _ = learnt("y - abs(x)", seed=seed, mistakes=0.1)
    assert not rules.derived and "next." not in rules.text


@pytest.mark.parametrize("settings", [{"learner": "paper"}, {"features": ("x", "y")}])
def test_the_paper_and_a_list_of_features_keep_to_what_was_recorded(settings):
    rules, _ = learnt(f"{SHAPING} - 0.1 * abs(x - y)", **settings)
    assert not rules.derived and "next." not in rules.text


def test_the_change_in_an_ignored_feature_is_ignored_too():
    needs = learnt(SHAPING, constraints=Constraints(ignored=("y",)))[0].needs
    assert "next.x" in needs and not {"y", "next.y"} & set(needs)


def test_utilities_reach_episodes_newer_than_the_fit():
    steps, fresh = walks(0), walks(1)
    fitted = fit(steps, teach(steps, truth(SHAPING, steps), 80), Learning())
    mean, _ = fitted.utilities(fresh, [Clip(episode) for episode in range(fresh.episodes)])
    assert np.corrcoef(mean, fresh.totals(truth(SHAPING, fresh)))[0, 1] > 0.95


def test_two_features_are_found_among_hundreds():
    rules, match = learnt("f17 - abs(f203)", [f"f{index}" for index in range(300)], labels=150)
    assert set(rules.needs) == {"f17", "f203"} and match > 0.95


def test_an_unsure_weight_leaves_what_it_explained_to_its_twin():
    # The first two are known only in sum. Without the second, the first is 1 + 0.99 × 0.5.
    covariance = np.array([[1, -0.99, 0], [-0.99, 1, 0], [0, 0, 1]])
    assert sparse(np.array([1.0, 0.5, 3.0]), covariance) == approx({0: 1.495, 2: 3.0})
