"""Each update rule against a literal reading of its paper, with torch working out the gradients."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime

from pbrl_tui.agents.coach.eager import Eager, log_likelihood, log_reversal_prior
from pbrl_tui.agents.coach.published import DeepCoach, DeepTamer, LinearCoach
from pbrl_tui.data.feedback import Cue
from pbrl_tui.settings import Coach
from pbrl_tui.store.cues import CoachedStep

PAPER = Coach()


def history(count, rng):
    """Steps half a second apart, taken under arbitrary earlier policies."""
    return [
        CoachedStep(0, t / 2, int(rng.integers(3)), rng.normal(size=5), rng.dirichlet([5, 5, 5])) for t in range(count)
    ]


def in_torch(state):
    layers = [torch.tensor(state[name], requires_grad=True) for name in sorted(state) if name.startswith("layer")]

    def scores(features):
        values = torch.tensor(features)
        for layer in layers[:-1]:
            values = torch.relu(values @ layer[:-1] + layer[-1])
        return values @ layers[-1][:-1] + layers[-1][-1]

    return layers, scores


def gradient(value, layers):
    return np.concatenate([each.numpy().ravel() for each in torch.autograd.grad(value, layers)])


def flat(state):
    return np.concatenate([state[name].ravel() for name in sorted(state) if name.startswith("layer")])


def test_the_defaults_are_the_papers():
    assert (PAPER.learning_rate, PAPER.decay, PAPER.window, PAPER.minibatch, PAPER.entropy) == (
        25e-5,
        0.35,
        10,
        16,
        1.5,
    )
    assert (PAPER.encoder_frames, PAPER.delay * PAPER.pace) == (10_000, 1)


def test_deep_coach_is_algorithm_1():
    rng, delay = np.random.default_rng(0), 1
    steps, feedback = history(40, rng), {3: -1, 4: 1, 20: -1, 27: 1, 38: -1}
    learner = DeepCoach(PAPER, steps, 5, 3)
    learner.state = {name: rng.normal(0, 0.3, layer.shape) for name, layer in learner.state.items()}
    layers, scores = in_torch(learner.state)

    replay, window = [], []
    for t in range(delay, len(steps)):
        window.append((steps[t - delay], feedback.get(t, 0)))
        if t in feedback:
            replay.append(window[-PAPER.window :])
            window = []
            credit = learner.credit(np.array([steps[t].seconds - step.seconds + 0.1 for step in steps[: t + 1]]))
            learner.on_feedback(Cue(feedback[t], t, tuple(credit)))
    minibatch, mean = [0, 2, 2, 4, 1, 3], 0
    for index in minibatch:
        trace = 0
        for step, _ in replay[index]:
            log_policy = scores(step.features).log_softmax(0)[step.action]
            ratio = log_policy.exp().item() / step.probabilities[step.action]
            trace = PAPER.decay * trace + ratio * gradient(log_policy, layers)
        mean = mean + replay[index][-1][1] * trace
    entropy = torch.distributions.Categorical(logits=scores(steps[-1].features)).entropy()
    expected = mean / len(minibatch) + PAPER.entropy * gradient(entropy, layers)

    assert [len(each) for each in replay] == [3, 1, 10, 7, 10]
    np.testing.assert_allclose(np.concatenate(learner.gradients(minibatch), axis=None), expected, atol=1e-9)


def test_linear_coach_follows_one_running_trace():
    rng, steps = np.random.default_rng(1), []
    learner, trace = LinearCoach(Coach(learning_rate=0.5), steps, 5, 3), 0
    expected = flat(learner.state)
    for t in range(30):
        features = rng.normal(size=5)
        steps.append(CoachedStep(0, t, int(rng.integers(3)), features, learner.probabilities(features)))
        layers, scores = in_torch({"layer0": learner.state["layer0"].astype(float)})
        trace = PAPER.decay * trace + gradient(scores(features).log_softmax(0)[steps[t].action], layers)
        if t % 4 == 3:
            learner.on_feedback(Cue(sign := int(rng.choice([-1, 1])), t, (1.0,)))
            expected = expected + 0.5 * sign * trace
    np.testing.assert_allclose(flat(learner.state), expected, atol=1e-5)


def test_tamer_descends_the_credited_squared_error():
    steps = history(6, np.random.default_rng(2))
    learner = DeepTamer(PAPER, steps, 5, 3)
    learner.state = {name: layer.astype(float) for name, layer in learner.state.items()}
    credit = learner.credit(np.array([2.6, 2.1, 1.6, 1.1, 0.6, 0.1]))
    assert credit == pytest.approx(np.array([0, 0.4, 0.5, 0.5, 0.4, 0]) / 1.8)

    layers, scores = in_torch(learner.state)
    optimiser = torch.optim.Adam(layers, PAPER.learning_rate)
    for sign in (-1, 1, 1):
        optimiser.zero_grad()
        sum(w * (scores(s.features)[s.action] - sign) ** 2 for w, s in zip(credit, steps, strict=True)).backward()
        optimiser.step()
        learner.on_feedback(Cue(sign, 5, tuple(credit)))
    for depth, layer in enumerate(layers):
        np.testing.assert_allclose(learner.state[f"layer{depth}"], layer.detach(), atol=1e-7)
        # Stored runs hold the mean of the descent direction, which is minus torch's.
        np.testing.assert_allclose(learner.state[f"mean.layer{depth}"], -optimiser.state[layer]["exp_avg"], atol=1e-7)


def test_rmsprop_keeps_its_epsilon_under_the_root(monkeypatch):
    learner = DeepCoach(Coach(learning_rate=0.1), [], 5, 3)
    before = flat(learner.state)
    for size in (2e-5, -1e-5):
        gradients = [torch.full(learner.state[f"layer{depth}"].shape, size) for depth in range(3)]
        monkeypatch.setattr(learner, "gradients", lambda _, gradients=gradients: gradients)
        learner.on_step(np.random.default_rng(0))
    assert flat(learner.state) - before == pytest.approx(0.1 * (2 / 1.4**0.5 - 1 / 1.46**0.5), rel=1e-5)


@pytest.mark.parametrize("kind", [Eager, DeepCoach, LinearCoach])
@pytest.mark.parametrize("pace", [1, 4, 30])
def test_the_delay_is_in_seconds_at_any_pace(kind, pace):
    ages = np.arange(3 * pace)[::-1] / pace + 0.01
    credit = kind(Coach(delay=1.0), [], 5, 3).credit(ages)
    assert credit.sum() == pytest.approx(1)
    assert credit @ ages == pytest.approx(1.0, abs=0.06)


@pytest.mark.parametrize("kind", [Eager, DeepCoach, DeepTamer])
@pytest.mark.parametrize("ages", [[0.0], [0.01], [900.0], [900.5, 900.0]])
def test_a_cue_at_an_odd_moment_is_still_shared_out_whole(kind, ages):
    assert kind(PAPER, [], 5, 3).credit(np.array(ages)).sum() == pytest.approx(1)


def test_eagers_likelihood_has_the_gradient_that_it_claims():
    accepted, evidence = np.linspace(0.1, 0.9, 6), (np.array([1, -1]), np.array([0, 0, 1]), np.array([0.3, 0.7, 1]))
    numeric = approx_fprime(accepted, lambda values: log_likelihood(values, *evidence)[0])
    np.testing.assert_allclose(log_likelihood(accepted, *evidence)[1], numeric, atol=1e-5)


def test_eagers_prior_against_reversals_has_the_gradient_that_it_claims():
    chances = np.linspace(0.1, 0.9, 6)
    numeric = approx_fprime(chances, lambda values: log_reversal_prior(values)[0])
    np.testing.assert_allclose(log_reversal_prior(chances)[1], numeric, atol=1e-5)


def test_eager_will_not_learn_to_undo_its_own_step_from_slight_evidence():
    here, there = np.eye(2)
    steps = [CoachedStep(0, 0, 1, here, np.full(3, 1 / 3)), CoachedStep(0, 1, 2, there, np.full(3, 1 / 3))]

    def taught(reversals):
        learner = Eager(PAPER, steps, 2, 3)
        learner.reversals = reversals
        for step in (0, 0, 0, 1):
            learner.on_feedback(Cue(1, step, (1.0,)))
        return learner.probabilities(np.eye(2)).argmax(axis=1).tolist()

    assert taught(None) == [1, 2]
    assert taught(np.array([[[*here, 1]] * 3, [[*there, 2]] * 3])) == [1, 1]


def test_one_bad_cue_changes_what_eager_does():
    features = np.array([1.0, -2, 0.5, 0, 1])
    steps = [CoachedStep(0, 0, 0, features, np.full(3, 1 / 3))]
    learner, tried = Eager(PAPER, steps, 5, 3), [0]
    for t in (1, 2):
        learner.on_feedback(Cue(-1, t - 1, (1.0,)))
        tried.append(int(learner.probabilities(features).argmax()))
        steps.append(CoachedStep(0, t, tried[-1], features, np.full(3, 1 / 3)))
    assert all(before != after for before, after in pairwise(tried))
    assert set(tried) == {0, 1, 2}


def test_silence_counts_only_where_the_coach_could_have_spoken():
    steps = history(20, np.random.default_rng(3))
    steps[15] = CoachedStep(0, 7.5, 0, steps[13].features, steps[13].probabilities)
    learner = Eager(PAPER, steps, 5, 3)
    learner.cues, learner.undone = [Cue(-1, 3, (1.0,))], [range(7, 12)]
    assert learner.silent() == [0, 1, 5, 6, 12, 14, 16, 17]
