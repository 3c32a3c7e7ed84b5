import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from pbrl_tui.envs.frames import NoPicture
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.replay import frames
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Environment


def task(name, **settings):
    return Task(Environment(id=name, **settings))


@pytest.mark.parametrize("name", ["FoodLava-v0", "RoboCar-v0"])
def test_our_tasks_pass_the_checker_without_a_warning(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize(
    ("start", "move", "end", "reward"),
    [
        ((1, 2.875), (0, 1), (1, 2.875), -1),  # into the lower wall
        ((7, 2.875), (0, 1), (7, 3.125), -1),  # through the gap beside it
        ((5, 6.125), (1, -1), (5, 6.125), 0),  # into the upper wall, from above
        ((3, 5.875), (0, 1), (3, 6.125), 0),
        ((8, 10), (-1, 1), (7.75, 10), 1),  # paid for where the step starts; the edge holds
    ],
)
def test_foodlava_by_hand(start, move, end, reward):
    env = gymnasium.make("FoodLava-v0")
    env.reset(options={"position": start})
    observation, paid, *_ = env.step(np.float32(move))
    assert (tuple(observation), paid) == (end, reward)


def test_steering_by_the_bearing_brings_robocar_to_its_goal():
    def drive(seen):
        *_, speed, distance, bearing = seen
        return np.float32([np.clip(distance - speed, -1, 1), np.clip(3 * bearing, -1, 1)])

    recorder = EpisodeRecorder(task("robocar"))
    for seed in range(5):
        episode = recorder.play(drive, seed)
        distance = recorder.task.features.named(episode.rows)["distance"]
        assert 5.5 <= distance[0] <= 9.5
        assert distance.min() < 1
        assert episode.rewards == pytest.approx((distance < 1) - distance / 10, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "features", "horizon"),
    [
        ("pendulum", "cos_theta sin_theta theta_dot torque", 200),
        ("cartpole", "x x_dot theta theta_dot action", 500),
        ("MountainCarContinuous", "position velocity force", 999),
        ("foodlava", "x y move_x move_y", 200),
    ],
)
def test_features_have_readable_names(name, features, horizon):
    found = task(name)
    assert (found.features.names, found.horizon) == (tuple(features.split()), horizon)


def test_a_horizon_may_exceed_the_time_limit():
    assert len(EpisodeRecorder(task("pendulum", horizon=230)).play(lambda _: np.float32([0]), 0)) == 230


def test_a_replay_shows_the_episode_or_refuses():
    lava = task("foodlava", horizon=10)
    episode = EpisodeRecorder(lava, film=False).play(lambda _: np.float32([1, 0.5]), 3)
    shown = list(frames(EpisodeRecorder(lava, render=True), episode))
    assert len(shown) == 11
    assert not np.array_equal(shown[0], shown[-1])
    assert np.array_equal(next(frames(EpisodeRecorder(lava, render=True), episode, range(4, 6))), shown[4])
    episode.rows[5:, 0] += 1
    with pytest.raises(NoPicture, match="step 5"):
        list(frames(EpisodeRecorder(lava, render=True), episode))
