import itertools

import pytest

from pbrl_tui.engine.preferences.gatherer import starts
from pbrl_tui.engine.preferences.schedule import FeedbackSession, feedback_sessions, planned_steps
from pbrl_tui.settings import Teach


@pytest.mark.parametrize("learner", ["smooth", "paper"])
def test_the_feedback_sessions_spend_exactly_the_budget_within_the_steps(learner):
    for labels, steps, start in itertools.product(
        (1, 2, 7, 100, 601), (0, 900, 10**6), (FeedbackSession(0, 0), FeedbackSession(400, 30))
    ):
        settings = Teach(learner=learner, labels=start.labels + labels, steps=start.step + steps)
        plan = [start, *feedback_sessions(settings, 200, start, planned_steps(settings, 200, start))]
        assert plan[-1].labels == settings.labels
        assert plan[-1].step <= settings.steps
        assert all(a.labels < b.labels and a.step <= b.step for a, b in itertools.pairwise(plan))


def test_the_papers_batches_follow_equation_14_with_a_refit_every_few_labels():
    # With f_l = 2 and n_max = 4, the batches have 2/12 and 10/12 of the labels.
    settings = Teach(learner="paper", labels=12, batch_episodes=2, label_episodes=4, refit_every=4)
    start = FeedbackSession(0, 0)
    assert feedback_sessions(settings, 100, start, planned_steps(settings, 100, start)) == [
        FeedbackSession(200, 2, 2, True),
        FeedbackSession(400, 6, 4, True),
        FeedbackSession(400, 10, 4, False),
        FeedbackSession(400, 12, 4, False),
    ]


@pytest.mark.parametrize(
    ("taken", "absorbing_steps", "expected"),
    [
        (1000, 0, [0, 200, 400, 600, 800]),
        (450, 550, [0, 150, 350]),  # the last has 100 steps and 100 of rest
        (160, 840, [60]),
        (70, 930, [0]),
        (980, 20, [0, 200, 400, 600, 800]),  # the horizon cuts the rest short
    ],
)
def test_clips_are_laid_back_from_the_ending(taken, absorbing_steps, expected):
    assert starts(taken, absorbing_steps, 200) == expected


def test_more_action_dimensions_plan_more_steps():
    planned = [planned_steps(Teach(labels=60), 50, FeedbackSession(0, 0), size) for size in (1, 2, 4)]
    assert planned == [16_000, 16_000, 32_000]
