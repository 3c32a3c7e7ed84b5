"""The peer: imitation 1.0.1's preference comparisons on Pendulum, with its own tuned setting, on one thread.

imitation pins an older Gymnasium, so it needs an environment of its own:

    python -m venv peer && peer/bin/pip install -c constraints.txt imitation==1.0.1 'numpy<2'
    peer/bin/python benchmarks/imitation_pendulum.py LABELS SEED

`benchmarks/teaching.py race` times this whole command beside pbrl's.
"""

import json
import sys

import gymnasium
import numpy as np
import torch
from imitation.algorithms import preference_comparisons as comparisons
from imitation.policies.base import FeedForward32Policy, NormalizeFeaturesExtractor
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util import logger
from imitation.util.networks import RunningNorm
from imitation.util.util import make_vec_env
from stable_baselines3 import PPO

labels, seed = map(int, sys.argv[1:])
torch.set_num_threads(1)
torch.manual_seed(seed)
rng, quiet = np.random.default_rng(seed), logger.configure(format_strs=[])
envs = make_vec_env("Pendulum-v1", rng=rng, n_envs=8)
reward = BasicRewardNet(envs.observation_space, envs.action_space, normalize_input_layer=RunningNorm)
agent = PPO(
    FeedForward32Policy,
    envs,
    policy_kwargs={
        "features_extractor_class": NormalizeFeaturesExtractor,
        "features_extractor_kwargs": {"normalize_class": RunningNorm},
    },
    n_steps=2048 // 8,
    learning_rate=2e-3,
    clip_range=0.1,
    ent_coef=0.01,
    gae_lambda=0.9,
    gamma=0.97,
    n_epochs=15,
    seed=seed,
)
model = comparisons.PreferenceModel(reward)
comparisons.PreferenceComparisons(
    comparisons.AgentTrainer(agent, reward, envs, rng, exploration_frac=0.05, custom_logger=quiet),
    reward,
    num_iterations=60,
    fragmenter=comparisons.RandomFragmenter(rng, warning_threshold=0, custom_logger=quiet),
    preference_gatherer=comparisons.SyntheticGatherer(rng=rng, custom_logger=quiet),
    reward_trainer=comparisons.BasicRewardTrainer(
        model, comparisons.CrossEntropyRewardLoss(), rng, epochs=10, custom_logger=quiet
    ),
    fragment_length=100,
    initial_comparison_frac=0.1,
    initial_epoch_multiplier=4,
    query_schedule="hyperbolic",
    custom_logger=quiet,
).train(total_timesteps=50_000, total_comparisons=labels)

copies = gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make("Pendulum-v1")] * 100)
observations, total = copies.reset(seed=0)[0], 0.0
for _ in range(200):
    observations, rewards, *_ = copies.step(agent.predict(observations, deterministic=True)[0])
    total += rewards.mean()
print(json.dumps({"return": total}))
