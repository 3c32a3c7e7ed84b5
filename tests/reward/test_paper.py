"""The paper's equations, each against a case worked by hand."""

import numpy as np
import pytest
from labelled import match, table, teach, wander
from pytest import approx

from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.reward import paper
from pbrl_tui.reward.learners import fit
from pbrl_tui.reward.paper import Split
from pbrl_tui.settings import Learning

PAPER = Learning(learner="paper")
Z = 1.2815515655446004  # Φ⁻¹(0.9)


def splits(fitted):
    return tuple(Split(**each) for each in fitted.record["tree"]["splits"])


def test_labels_are_clipped_and_may_be_graded():
    assert paper.probits(np.array([1, 0.7, 0.5, 0]), 0.1) == approx([Z, 0.5244005, 0, -Z])


def test_equation_7_is_a_mean_with_clipped_predictions():
    # The scores are 2/√4 = 1; 9/1, clipped to Z; 0/0 = 0; and -1/0, clipped to -Z.
    loss = paper.labelling_loss(np.array([Z, Z, Z, Z]), np.array([2.0, 9, 0, -1]), np.array([4.0, 1, 0, 0]), 0.1)
    assert loss == approx(((Z - 1) ** 2 + 0 + Z**2 + (2 * Z) ** 2) / 4)


def test_equation_8_shares_out_a_contradiction_and_centres_each_group():
    # 0 beats 1, 1 beats 2 and 0 beats 2, each by 1: least squares gives gaps of 2/3. Apart from them, 3 beats 4 by 2.
    fitness = paper.fitness(np.array([0, 1, 0, 3]), np.array([1, 2, 2, 4]), np.array([1.0, 1, 1, 2]), 5)
    assert fitness == approx([2 / 3, 0, -2 / 3, 1, -1])


def test_equations_9_and_10():
    # T = 4 and μ = (4, -8): the mean is (3 × 1 + 1 × -2) / 4, and RSS is 3 × 0.75² + 1 × 2.25².
    assert paper.component(np.array([3.0, 1]), np.array([1.0, -2])) == approx((0.25, 6.75 / 4))


def test_equation_11_finds_the_largest_fall_in_rss_at_a_short_threshold():
    # The targets 0, 0, 3, 5 have an RSS of 18. Cutting after the first, second or third leaves 12.7, 2 or 6.
    found = paper.best_threshold(np.array([0.1, 0.234, 0.371, 0.9]), np.ones(4), np.array([0.0, 0, 3, 5]))
    assert found == approx((16, 0.3))


def test_equation_11_never_cuts_between_equal_values():
    assert paper.best_threshold(np.array([1.0, 1, 2]), np.ones(3), np.array([0.0, 6, 6])) == approx((6, 2))


def test_equation_12():
    # μ = 3 × 1 + 4 × -2 and C = 3² × 1 + 4² × 1.
    assert paper.optimistic_returns(np.array([[3.0, 4]]), np.array([1.0, -2]), np.ones(2), 2) == approx([-5 + 2 * 5])


def test_equation_13_offsets_the_least_allowed_weight_to_zero():
    allowed = np.array([[0, 1, 1], [0, 0, 1], [0, 0, 0]], bool)  # with the sums 3, 5 and 6
    expected = np.array([[0, 0, 2], [0, 0, 3], [0, 0, 0]]) / 5
    assert paper.pair_probabilities(np.array([1.0, 2, 4]), allowed) == approx(expected)
    assert paper.pair_probabilities(np.zeros(3), allowed) == approx(allowed / 3)


def test_equation_14():
    # With a label for each of the 435 pairs, batch b gets f²(2b - 1) - f over 2.
    assert paper.batch_sizes(435, 30, 10) == [45, 145, 245]


@pytest.mark.parametrize("case", [(600, 100, 10), (7, 100, 10), (100, 95, 10), (5, 4, 10), (1, 2, 2)])
def test_batches_spend_exactly_the_budget(case):
    sizes = paper.batch_sizes(*case)
    assert sum(sizes) == case[0] and min(sizes) >= 0


def test_a_whole_fit_by_hand():
    # μ = ±Z/2, so the rates are ±Z/8 =: ±a. Each leaf has 3 steps of one episode and 1 of the other: its mean is ±a/2
    # and its variance 3a²/4. The gap is 2a, with the variance 6a². One leaf predicts 0/0.
    steps = table([4, 4], x=[1, 1, 1, 0, 0, 0, 0, 1])
    fitted = fit(steps, [Label(Clip(0), Clip(1), 1)], PAPER)
    assert fitted.record["curve"] == approx([Z**2 + 0.005, (Z - 2 / 6**0.5) ** 2 + 0.01])
    assert fitted.record["scale"]["unit"] == approx(Z / 16)
    assert splits(fitted) == (Split(0, "x", 1),)
    assert [term[:2] for term in fitted.rules.terms] == [(1, 1.7), (-1, 1.7)]


def test_the_sweep_keeps_the_size_with_the_least_loss_and_alpha_shrinks_it():
    steps = wander(0)
    labels = teach(steps, steps.columns["x"] + steps.columns["y"], 200)
    usual, costly = (fit(steps, labels, Learning(learner="paper", alpha=alpha)) for alpha in (0.005, 0.2))
    assert len(usual.record["curve"]) == 100
    assert len(usual.rules.rules) == 1 + np.argmin(usual.record["curve"]) > len(costly.rules.rules)
    assert match(usual, steps, steps.columns["x"] + steps.columns["y"]) > 0.8


def test_growth_goes_on_from_the_existing_tree_unless_told_to_regrow():
    steps = wander(0)
    first = fit(steps, teach(steps, steps.columns["x"], 100), Learning(learner="paper", max_rules=2))
    labels = teach(steps, steps.columns["y"], 200)
    assert splits(fit(steps, labels, PAPER))[0].feature == "y"
    assert splits(fit(steps, labels, PAPER, previous=first.record))[0] == splits(first)[0]
    regrown = fit(steps, labels, Learning(learner="paper", regrow=True), previous=first.record)
    assert regrown.rules == fit(steps, labels, PAPER).rules


def test_an_existing_tree_moves_below_the_first_ending():
    steps = wander(0)
    first = fit(steps, teach(steps, steps.columns["x"], 100), Learning(learner="paper", max_rules=2))
    later = wander(1, horizon=30)
    labels = teach(later, later.columns["x"] * (1 - later.columns["ended"]), 200)
    ended, old, *_ = splits(fit(later, labels, PAPER, previous=first.record))
    assert ended.feature == "ended" and old == splits(first)[0]._replace(node=1)


def test_unlabelled_episodes_change_no_split():
    steps = wander(0)
    labels = teach(steps, steps.columns["x"], 60, clips=[Clip(episode) for episode in range(30)])
    half = table([30] * 30, **{name: steps.columns[name][:900] for name in steps.features})
    assert splits(fit(steps, labels, PAPER)) == splits(fit(half, labels, PAPER))
