"""What both learners promise: the rules file, endings, the scale, and a person's constraints."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from labelled import match, table, teach, wander
from pytest import approx

from pbrl_dsl import Rules, SourceError, format_source
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.errors import InputError
from pbrl_tui.reward.axes import Axis
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.decimals import shortest
from pbrl_tui.reward.editing.constraints import Constraints
from pbrl_tui.reward.learners import fit
from pbrl_tui.reward.queries import choose
from pbrl_tui.reward.rule_list import Box, Side
from pbrl_tui.reward.text import condition
from pbrl_tui.settings import Learning

STEPS = wander(0)
X, Y = STEPS.columns["x"], STEPS.columns["y"]


@pytest.fixture(params=["smooth", "paper"])
def learning(request):
    return Learning(learner=request.param)


def rules_of(fitted):
    return Rules.parse(fitted.text())


def constraints_in(text):
    return Constraints.of(Rules.parse(text))


def messy(seed):
    """A few uneven episodes, some of which rest, with awkward features and arbitrary clips."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 12, rng.integers(1, 15))
    absorbing_steps = (12 - lengths) * (rng.random(len(lengths)) < rng.choice([0, 0.5, 1]))
    rows = int(lengths.sum() + np.count_nonzero(absorbing_steps))
    steps = table(
        lengths,
        absorbing_steps,
        x=rng.normal(size=rows) * 10.0 ** rng.integers(-9, 9),
        close=0.7 + rng.integers(3, size=rows) * np.spacing(0.7),
        action=rng.integers(-1, 3, rows),
        fixed=np.full(rows, 4.0),
    )
    clips = [Clip(episode) for episode in range(len(lengths))]
    clips += [Clip(int(e), int(rng.integers(12)), 4) for e in rng.integers(len(lengths), size=rng.integers(1, 9))]
    names = ("x", "close", "action", "ended")
    reward = sum(rng.normal() * (steps.columns[name] > np.median(steps.columns[name])) for name in names)
    return steps, clips, teach(steps, reward, rng.choice([0, 1, 3, 20, 60]), seed, clips=clips)


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from(["smooth", "paper"]), st.sampled_from([None, 1, 3]), st.booleans())
def test_the_rules_give_exactly_the_learnt_rewards_even_on_their_thresholds(seed, learner, most, pin):
    steps, clips, labels = messy(seed)
    constraints = constraints_in("reward r {\n pin when action == 0 -> 2\n otherwise -> 0\n}") if pin else None
    fitted = fit(steps, labels, Learning(learner=learner, max_rules=most), constraints=constraints)
    text, learnt = fitted.text(), fitted.rules
    assert json.loads(json.dumps(fitted.record, allow_nan=False)) == fitted.record and text == format_source(text)
    assert len(learnt.rules) <= max(most or 100, 2)

    rng, probes = np.random.default_rng(seed), {}
    for name, column in steps.columns.items():
        on = np.array([s.threshold for rule in learnt.rules for s in rule.box.sides if s.axis.feature == name])
        near = np.r_[on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)]
        probes[name] = rng.choice(np.r_[rng.choice(column, 8), near, -near], 2000)
    index, rewards = Rules.parse(text).evaluate(probes)
    free = ~((probes["action"] == 0) & (probes["ended"] == 0) & pin)
    assert rewards[free] == approx(learnt.rewards(probes)[free]) and (rewards[~free] == 2).all()
    deciding = learnt.deciding(probes)[free]
    assert np.array_equal(index[free], np.where(deciding < 0, -1, deciding + pin))
    for how in ("informative", "optimistic"):
        assert choose(how, fitted, steps, clips, [], 1, rng)


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6))
def test_sums_over_segments_are_sums_over_clips(seed):
    steps, clips, _ = messy(seed)
    clips, values = list(dict.fromkeys(clips)), np.random.default_rng(seed).random(len(steps))
    problem = PreferenceDataset.of(steps, [], [], clips)
    assert problem.totals(values) == approx(steps.totals(values, clips))
    cover = problem.segments.cover(np.ones(len(clips)))[problem.segment]
    assert cover * problem.weights @ values == approx(steps.totals(values, clips).sum())


@pytest.mark.parametrize(
    ("low", "high", "short"),
    [(0.234, 0.371, 0.3), (-1, 2, 0), (0, 1, 1), (1499, 1720, 1600), (-0.7, -0.69, -0.69), (1e8, 1e8 + 1, 1e8 + 1)],
)
def test_the_shortest_number_in_a_range(low, high, short):
    assert shortest(low, high) == short


