import numpy as np
import pytest

from pbrl_tui.teachers.simulated import judge

RETURNS = np.array([-300.0, -100])  # a deviation of 100 and a range of 200


def answers(teacher, left, right, count=1, scale=1):
    rng = np.random.default_rng(0)
    left, right = np.array(left, float) * scale, np.array(right, float) * scale
    return [judge(teacher, left, right, RETURNS * scale, rng) for _ in range(count)]


@pytest.mark.parametrize(
    ("teacher", "left", "right", "preference"),
    [
        ("oracle", [1, 2], [2, 0], 1),
        ("oracle", [0, 0], [0, 1e-6], 0),
        ("oracle", [1, 2], [3], 0.5),
        ("myopic", [1, 0], [0, 0.95], 0),  # 0.9 against 0.95
        ("myopic", [1, 0], [0, 0.85], 1),
        ("equal", [-200], [-209], 0.5),
        ("equal", [-200], [-211], 1),
        ("skip", [-281], [-295], None),
        ("skip", [-279], [-295], 1),
    ],
)
def test_by_hand(teacher, left, right, preference):
    assert answers(teacher, left, right) == [preference]


def test_mistake_errs_a_tenth_of_the_time():
    assert np.mean(answers("mistake", [1], [0], 3000)) == pytest.approx(0.9, abs=0.02)


def test_noisy_follows_bradley_terry_in_any_units():
    noisy = answers("noisy", [25], [0], 3000)
    assert np.mean(noisy) == pytest.approx(1 / (1 + np.exp(-1)), abs=0.03)
    assert noisy == answers("noisy", [25], [0], 3000, scale=1000)
