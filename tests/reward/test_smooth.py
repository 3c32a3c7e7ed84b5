"""The default learner: its mathematics against direct computation, then what it learns."""

import json
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist

import numpy as np
import pytest
from labelled import match, table, teach, wander
from pytest import approx

from pbrl_dsl import Rules
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.reward.axes import axes_of
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.learners import fit
from pbrl_tui.reward.smooth import learner as smooth
from pbrl_tui.reward.smooth.differences import Matrix, Pairs
from pbrl_tui.reward.smooth.grid import edges_of
from pbrl_tui.reward.smooth.likelihood import Likelihood
from pbrl_tui.reward.smooth.posterior import Prior, Sites, infer
from pbrl_tui.reward.smooth.selection import select
from pbrl_tui.settings import Learning

STEPS, FRESH = wander(0), wander(1)


@pytest.mark.parametrize(
    ("preference", "low", "high"),
    [(1, 2, 99), (0, -99, -2), (0.5, -2, 2), (0.7, 0, 6), (0.3, -6, 0), (0.9, 2, 99), (0.1, -99, -2)],
)
def test_an_answer_moves_the_belief_as_bayes_rule_does(preference, low, high):
    rater = replace(Likelihood.of(np.array([preference])), margin=2.0, lapse=0.2, chance=np.array([0.4]))
    gap, cdf = np.linspace(-20, 20, 4001), np.vectorize(NormalDist().cdf)
    density = np.exp(-((gap - 1) ** 2) / 8) * (0.2 * 0.4 + 0.8 * (cdf(high - gap) - cdf(low - gap)))
    mean = np.average(gap, weights=density)
    expected = mean, np.average((gap - mean) ** 2, weights=density)
    assert np.ravel(rater.tilted_moments(np.array([1.0]), np.array([4.0]))) == approx(expected, abs=1e-4)


@pytest.mark.parametrize(("written_out", "own"), [(False, 5), (False, 0), (True, 0)])
def test_the_posterior_and_the_worth_of_a_new_weight_are_those_of_linear_regression(written_out, own):
    rng = np.random.default_rng(0)
    pairs = Pairs(*rng.integers(5, size=(2, 9)), 5)
    inner, whole, part, known = (rng.normal(size=size) for size in ((5, 6), 5, 5, 9))
    precision, observed = rng.uniform(0.2, 1, 9), rng.normal(size=9)
    sites = Sites(Likelihood.of(np.ones(9)), precision, precision * observed)
    outer = Matrix(pairs.differences(np.eye(5)), pairs) if written_out else pairs
    prior = Prior(np.zeros(own + 6, int), np.array([2.0]), np.ones(1), np.ones(1))
    found = infer(outer, inner, known, prior, sites, 0)

    def evidence(gaps):
        covariance = 2 * gaps @ gaps.T + np.diag(1 / precision)
        rest = observed - known
        return -(np.linalg.slogdet(covariance)[1] + rest @ np.linalg.solve(covariance, rest)) / 2

    gaps = pairs.differences(np.c_[inner, np.eye(5)[:, :own]])
    covariance = np.linalg.inv(gaps.T * precision @ gaps + np.eye(6 + own) / 2)
    assert found.covariance == approx(covariance[:6, :6])
    assert found.mean == approx(covariance[:6] @ gaps.T @ (precision * (observed - known)))
    assert found.bayes_factors[0] == approx(evidence(gaps) - evidence(gaps[:, 1:]))
    gains = [evidence(np.c_[gaps, pairs.differences(new)]) - evidence(gaps) for new in (part, whole - part)]
    assert found.gains(whole, part[:, None], 2.0).ravel() == approx(gains)


