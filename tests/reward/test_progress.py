import pytest

from pbrl_tui.reward.progress import progress

RIGHT, WRONG = (1, 1), (1, 0)


def test_agreement_counts_only_predicted_choices_and_a_predicted_tie_as_half():
    found = progress([(None, 1), (1, 0.5), (0.5, 1), (0, 0.3), (1, 0.7), (0, 1)])
    assert found[:3] == (4, 2.5 / 4, 2.5 / 4)


def test_lately_forgets_the_early_labels():
    assert progress([WRONG] * 10 + [RIGHT] * 20)[1:3] == (2 / 3, 1)


@pytest.mark.parametrize(
    ("history", "verdict"),
    [
        ([], "too early"),
        ([RIGHT] * 19, "too early"),
        ([RIGHT, WRONG] * 15, "too early"),
        ([RIGHT, WRONG] * 20, "no information"),
        ([(None, 0.5)] * 20, "no information"),
        ([RIGHT, WRONG] * 20 + [RIGHT, RIGHT, RIGHT, WRONG] * 5, "still helping"),
        ([RIGHT, RIGHT, RIGHT, WRONG] * 15, "stopped helping"),
        ([RIGHT] * 20, "stopped helping"),
    ],
)
def test_verdicts(history, verdict):
    assert progress(history).verdict == verdict


@pytest.mark.parametrize(
    ("history", "verdict"),
    [
        ([RIGHT, WRONG] * 50, "still helping"),
        ([RIGHT, WRONG] * 20 + [(0.5, 1)] * 10, "no information"),
        ([RIGHT, WRONG] * 20 + [(1, 0.5)] * 20, "stopped helping"),
        ([RIGHT, WRONG] * 20 + [RIGHT] * 20, "stopped helping"),
    ],
)
def test_half_of_hard_pairs_are_expected_to_be_missed(history, verdict):
    found = progress(history, hard=True)
    assert found.verdict == verdict and ("50%" in found.sentence) == (verdict == "still helping")
