from pathlib import Path

import numpy as np
import pytest
from labelled import teach, wander
from pytest import approx
from scipy.stats import truncnorm

from pbrl_dsl import RewardError, Rules, check
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.form import FormModel, _truncation_sites

STEPS = wander(0)
X, Y = STEPS.columns["x"], STEPS.columns["y"]


def fitted(form, labels, steps=STEPS):
    dataset = PreferenceDataset.of(steps, [], labels)
    return FormModel.fitted(Rules.parse(f"reward r {{\n{form}\n}}"), dataset, steps.episodes).rules()


def weights(rules):
    return np.array([term.weight for rule in rules for term in rule.terms])


@pytest.mark.parametrize("mean", [-6.0, -1.0, 0.0, 2.0, 50.0])
def test_a_site_gives_the_moments_of_a_truncated_normal(mean):
    (precision,), (shift,) = _truncation_sites(np.array([mean]), np.array([4.0]), np.zeros((2, 1)))
    variance = 1 / (1 / 4 + precision)
    assert (variance * (mean / 4 + shift), variance) == approx(truncnorm.stats(-mean / 2, np.inf, mean, 2))


@pytest.mark.parametrize("seed", range(3))
def test_a_written_number_sets_the_scale_and_more_labels_narrow_the_spread(seed):
    few, many = (
        fitted("otherwise -> 2 * x - ? * abs(y)", teach(STEPS, X - 3 * abs(Y), count, seed))[0].terms
        for count in (15, 200)
    )
    assert (many[0].weight, many[0].spread) == (2, None)
    assert many[1].weight == approx(-6, rel=0.1) and many[1].spread < few[1].spread / 2
    assert few[1].weight == approx(-6, abs=3 * few[1].spread)


def test_with_no_written_number_the_reward_is_standardised():
    a, b = weights(fitted("otherwise -> ? * x - ? * y", teach(STEPS, 2 * X - Y, 100, mistakes=0.1)))
    assert (a / b, np.std(a * X + b * Y)) == (approx(-2, rel=0.25), approx(1, rel=0.01))


@pytest.mark.parametrize("count", [0, 1, 300])
def test_the_sign_is_the_one_written_whatever_the_labels_say(count):
    a, b = weights(fitted("otherwise -> ? * x + ? * y", teach(STEPS, X - Y, count)))
    assert a > 0 and 0 < b < (a / 10 if count > 1 else np.inf)


def test_rules_and_endings():
    steps = wander(1, horizon=30)
    x, ended = steps.columns["x"], steps.columns["ended"] > 0
    labels = teach(steps, np.select([ended, x > 0.5], [-1, 3], x), 200)
    assert weights(fitted("when ended -> -?\nwhen x > 0.5 -> ?\notherwise -> x", labels, steps)) == approx(
        [-1, 3, 1], rel=0.2
    )


def test_a_pin_takes_its_steps_and_leaves_the_rest_to_the_labels():
    labels = teach(STEPS, np.where(X > 0.5, -4, X + 2 * Y), 150)
    assert weights(fitted("pin when x > 0.5 -> -1\notherwise -> x + ? * y", labels)) == approx([1, 2], rel=0.15)


def test_a_term_that_is_not_finite_is_named():
    with pytest.raises(RewardError, match=r"\? \* log\(x\)\) gives a reward of nan"):
        fitted("otherwise -> ? * log(x)", [])


def test_the_units_of_a_feature_do_not_matter():
    labels = teach(STEPS, X - 3 * abs(Y), 60)
    plain = weights(fitted("otherwise -> ? * x - ? * abs(y)", labels))
    scaled = weights(fitted("otherwise -> ? * x / 1e-9 - ? * abs(y / 1e9) + 1000000.1", labels))
    assert scaled[:2] * [1e9, 1e-9] == approx(plain, rel=0.02)


SCRIPT = """\
env "CartPole-v1"
horizon 30
let w = 4

reward truth {
  when ended -> -1
  otherwise  -> -w * abs(theta) - abs(theta_dot)
}

reward form {
  when ended -> -?
  otherwise  -> -? * abs(theta)  # lean
                - abs(theta_dot)
}

logs   = collect(episodes = 40, evaluation = 0)
taught = teach(from = logs, teacher = oracle, labels = 30, truth = truth, rules = form)
export taught.episodes to "e.csv"
export taught.labels to "l.csv"
"""


def test_a_form_is_taught_in_a_script_and_fitted_from_tables_and_is_no_reward(command):
    Path("e.pbrl").write_text(SCRIPT)
    assert command("run e.pbrl").status == 0
    Path("form.pbrl").write_text(SCRIPT[SCRIPT.index("reward form") : SCRIPT.index("logs ")])
    for text in (command("export runs/e/taught").out, command("fit e.csv l.csv --set rules=form.pbrl").out):
        rules = Rules.parse(text)
        assert text.startswith("pbrl 2") and not check(text) and "# lean" in text
        (ending,), (lean, written) = (rule.terms for rule in rules.rules)
        assert abs(ending.weight + 1) < 3 * ending.spread and abs(lean.weight + 4) < 3 * lean.spread < 8
        assert written.text == "-abs(theta_dot)"
    Path("e.pbrl").write_text(SCRIPT + "train(form)\n")
    for line in ("check e.pbrl", "train CartPole-v1 --reward form.pbrl", "score form.pbrl e.csv"):
        status, _, err = command(line)
        assert status == 2 and "rules with a ? are not a reward yet" in err