def test_thresholds_are_short_and_reach_the_tails():
    edges = edges_of(np.random.default_rng(0).exponential(size=50_000), 96)
    assert (np.diff(edges) > 0).all() and np.array_equal(edges, edges.round(2)) and edges[-1] > 8
    assert edges_of(np.array([3.0, 1, 2, 2]), 96).tolist() == [2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_thirty_labels_give_a_slope(seed):
    fitted = fit(STEPS, teach(STEPS, STEPS.columns["x"], 30, seed), Learning())
    assert match(fitted, FRESH, FRESH.columns["x"]) > 0.95 and len(fitted.rules.rules) == 1


def test_sharp_edges_are_found_and_little_else():
    def food(steps):
        return (steps.columns["x"] > 0.23) & (steps.columns["y"] > -0.37)

    fitted = fit(STEPS, teach(STEPS, food(STEPS), 400), Learning())
    assert match(fitted, FRESH, food(FRESH)) > 0.95
    assert "noise" not in {axis.feature for axis in fitted.rules.axes}


def test_a_symmetric_reward_is_written_with_abs():
    fitted = fit(STEPS, teach(STEPS, -np.abs(STEPS.columns["x"]), 100), Learning())
    assert match(fitted, FRESH, -np.abs(FRESH.columns["x"])) > 0.9 and "abs(x" in fitted.text()


def test_mistakes_are_counted_and_not_fitted():
    fitted = fit(STEPS, teach(STEPS, STEPS.columns["x"], 400, mistakes=0.15), Learning())
    assert match(fitted, FRESH, FRESH.columns["x"]) > 0.95
    assert fitted.model.posterior.sites.likelihood.lapse == approx(0.3, abs=0.08)  # half of all lapses are right


@pytest.mark.parametrize("seed", range(3))
def test_labels_from_a_coin_give_no_rules(seed):
    labels = teach(STEPS, STEPS.columns["x"], 200, seed, mistakes=0.5)
    assert fit(STEPS, labels, Learning()).rules.axes == []


def test_one_success_among_ties_is_learnt():
    rng = np.random.default_rng(0)
    steps = table([10] + [50] * 29, [40] + [0] * 29, x=rng.random(1461), action=rng.integers(7, size=1461))
    labels = [Label(Clip(0), Clip(i), 1) for i in range(1, 7)]
    labels += [Label(Clip(i), Clip(i + 1), 0.5) for i in range(1, 25)]
    rewards = fit(steps, labels, Learning()).rules.rewards(steps.columns)
    assert rewards[10] == 0 and np.delete(rewards, 10).max() < -0.5


def test_slight_preferences_alone_are_enough():
    labels = [
        label._replace(preference=0.3 + 0.4 * label.preference) for label in teach(STEPS, STEPS.columns["x"], 100)
    ]
    assert match(fit(STEPS, labels, Learning()), FRESH, FRESH.columns["x"]) > 0.8


@pytest.mark.parametrize(("unit", "origin"), [(1e-12, 0), (1e200, 0), (1, 1e9)])
def test_a_feature_may_be_in_any_units(unit, origin):
    steps = replace(STEPS, columns={**STEPS.columns, "x": STEPS.columns["x"] * unit + origin})
    assert match(fit(steps, teach(STEPS, STEPS.columns["x"], 60), Learning()), steps, STEPS.columns["x"]) > 0.9


def test_a_sample_stands_for_many_unlabelled_steps(monkeypatch):
    monkeypatch.setattr(smooth, "SAMPLE", 200)
    labels = teach(STEPS, STEPS.columns["x"], 60, clips=[Clip(episode) for episode in range(20)])
    assert match(fit(STEPS, labels, Learning()), FRESH, FRESH.columns["x"]) > 0.9


def text_for(reward, labels=200, seed=0, **settings):
    return fit(STEPS, teach(STEPS, reward, labels, seed), Learning(**settings)).text()


X, Y = STEPS.columns["x"], STEPS.columns["y"]


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_of_slopes_is_written_as_its_terms_and_no_others(seed):
    fitted = fit(STEPS, teach(STEPS, 2 * X - np.abs(Y), 200, seed), Learning())
    (rule,) = fitted.rules.rules
    along, across, constant = rule.terms
    assert (along.factor.axis.feature, across.factor.axis.feature, constant.factor) == ("x", "y", None)
    assert match(fitted, STEPS, 2 * X - np.abs(Y)) > 0.99 and along.share + across.share == approx(1)


@pytest.mark.parametrize("formula", [X, -X, np.abs(X), X**2 + Y, -np.hypot(X, Y)])
def test_no_slope_pays_more_beyond_what_was_seen(formula):
    rules, far = Rules.parse(text_for(formula)), (-1e6, 0, 1e6)
    best = rules.evaluate(STEPS.columns)[1].max()
    assert max(rules.reward({"x": x, "y": y, "noise": z}) for x in far for y in far for z in far) < 2 * best


@pytest.mark.parametrize("good", [X > -0.6, (X < 0.2) | (Y < 0.1)])
def test_the_best_region_is_stated_even_if_it_is_the_largest(good):
    rules = Rules.parse(text_for(good, 400))
    index, rewards = rules.evaluate(STEPS.columns)
    assert index[rewards.argmax()] < len(rules.rules) - 1 and np.corrcoef(rewards, good)[0, 1] > 0.9


def test_without_formulas_every_rule_pays_a_constant():
    rules = Rules.parse(text_for(X, formulas=False, max_rules=6))
    assert 4 <= len(rules.rules) <= 6 and all(rule.constant is not None for rule in rules.rules)
    assert np.corrcoef(rules.evaluate(FRESH.columns)[1], FRESH.columns["x"])[0, 1] > 0.93


def test_a_reward_that_rules_can_say_is_distilled_into_them():
    reward = np.where((X >= 0.2) & (Y >= -0.5), 3.0, 0.5 * X)
    dataset = PreferenceDataset.of(STEPS, axes_of(STEPS.columns, STEPS.features), [])
    learnt = smooth.distilled(dataset, reward, Learning())
    inside, rest = learnt.rules.rules
    assert (inside.terms[-1].weight, rest.terms[0].weight) == approx((3, 0.5), abs=0.1)
    assert learnt.record["fidelity"] > 0.97
    noise = np.random.default_rng(0).normal(size=len(X))
    assert smooth.distilled(dataset, noise, Learning()).record["fidelity"] < 0.1


def test_a_column_must_pay_its_price_be_sure_and_cancel_no_other():
    columns, free = np.eye(3), np.zeros((2, 3))
    mean, draws = [3, 2, 1], [[0, 1.5, 0], [0, -1.5, 0]]
    assert sorted(select(columns, free + 2, np.array([mean]), 2, 3).chosen) == [0, 1]
    assert sorted(select(columns, free, np.array([mean, *draws]), 2, 3).chosen) == [0, 2]
    twins = np.array([[1, 0.2], [1, -0.2]])
    assert len(select(twins, np.zeros((2, 2)), np.array([[0.0, 1]]), 2, 2).chosen) == 1


def test_the_last_fit_steadies_the_next():
    labels = teach(STEPS, np.tanh(3 * X) + 0.5 * Y, 70, mistakes=0.1)

    def changes(remember):
        forms, record = [], None
        for count in range(40, 70):
            fitted = fit(STEPS, labels[:count], Learning(), previous=record)
            record = json.loads(json.dumps(fitted.record)) if remember else None
            forms.append([(rule.box, {term.factor for term in rule.terms}) for rule in fitted.rules.rules])
        return sum(before != after for before, after in pairwise(forms))

    assert changes(remember=True) < changes(remember=False)
