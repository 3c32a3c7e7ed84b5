"""Stable-Baselines3 under a reward that keeps changing: SAC for continuous actions, DQN for a choice among few.

We collect the experience, so that it can start before torch has loaded and pause at any step; SB3 does the learning.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray
from stable_baselines3 import SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from pbrl_dsl import Rules
from pbrl_tui.agents.policy import FURTHEST_INPUT, Policy, Standardiser
from pbrl_tui.agents.rl.collector import RolloutCollector, Transitions
from pbrl_tui.agents.rl.double_dqn import DoubleDQN
from pbrl_tui.agents.rl.exploration import EzGreedy
from pbrl_tui.agents.rl.replay_buffer import RelabellingBuffer
from pbrl_tui.settings import Training

BATCH = 256
FIRST_ENTROPY_WEIGHT = 0.2
MAX_BUFFER_BYTES = 2**30


class Agent:
    def __init__(
        self,
        collector: RolloutCollector,
        exploration: EzGreedy,
        standardise: Standardiser,
        settings: Training,
        rng: np.random.Generator,
    ) -> None:
        torch.set_num_threads(1)  # these networks are too small to share out
        torch.distributions.Distribution.set_default_validate_args(False)
        self._collector, self._exploration, self._standardise, self._rng = collector, exploration, standardise, rng
        self._updates = settings.updates * collector.stride // (5 if collector.task.actions.choices else 10)
        self.gradient_steps = 0
        self.model = _model(collector, settings, int(rng.integers(2**31)))
        self.model.set_logger(Logger(None, []))
        assert isinstance(self.model.replay_buffer, RelabellingBuffer)
        self.memory = self.model.replay_buffer

    def remember(self, steps: Sequence[Transitions]) -> None:
        for step in steps:
            self.memory.remember(step, self._standardise)

    def follow(self, rules: Rules | None) -> None:
        """From now on, and for all that it remembers, the reward is `rules`."""
        self.memory.relabel(rules)

    def advance(self) -> None:
        """Take a stride of steps, then learn."""
        policy = self.policy()
        for _ in range(self._collector.stride // self._collector.copies.count):
            chosen = policy.outputs(self._standardise(self._collector.inputs), self._rng)
            outputs = self._exploration.alone() if self.memory.flat else self._exploration.disturb(chosen)
            if policy.actions.choices:  # as in Watkins's Q(λ), a return stops short of an exploring action
                self.memory.cut(outputs != chosen)
            step = self._collector.step(outputs)
            self._exploration.next_episodes(step.ended)
            self.remember([step])
        self.model.train(self._updates, BATCH)
        self.gradient_steps += self._updates

    def policy(self) -> Policy:
        """The policy as it is now."""
        if isinstance(self.model, SAC):
            actor = self.model.actor
            assert isinstance(actor.log_std, torch.nn.Linear)
            heads = zip(actor.mu.parameters(), actor.log_std.parameters(), strict=True)
            tensors = [*actor.latent_pi.parameters(), *(torch.cat(pair) for pair in heads)]
        else:
            tensors = list(self.model.q_net_target.parameters())  # a running average, so steadier
        task = self._collector.task
        return Policy(task.observations, task.actions, self._standardise, [t.detach().numpy().copy() for t in tensors])

    def state(self) -> dict[str, Any]:
        """The networks, optimisers and replay buffer, as arrays."""
        arrays = {f"network/{name}": tensor.detach().numpy() for name, tensor in self._tensors().items()}
        for name, optimiser in self._optimisers().items():
            for index, moments in optimiser.state_dict()["state"].items():
                arrays |= {f"{name}/{index}/{key}": tensor.numpy() for key, tensor in moments.items()}
        return arrays | {f"memory/{name}": array for name, array in self.memory.state().items()}

    def restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        def under(prefix: str) -> dict[str, NDArray[Any]]:
            return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

        for name, tensor in self._tensors().items():
            tensor.data.copy_(torch.tensor(arrays[f"network/{name}"]))
        for name, optimiser in self._optimisers().items():
            state: dict[int, dict[str, torch.Tensor]] = {}
            for path, array in under(f"{name}/").items():
                index, key = path.split("/")
                state.setdefault(int(index), {})[key] = torch.tensor(array)
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        self.memory.restore(under("memory/"))
        self.gradient_steps = int(arrays.get("critic/0/step", arrays.get("q/0/step", 0)))  # as Adam counted them

    def _tensors(self) -> dict[str, Any]:
        entropy = {"log_ent_coef": self.model.log_ent_coef} if isinstance(self.model, SAC) else {}
        return self.model.policy.state_dict() | entropy

    def _optimisers(self) -> dict[str, Any]:
        if isinstance(self.model, SAC):
            model = self.model
            return {
                "actor": model.actor.optimizer,
                "critic": model.critic.optimizer,
                "entropy": model.ent_coef_optimizer,
            }
        return {"q": self.model.policy.optimizer}


class _Spaces(gymnasium.Env[Any, Any]):
    """Tells SB3 the shapes of the network's inputs and outputs. It is never stepped."""

    def __init__(self, collector: RolloutCollector) -> None:
        actions = collector.task.actions
        self.observation_space = Box(-FURTHEST_INPUT, FURTHEST_INPUT, collector.inputs.shape[1:])
        self.action_space = Discrete(actions.choices) if actions.choices else Box(-1, 1, (len(actions.low),))


def _model(collector: RolloutCollector, settings: Training, seed: int) -> SAC | DoubleDQN:
    features = collector.task.features
    step_bytes = 8 * (collector.inputs.shape[1] + len(features.columns))
    memory = {"features": features, "gamma": settings.gamma}
    shared: dict[str, Any] = {
        "policy": "MlpPolicy",
        "env": DummyVecEnv([lambda: _Spaces(collector)] * collector.copies.count),
        "learning_rate": settings.learning_rate,
        "gamma": settings.gamma,
        "buffer_size": min(settings.buffer, MAX_BUFFER_BYTES // step_bytes),
        "replay_buffer_class": RelabellingBuffer,
        "policy_kwargs": {"net_arch": [settings.width] * 2, "optimizer_kwargs": {"fused": True}},
        "seed": seed,
        "device": "cpu",
    }
    if collector.task.actions.choices:
        # Small rewards keep DQN's errors where its Huber loss is still quadratic, so that rare endings count in full.
        return DoubleDQN(**shared, tau=0.01, replay_buffer_kwargs=memory | {"n_steps": 8, "spread": 0.1})
    entropy = f"auto_{FIRST_ENTROPY_WEIGHT}"
    return SAC(**shared, tau=0.03, ent_coef=entropy, replay_buffer_kwargs=memory | {"n_steps": 3, "spread": 1.0})
