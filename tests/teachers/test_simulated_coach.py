import numpy as np
import pytest

from pbrl_tui.teachers.coach import SimulatedCoach


def watch(kind, rights):
    """(step, sign, reaction time) for each press, at two steps a second."""
    coach = SimulatedCoach(kind, np.random.default_rng(0))
    presses = [(step, coach.watch(right, step / 2)) for step, right in enumerate(rights)]
    return np.array([(step, press.sign, press.seconds - step / 2) for step, press in presses if press]).T


def test_it_is_sparse_late_and_mostly_correcting():
    steps, signs, reactions = watch("oracle", np.random.default_rng(1).random(4000) < 0.5)
    assert len(steps) < 4000 / 3
    assert np.mean(signs < 0) > 0.7
    assert np.median(reactions) == pytest.approx(0.5, abs=0.03)
    assert reactions.std() > 0.1


def test_it_falls_silent_as_the_agent_improves():
    steps, signs, _ = watch("oracle", [False] * 100 + [True] * 900)
    assert (signs[steps >= 100] == 1).all()
    assert 100 < steps.max() < 300


@pytest.mark.parametrize(("kind", "rate"), [("oracle", 0), ("mistake", 0.1)])
def test_how_often_it_errs(kind, rate):
    _, signs, _ = watch(kind, [False] * 9000)
    assert np.mean(signs > 0) == pytest.approx(rate, abs=0.015)
