"""Real learning, through the commands."""

import json

import gymnasium
import numpy as np
import pytest

from pbrl_tui import load_policy


def summary(command, line):
    done = command(f"{line} --json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_pendulum_swings_up_from_preferences_alone(command):
    taught = summary(command, "teach pendulum --teacher oracle --labels 30 --steps 15000 --set evaluation=20 --out a")
    assert taught["return"] > -300  # random actions get about -1200
    assert taught["labels"] == 30
    assert taught["rules"] <= 12
    env, policy, total = gymnasium.make("Pendulum-v1"), load_policy("a"), 0
    for seed in range(20):
        observation, _ = env.reset(seed=seed)
        for _ in range(200):
            observation, reward, *_ = env.step(policy.predict(observation, deterministic=True)[0])
            total += reward
    assert total / 20 == pytest.approx(taught["return"], rel=0.05)


def test_cartpole_stays_up_from_preferences_alone(command):
    taught = summary(command, "teach cartpole --teacher oracle --labels 20 --steps 12000 --set horizon=100")
    assert taught["length"] > 80  # random actions last about 22 steps


@pytest.mark.parametrize("target", [-1, 1])
def test_the_agent_learns_what_the_rules_say(command, tmp_path, target):
    (tmp_path / "r.pbrl").write_text(f"reward r {{\n  otherwise -> -abs(torque - {target})\n}}\n")
    summary(command, "train pendulum --reward r.pbrl --steps 4000 --set horizon=20 --set gamma=0.5 --out a")
    assert load_policy("a").predict(np.float32([1, 0, 0]))[0] == pytest.approx([target], abs=0.4)