def test_the_file_has_its_header_and_the_busiest_leaf_last(learning):
    fitted = fit(STEPS, teach(STEPS, X > 0.4, 100), learning)
    rules = Rules.parse(fitted.text(env='odd "{name}"', horizon=30, revision=4))
    assert (rules.env, rules.horizon, rules.revision, rules.features) == ('odd "{name}"', 30, 4, ("x", "y", "noise"))
    index, rewards = rules.evaluate(STEPS.columns)
    counts = np.bincount(index)
    assert counts[-1] == counts.max() and f"{counts[-1] / len(STEPS):.0%} of steps" in rules.rules[-1].comment
    assert (rewards.mean(), rewards.std()) == approx((0, 1), abs=0.01)


def test_the_same_data_gives_the_same_bytes(learning):
    labels = teach(STEPS, X + Y, 100)
    assert fit(STEPS, labels, learning).text() == fit(STEPS, labels, learning).text()


@pytest.mark.parametrize(
    ("steps", "labels"),
    [
        (STEPS, []),
        (table([], x=[]), []),
        (STEPS, teach(STEPS, 0 * X, 50)),
        (wander(0, horizon=30), teach(STEPS, 0 * X, 50)),
        (table([30] * 60, x=0 * X), teach(STEPS, X, 50)),
        (table([3], x=[1, 2, 3]), [Label(Clip(0), Clip(0), 1)]),
    ],
    ids=["no labels", "no episodes", "ties", "ties and endings", "constant features", "one episode"],
)
def test_nothing_to_learn_gives_a_reward_of_zero(learning, steps, labels):
    assert [(rule.when, rule.constant) for rule in rules_of(fit(steps, labels, learning)).rules] == [("otherwise", 0)]


def test_clips_of_one_long_episode_are_enough(learning):
    steps = table([len(X)], x=X, y=Y)
    labels = teach(steps, X, 100, clips=[Clip(0, start, 30) for start in range(0, 1770, 20)])
    assert match(fit(steps, labels, learning), steps, X) > 0.8


@pytest.mark.parametrize(("name", "actions"), [("action", []), ("push", ["push"])])
def test_a_discrete_action_is_tested_for_equality(learning, name, actions):
    action = np.digitize(X, [-0.3, 0.3])
    steps = table([30] * 60, **{name: action}, y=Y)
    rules = rules_of(fit(steps, teach(steps, action == 1, 100), learning, actions=actions))
    assert f"{name} == 1" in rules.text and f"{name} >" not in rules.text and f"{name} <" not in rules.text
    rewards = [rules.reward({name: each, "y": 0}) for each in range(3)]
    assert rewards[1] > max(rewards[0], rewards[2]) + 1


@pytest.mark.parametrize("going_on", [1, -1])
def test_the_labels_decide_whether_going_on_beats_absorbing(learning, going_on):
    steps = wander(0, horizon=50)
    ended = steps.columns["ended"] > 0
    fitted = fit(steps, teach(steps, going_on * ~ended, 40), learning)
    rewards = rules_of(fitted).evaluate(steps.columns)[1]
    assert fitted.rules.rules[0].box.ended and rewards[ended].mean() == approx(0, abs=0.01)
    assert going_on * rewards[~ended].mean() > 0.3


def test_the_labels_decide_what_each_ending_is_worth(learning):
    steps = wander(0, horizon=50)
    ended, x = steps.columns["ended"] > 0, steps.columns["x"]
    rules = rules_of(fit(steps, teach(steps, ended * np.sign(x), 150), learning))
    good, bad = (rules.reward({"x": x, "y": 0, "noise": 0, "ended": 1}) for x in (0.8, -0.8))
    assert good > 0.2 and bad < -0.2


def test_episodes_of_different_lengths_keep_the_sign_that_labels_give_each_step():
    steps = table(np.arange(5, 45), x=np.random.default_rng(0).random(980))
    assert fit(steps, teach(steps, -np.ones(980), 40), Learning()).rules.rewards(steps.columns).max() < 0


def test_a_derived_feature_is_split_on_and_an_ignored_one_is_not(learning):
    constraints = constraints_in("feature gap = x - y\nignore x\nreward mine {\n otherwise -> 0\n}")
    labels = teach(STEPS, X - Y, 100)
    fitted = fit(STEPS, labels, learning, constraints=constraints, previous=fit(STEPS, labels, learning).record)
    rules = rules_of(fitted)
    assert np.corrcoef(rules.evaluate(STEPS.columns)[1], X - Y)[0, 1] > 0.85
    assert rules.ignored == ("x",) and "x" not in {axis.feature for axis in fitted.rules.axes}


