import subprocess
import sys

import numpy as np
import pytest
from labelled import table, teach, wander

from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.reward.learners import fit
from pbrl_tui.reward.queries import choose
from pbrl_tui.settings import Learning

STEPS = wander(0)
X = STEPS.columns["x"]
CLIPS = [Clip(episode) for episode in range(STEPS.episodes)]


@pytest.mark.parametrize("how", ["informative", "optimistic", "random"])
@pytest.mark.parametrize("learner", [None, "smooth", "paper"])
def test_every_pair_is_offered_once_and_then_none(how, learner):
    fitted = learner and fit(STEPS, teach(STEPS, X, 20), Learning(learner=learner))
    rng, asked = np.random.default_rng(0), [(Clip(1), Clip(0)), (Clip(40), Clip(2))]
    for expected in (4, 4, 1, 0):
        pairs = choose(how, fitted, STEPS, [*CLIPS[:5], CLIPS[0]], asked, 4, rng, fresh_from=4)
        assert len(pairs) == expected
        asked += pairs
    assert len({frozenset(pair) for pair in asked if pair[0] != pair[1]}) == 11


def test_optimistic_pairs_join_a_clip_already_shown_to_the_newest_batch():
    labels = teach(STEPS, X, 5, clips=CLIPS[:50])
    fitted, asked = fit(STEPS, labels, Learning(learner="paper")), [label[:2] for label in labels]
    shown = {clip for pair in asked for clip in pair}
    for left, right in choose("optimistic", fitted, STEPS, CLIPS, asked, 30, np.random.default_rng(0), fresh_from=50):
        assert left in shown and max(left.episode, right.episode) >= 50
        shown |= {left, right}


@pytest.mark.parametrize("how", ["informative", "optimistic"])
def test_good_clips_are_asked_about_more(how):
    fitted, returns = fit(STEPS, teach(STEPS, X, 40), Learning()), STEPS.totals(X)
    pairs = choose(how, fitted, STEPS, CLIPS, [], 60, np.random.default_rng(0))
    assert np.mean([returns[clip.episode] for pair in pairs for clip in pair]) > returns.mean() + 0.1 * returns.std()


def test_informative_pairs_ask_about_new_behaviour_and_differ_from_each_other():
    fitted = fit(STEPS, teach(STEPS, X, 60), Learning())
    newer = table([30] * 70, **{n: np.r_[STEPS.columns[n], wander(1).columns[n][:300]] for n in STEPS.features})
    clips = [Clip(episode) for episode in range(70)]
    pairs = choose("informative", fitted, newer, clips, [], 6, np.random.default_rng(0), fresh_from=60)
    episodes = [clip.episode for pair in pairs for clip in pair]
    assert len(set(episodes)) >= 10 and max(episodes) >= 60


def test_informative_pairs_teach_more_than_random_ones():
    def error(how, seed):
        steps, rng, labels, fitted = wander(seed), np.random.default_rng(seed), [], None
        true = steps.totals(steps.columns["x"] - 0.5 * steps.columns["y"])
        for _ in range(5):
            pairs = choose(how, fitted, steps, CLIPS, [label[:2] for label in labels], 4, rng)
            labels += [Label(a, b, float(true[a.episode] > true[b.episode])) for a, b in pairs]
            fitted = fit(steps, labels, Learning())
        return 1 - np.corrcoef(fitted.utilities(steps, CLIPS)[0], true)[0, 1]

    informative, random = (np.mean([error(how, seed) for seed in range(10)]) for how in ("informative", "random"))
    assert informative < random


def test_the_default_learner_loads_no_slow_library():
    code = "import sys, pbrl_tui.reward.queries, pbrl_tui.reward.learners; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "numpy" in loaded and not {"scipy", "sklearn", "torch"} & set(loaded)


@pytest.mark.parametrize("seed", range(3))
def test_no_clip_comes_up_again_and_again(seed):
    rng, labels, fitted, true = np.random.default_rng(seed), [], None, STEPS.totals(X)
    for _ in range(15):
        ((left, right),) = choose("informative", fitted, STEPS, CLIPS[:15], [label[:2] for label in labels], 1, rng)
        labels.append(Label(left, right, float(true[left.episode] > true[right.episode])))
        fitted = fit(STEPS, labels, Learning())
    assert np.bincount([clip.episode for label in labels for clip in label[:2]]).max() <= 4
