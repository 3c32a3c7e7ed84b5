import subprocess
import sys
from functools import partial

import gymnasium
import numpy as np
import own_envs
import pytest

from pbrl_dsl import Rules, SourceError
from pbrl_tui import RuleReward
from pbrl_tui.errors import InputError


def rules(*lines, header=""):
    return Rules.parse(header + "\nreward r {\n" + "\n".join(lines) + "\n}\n")


def first_reward(env, action):
    observation, _ = env.reset(seed=0)
    return observation, *env.step(action)[:2]


def test_rules_read_the_state_before_the_action_and_the_state_after():
    env = RuleReward(own_envs.Chatty(), rules("otherwise -> 100 * obs_1 + 10 * next.obs_1 + action_0"))
    env.reset(seed=0)
    assert [env.step(np.array([13.0]))[1] for _ in range(2)] == [23, 133]


@pytest.mark.parametrize(("gamma", "reward"), [(0.75, 1 + 3 * -2), (1, 1 + 9 * -2)])
def test_termination_earns_the_resting_steps(gamma, reward):
    given = rules("when ended and obs_1 == 1 -> -2", "otherwise -> 1", header="horizon 10")
    env = RuleReward(own_envs.Slider(edge=0), given, gamma)
    env.reset(seed=0)
    observation, earned, terminated, _, info = env.step(np.array([12.0]))
    assert (earned, terminated, info["rule_return"]) == (reward, True, 1 + 9 * -2)
    assert info["env_reward"] == -abs(observation[0])


def test_a_time_limit_earns_no_resting_steps():
    env = RuleReward(own_envs.make_slider(), rules("when ended -> -2", "otherwise -> 1"))
    env.reset(seed=0)
    *_, (_, reward, _, truncated, info) = [env.step(np.array([12.0])) for _ in range(7)]
    assert (reward, truncated, info["rule_return"]) == (1, True, 7)


def test_info_features_serve_a_pixel_task():
    env = RuleReward(own_envs.Pixels(), rules("otherwise -> info_x + 10 * info_far_out"))
    env.reset(seed=0)
    steps = [env.step(np.array([14.0])) for _ in range(8)]
    assert [reward for _, reward, *_ in steps] == [info["x"] + 10 * info["Far Out"] for *_, info in steps]


def test_an_info_key_may_come_late_but_not_never():
    class Late(gymnasium.Wrapper):
        def step(self, action):
            *outcome, truncated, _ = self.env.step(action)
            return *outcome, truncated, {"Is Success": True} if truncated else {}

    def rewards(feature):
        env = RuleReward(Late(gymnasium.make("Pendulum-v1", max_episode_steps=3)), rules(f"otherwise -> {feature}"))
        env.reset(seed=0)
        return [env.step([0.0])[1] for _ in range(3)]

    assert rewards("info_is_success") == [0, 0, 1]
    with pytest.raises(InputError, match="has had 'y'"):
        rewards("info_y")


def test_rules_for_other_features_are_refused_by_name():
    theirs = rules("otherwise -> c", header='env "Other-v0"\nfeatures a, b, c, d')
    with pytest.raises(SourceError, match=r"\bc\b"):
        RuleReward(gymnasium.make("Pendulum-v1"), theirs)
    before, _, reward = first_reward(RuleReward(gymnasium.make("Pendulum-v1"), theirs, names=["a", "b", "c"]), [0.0])
    assert reward == before[2]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("OwnSlider-v0", partial(gymnasium.make, "OwnSlider-v0")),
        ("/elsewhere/own_envs.py:Slider", own_envs.Slider),
        ("own_envs:make_slider", own_envs.make_slider),
    ],
)
def test_renamed_features_are_found_on_the_environment_that_the_rules_name(name, make):
    renamed = rules("otherwise -> place + push", header=f'env "{name}"\nfeatures place, time, push, info_x')
    before, _, reward = first_reward(RuleReward(make(), renamed), np.array([13], np.float32))
    assert reward == before[0] + 13


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_gymnasium_vector_environments(mode):
    wrap = partial(RuleReward, rules=rules("otherwise -> theta_dot + torque"))
    envs = gymnasium.make_vec("Pendulum-v1", 2, mode, wrappers=[wrap])
    before, _ = envs.reset(seed=0)
    _, rewards, _, _, info = envs.step(np.array([[1], [-2]], np.float32))
    envs.close()
    assert rewards.tolist() == info["rule_return"].tolist() == (before[:, 2] + np.array([1, -2])).tolist()
    with pytest.raises(InputError, match="Wrap each copy"):
        wrap(envs)


def test_it_can_be_made_again_from_its_spec():
    env = RuleReward(gymnasium.make("Pendulum-v1"), rules("otherwise -> torque"))
    assert first_reward(gymnasium.make(env.spec), np.array([1.5], np.float32))[2] == 1.5


def test_plain_stable_baselines_stores_the_rules_rewards(tmp_path):
    from stable_baselines3 import SAC
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.logger import Logger

    wrap = partial(RuleReward, rules=rules("otherwise -> theta_dot + torque"))
    model = SAC("MlpPolicy", make_vec_env(lambda: wrap(gymnasium.make("Pendulum-v1")), 2), buffer_size=40, device="cpu")
    model.set_logger(Logger(None, []))
    buffer = model.learn(40).replay_buffer
    np.testing.assert_allclose(buffer.rewards, buffer.observations[..., 2] + 2 * buffer.actions[..., 0], atol=1e-5)


def test_it_imports_neither_torch_nor_the_module_that_the_rules_name(tmp_path):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    (tmp_path / "reward.pbrl").write_text('env "trap:make"\nreward r {\n otherwise -> x\n}')
    script = """
import sys, gymnasium, pbrl_tui
env = pbrl_tui.RuleReward(gymnasium.make("CartPole-v1"), ".")
assert env.reset()[0][0] == env.step(0)[1]
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