def test_features_limits_the_splits():
    fitted = fit(STEPS, teach(STEPS, X + Y, 100), Learning(features=("y",)))
    assert rules_of(fitted).needs == ("y",)


def test_bad_features_are_refused_by_name():
    with pytest.raises(InputError, match="Did you mean noise"):
        fit(STEPS, [], Learning(features=("nois",)))
    with pytest.raises(InputError, match=r"root is nan at step \d+ of episode \d+.*ignore root"):
        fit(STEPS, [], Learning(), constraints=constraints_in("feature root = sqrt(x)\nreward r {\n otherwise -> 0\n}"))
    with pytest.raises(SourceError, match="speed"):
        fit(
            STEPS,
            [],
            Learning(),
            constraints=constraints_in("reward r {\n pin when speed > 1 -> 0\n otherwise -> 0\n}"),
        )


def test_pins_come_first_with_their_comments_and_other_rules_go(learning):
    constraints = constraints_in(
        "# how far\nfeature far = hypot(x, y)  # from home\nreward mine {\n when y > 0 -> 77\n # lava\n"
        " pin when x > 1 -> -far  # hot\n pin when x > 0.9 -> 3 +- 0.5\n otherwise -> 0\n}"
    )
    fitted = fit(STEPS, teach(STEPS, Y, 60), learning, constraints=constraints)
    again = fit(STEPS, teach(STEPS, Y, 60), learning, constraints=constraints_in(fitted.text()))
    rules = rules_of(again)
    assert again.text() == fitted.text() and "77" not in rules.text
    assert [str(rule) for rule in rules.rules[:2]] == ["pin when x > 1 -> -far", "pin when x > 0.9 -> 3 +- 0.5"]
    assert all(rules.text.count(f"# {comment}\n") == 1 for comment in ("how far", "from home", "lava", "hot"))


def test_a_pinned_otherwise_leaves_nothing_to_learn(learning):
    constraints = constraints_in("reward mine {\n pin when x > 0 -> 1\n pin otherwise -> y\n}")
    rules = rules_of(fit(STEPS, teach(STEPS, Y, 60), learning, constraints=constraints))
    assert list(map(str, rules.rules)) == list(constraints.pins)


@pytest.mark.parametrize("dispute", [0, -3])
def test_the_other_steps_stay_where_they_were_around_a_pin(dispute):
    labels = teach(STEPS, Y - 2.0 * (X > 0.5), 300)
    before = fit(STEPS, labels, Learning())
    old = before.rules.rewards(STEPS.columns)
    constraints = constraints_in(
        f"reward r {{\n pin when x > 0.5 -> y + {old[X > 0.5].mean() + dispute}\n otherwise -> 0\n}}"
    )
    new = rules_of(fit(STEPS, labels, Learning(), constraints=constraints, previous=before.record)).evaluate(
        STEPS.columns
    )[1]
    free = X <= 0.5
    assert new[free].mean() == approx(old[free].mean(), abs=0.02)
    assert np.corrcoef(new[free], Y[free])[0, 1] > 0.9 and 0.5 < new[free].std() / old[free].std() < 2


def test_the_scale_freezes_at_the_first_pin(learning):
    labels = teach(STEPS, X, 100)
    first = fit(STEPS, labels, learning)
    constraints = constraints_in("reward r {\n pin when noise > 1.3 -> 0\n otherwise -> 0\n}")
    better = table([30] * 120, **{n: np.r_[STEPS.columns[n], np.full(1800, float(n == "x"))] for n in STEPS.features})
    pinned = fit(better, labels, learning, constraints=constraints, previous=first.record)
    pinned = fit(better, labels, learning, constraints=constraints, previous=pinned.record)
    old, loose = (each.rules.rewards(STEPS.columns) for each in (pinned, fit(better, labels, learning)))
    assert (old.mean(), old.std()) == approx((0, 1), abs=0.15) and loose.mean() < -0.4


def test_tests_on_a_feature_and_on_its_magnitude_merge_where_they_can():
    x, size = Axis("x"), Axis("x", absolute=True)
    cuts = [(False, 1.1, False), (False, 1.1, True), (True, 0.2, False), (True, 0.2, True)]
    assert [condition(Box(False, (Side(x, -0.3, up), Side(size, at, out)))) for up, at, out in cuts] == [
        "-1.1 < x < -0.3",
        "x <= -1.1",
        "-0.2 < x < 0.2",
        "x >= -0.3 and abs(x) >= 0.2",
    ]
