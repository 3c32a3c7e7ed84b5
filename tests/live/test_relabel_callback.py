"""After a revision, a replay buffer must hold what the new rules would have paid all along."""

import gymnasium
import numpy as np
import own_envs
import pytest
from gymnasium import spaces, wrappers
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from pbrl_tui import LiveReward, relabel_callback
from pbrl_tui.errors import InputError
from pbrl_tui.store.run import Run
from pbrl_tui.store.versions import Version

OLD = "reward r {\n otherwise -> 7\n}\n"
NEW = "reward r {\n when ended -> obs_0 - 1\n otherwise -> obs_0 + 2 * next.obs_0 + 3 * ACTION + 5 * info_x\n}\n"


@pytest.fixture(autouse=True)
def no_engine(monkeypatch):
    monkeypatch.setattr("pbrl_tui.live.connection.launch", lambda run: None)
    monkeypatch.setattr("pbrl_tui.live.connection.SYNC_SECONDS", 0)


def task():
    """Its actions lie far from [-1, 1], and its episodes both terminate and time out."""
    return wrappers.TimeLimit(own_envs.Slider(gain=3, edge=1), 6)


def discrete():
    return wrappers.TransformAction(task(), lambda choice: np.array([10.0 + 4 * choice]), spaces.Discrete(2))


def as_dict(env):
    return wrappers.TransformObservation(env, lambda seen: {"x": seen[:1]}, spaces.Dict(x=spaces.Box(-9, 9, (1,))))


def publish(folder, text):
    versions = Run(folder).versions
    versions.add(Version(len(versions) + 1, text, "person"))


def agent(env, algorithm=SAC, **options):
    policy = "MultiInputPolicy" if isinstance(env.observation_space, spaces.Dict) else "MlpPolicy"
    model = algorithm(
        policy, env, **{"buffer_size": 64, "learning_starts": 10**6, "seed": 0, "device": "cpu"} | options
    )
    model.set_logger(Logger(None, []))
    return model


@pytest.mark.parametrize(
    ("inner", "vector", "options"),
    [
        (task, lambda make: make(), {}),
        (task, lambda make: make(), {"n_steps": 3}),
        (task, lambda make: as_dict(make()), {}),
        (task, lambda make: VecNormalize(DummyVecEnv([make] * 3)), {}),
        (task, lambda make: SubprocVecEnv([make] * 2, "fork"), {}),
        (discrete, lambda make: make(), {"algorithm": DQN}),
    ],
    ids=["box", "n-step", "dict", "normalised", "subprocesses", "dqn"],
)
def test_the_buffer_is_rescored(tmp_path, inner, vector, options):
    new = NEW.replace("ACTION", "action_0" if inner is task else "action")
    reference, env = (vector(lambda name=name: LiveReward(inner(), tmp_path / name, info=["x"])) for name in "ab")
    publish(tmp_path / "a", new)
    expected = agent(reference, **options).learn(96)
    model = agent(env, **options)
    for text, steps in ((OLD, 72), (new, 24)):  # the buffer has wrapped round by the second
        publish(tmp_path / "b", text)
        model.learn(steps, relabel_callback(env), reset_num_timesteps=text == OLD)
    buffer = model.replay_buffer
    assert buffer.timeouts.any() and (buffer.dones > buffer.timeouts).any()
    np.testing.assert_allclose(buffer.rewards, expected.replay_buffer.rewards, rtol=1e-5)
    env.close()
    reference.close()


def test_a_copy_that_lags_behind_the_rules_is_rescored_too(tmp_path):
    class Lagging(LiveReward):
        def step(self, action):
            *step, info = super().step(action)
            step[1], info["rule_step"] = 0.0, info["rule_step"]._replace(reward=0.0, revision=0)
            return *step, info

    env = DummyVecEnv(
        [lambda kind=kind: kind(gymnasium.make("Pendulum-v1"), tmp_path) for kind in (LiveReward, Lagging)]
    )
    publish(tmp_path, OLD)
    assert (agent(env).learn(64, relabel_callback(env)).replay_buffer.rewards == 7).all()
    env.close()


def test_a_saved_buffer_is_rescored_after_a_restart(tmp_path):
    env = LiveReward(gymnasium.make("Pendulum-v1"), tmp_path / "run")
    agent(env).learn(60, relabel_callback(env)).save_replay_buffer(tmp_path / "buffer")
    publish(tmp_path / "run", OLD)
    model = agent(env)
    model.load_replay_buffer(tmp_path / "buffer")
    assert not model.replay_buffer.rewards.any()
    assert (model.learn(4, relabel_callback(env)).replay_buffer.rewards == 7).all()
    env.close()


def test_an_on_policy_algorithm_is_left_alone(tmp_path):
    env = LiveReward(gymnasium.make("Pendulum-v1"), tmp_path)
    publish(tmp_path, OLD)
    model = PPO("MlpPolicy", env, n_steps=64, n_epochs=1, device="cpu")
    model.set_logger(Logger(None, []))
    assert (model.learn(64, relabel_callback(env)).rollout_buffer.rewards == 7).all()
    env.close()


def test_what_cannot_be_rescored_is_refused(tmp_path):
    env = LiveReward(task(), tmp_path)
    publish(tmp_path, OLD)
    with pytest.raises(InputError, match="needs a LiveReward"):
        relabel_callback(task())
    with pytest.raises(InputError, match="same gamma"):
        agent(env, gamma=0.9).learn(5, relabel_callback(env))
    with pytest.raises(InputError, match="did not see"):
        agent(env).learn(5).learn(5, relabel_callback(env))
    with pytest.raises(InputError, match="changes its reward"):
        agent(wrappers.ClipReward(env, -1, 1)).learn(5, relabel_callback(env))
    env.close()
