"""Why Discrete actions get DQN: our agent beside Stable-Baselines3's PPO, both on the environment's own reward.

python benchmarks/discrete_agents.py [ENV...]
"""

import sys
import tempfile
import time

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import pbrl_tui as pbrl

STEPS = {"CartPole-v1": 30_000, "Acrobot-v1": 30_000, "MountainCar-v0": 30_000, "LunarLander-v3": 150_000}


def dqn(env: str, seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        pbrl.train(env, steps=STEPS[env], seed=seed, evaluation=0, out=folder)
        return pbrl.evaluate(env, folder, episodes=20, seed=0)["return"]


def ppo(env: str, seed: int) -> float:
    model = PPO("MlpPolicy", make_vec_env(env, 8, seed), 1e-3, n_steps=64, batch_size=256, seed=seed, device="cpu")
    return evaluate_policy(model.learn(STEPS[env]), make_vec_env(env, 20, 0), 20)[0]


torch.set_num_threads(1)
for env in sys.argv[1:] or STEPS:
    for agent in (dqn, ppo):
        started = time.process_time()
        scores = [agent(env, seed) for seed in range(200, 203)]
        seconds = (time.process_time() - started) / len(scores)
        print(f"| {env} | {agent.__name__.upper()} | {np.round(scores).tolist()} | {seconds:.0f} s |", flush=True)
