"""Plain Stable-Baselines3 through `LiveReward`: `python benchmarks/live_reward.py [overhead] [sac] [ppo]`.

`sac` and `ppo` teach Pendulum from 40 oracle labels, and score the last policy by the environment's own reward.
`overhead` is what the wrapper adds to a step of a trainer's process, storage included.
"""

import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np

import pbrl_tui as pbrl
from pbrl_tui.store.run import Run

SEEDS, LABELS, EPISODES = range(300, 303), 40, 100


def sac(seed, folder):
    from stable_baselines3 import SAC

    env = pbrl.LiveReward(gymnasium.make("Pendulum-v1"), folder, teacher="oracle", labels=LABELS, seed=seed)
    model = SAC("MlpPolicy", env, learning_rate=1e-3, policy_kwargs={"net_arch": [64, 64]}, seed=seed, device="cpu")
    return model.learn(16_000, callback=pbrl.relabel_callback(env))


def ppo(seed, folder):
    """The settings are those of RL Zoo for Pendulum."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    settings = {"teacher": "oracle", "labels": LABELS, "steps": 100_000, "gamma": 0.9, "seed": seed}
    envs = make_vec_env(lambda: pbrl.LiveReward(gymnasium.make("Pendulum-v1"), folder, **settings), 4)
    zoo = {"n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3, "use_sde": True, "sde_sample_freq": 4}
    return PPO("MlpPolicy", envs, **zoo, seed=seed, device="cpu").learn(120_000)


def teach(trainer):
    import torch

    torch.set_num_threads(1)
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            started = time.process_time()
            model = trainer(seed, folder)
            seconds, run = time.process_time() - started, finished(model.get_env(), folder)
            returns = score(model)
            print(
                f"{trainer.__name__} seed {seed}: {returns.mean():.0f} ± {returns.std():.0f}, from {run.labels.used} "
                f"labels, {model.num_timesteps:,} steps and {seconds:.0f} s of the trainer's CPU"
            )


def score(model):
    envs = gymnasium.make_vec("Pendulum-v1", EPISODES, "sync")
    observations, returns = envs.reset(seed=0)[0], np.zeros(EPISODES)
    for _ in range(200):
        observations, rewards, *_ = envs.step(model.predict(observations, deterministic=True)[0])
        returns += rewards
    return returns


def finished(env, folder):
    env.close()
    run = Run(folder)
    while run.live:
        time.sleep(0.1)
    return run


def overhead(steps=100_000):
    """Random actions, under the rules that 40 labels taught. CartPole's episodes are short, and all terminate."""
    print("| Environment | Rules | Added CPU time | Added wall time |\n|---|---|---|---|")
    for name in ("Pendulum-v1", "CartPole-v1", "LunarLander-v3"):
        with tempfile.TemporaryDirectory() as folder:
            env = pbrl.LiveReward(gymnasium.make(name), Path(folder), teacher="oracle", labels=LABELS, steps=10_000)
            play(env, 12_000)
            bare = gymnasium.make(name)
            cpu, wall = sum(play(env, steps // 10) - play(bare, steps // 10) for _ in range(10)) / steps * 1e6
            print(f"| {name} | {len(env.rules.rules)} | {cpu:.0f} µs | {wall:.0f} µs |")
            finished(env, folder)


def play(env, steps):
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(steps)]
    started = np.array([time.process_time(), time.perf_counter()])
    env.reset(seed=0)
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return np.array([time.process_time(), time.perf_counter()]) - started


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {"overhead": overhead, "sac": lambda: teach(sac), "ppo": lambda: teach(ppo)}
    for name in sys.argv[1:] or parts:
        parts[name]()
