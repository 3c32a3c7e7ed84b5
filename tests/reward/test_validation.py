"""Agreement with labels that the learner was not given."""

import numpy as np
import pytest
from labelled import table, teach, wander

from pbrl_dsl import Rules
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.editing.constraints import Constraints
from pbrl_tui.reward.validation import MANY_LABELS, cross_validate, folds, learner_for, matches, mean_hit
from pbrl_tui.settings import Learning


def paying(value):
    return Rules.parse(f"reward r {{ otherwise -> {value} }}")


def test_a_tied_label_is_left_out_and_a_tied_return_counts_half():
    steps = table([1] * 5, x=[3, 2, 1, 0, 0])
    said = [(0, 1, 1), (1, 2, 0.5), (3, 4, 1), (1, 0, 0.3), (0, 1, 0)]
    held_out = cross_validate(steps, [Label(Clip(a), Clip(b), p) for a, b, p in said], lambda *_: paying("x"))
    np.testing.assert_array_equal(held_out.hits, [1, np.nan, 0.5, 1, 0])
    assert held_out.agreement == 2.5 / 4


def test_no_fit_sees_a_label_on_a_pair_that_it_predicts():
    steps, given = wander(0), []
    once = teach(steps, steps.columns["x"], 40)
    labels = once + [Label(right, left, 1 - preference, "second") for left, right, preference, _ in once]

    def learner(_, shown):
        given.append({frozenset(label[:2]) for label in shown})
        return paying("x")

    held_out = cross_validate(steps, labels, learner)
    assert len(given) == 5
    for label, fold in zip(labels, held_out.fold, strict=True):
        assert [frozenset(label[:2]) in each for each in given] == [at != fold for at in range(5)]


def test_random_labels_give_a_half_though_the_rules_fit_them_and_each_is_repeated():
    learner, held, fitted = learner_for(Learning(learner="paper")), [], []
    for seed in range(16):
        steps = wander(seed, length=5)
        labels = teach(steps, steps.columns["x"], 30, seed, mistakes=0.5) * 2
        held.append(cross_validate(steps, labels, learner).agreement)
        reward = learner(steps, labels).evaluate(steps.columns)[1]
        fitted.append(mean_hit(matches(PreferenceDataset.of(steps, [], labels), reward)))
    assert np.mean(fitted) > 0.85
    assert np.mean(held) == pytest.approx(0.5, abs=0.1)


def test_the_persons_constraints_hold_in_every_fold():
    steps = wander(0)
    labels = teach(steps, steps.columns["x"], 50)
    assert cross_validate(steps, labels, learner_for(Learning())).agreement > 0.9
    opposite = Constraints.of(Rules.parse("reward r { pin otherwise -> -x }"))
    assert cross_validate(steps, labels, learner_for(Learning(), opposite)).agreement == 0


@pytest.mark.parametrize("said", [[], [(0, 1, 1), (1, 0, 0)], [(0, 1, 0.5), (1, 2, 0.5)]])
def test_there_is_no_agreement_without_a_choice_to_hold_out(said):
    labels = [Label(Clip(a), Clip(b), p) for a, b, p in said]
    assert cross_validate(wander(0), labels, learner_for(Learning())).agreement is None


def test_many_labels_take_two_even_folds():
    labels = [Label(Clip(i), Clip(i + 1), 1) for i in range(MANY_LABELS)]
    assert np.bincount(folds(labels)).tolist() == [MANY_LABELS // 2] * 2
