"""Stable-Baselines3 under a reward that keeps changing: SAC for continuous actions, DQN for a choice among few.

We collect the experience, so that it can start before torch has loaded and pause at any step; SB3 does the learning.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray
from stable_baselines3 import SAC
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv

from pbrl_tui.agents.policy import MAX_INPUT, Policy, Standardiser
from pbrl_tui.agents.rl.collector import RolloutCollector, Transitions
from pbrl_tui.agents.rl.double_dqn import DoubleDQN
from pbrl_tui.agents.rl.kickstarting import FADE_STEPS, Kickstarting
from pbrl_tui.agents.rl.replay_buffer import RelabellingBuffer
from pbrl_tui.settings import Training

BATCH = 256
FIRST_ENTROPY_WEIGHT = 0.2
MAX_BUFFER_BYTES = 2**30


class Agent:
    def __init__(
        self,
        collector: RolloutCollector,
        settings: Training,
        rng: np.random.Generator,
        warm_up: Sequence[Transitions],
        saved: Mapping[str, NDArray[Any]],
    ) -> None:
        """It starts from a `saved` state, or else from the steps of a `warm_up`, which also scale its inputs."""
        torch.set_num_threads(1)  # these networks are too small to share out
        torch.distributions.Distribution.set_default_validate_args(False)
        self._collector, self._rng = collector, rng
        self._updates = settings.updates * collector.stride // (5 if collector.task.actions.choices else 10)
        self.model = _model(collector, settings, int(rng.integers(2**31)))
        self.model.set_logger(Logger(None, []))
        assert isinstance(self.model.replay_buffer, RelabellingBuffer)
        self.buffer = self.model.replay_buffer
        if collector.start:
            self._kickstarting = Kickstarting(self.model, settings.learning_rate, rng)
        if saved:
            self.standardise = Standardiser(saved["centre"], saved["scale"])
            self._restore(saved)
        else:
            self.standardise = Standardiser.of(np.concatenate([step.next_inputs for step in warm_up]))
        for step in warm_up:
            self.buffer.store(step, self.standardise)
        if collector.demonstrations:
            self._take_demonstrations()
            self._kickstarting.pretrain()

    @property
    def gradient_steps(self) -> int:
        return self.model._n_updates

    def advance(self) -> None:
        """Take a stride of steps, then learn."""
        policy, collector = self.policy(), self._collector
        imitation = 1 - self.gradient_steps / FADE_STEPS if collector.start else 0
        for _ in range(collector.stride // collector.copies.count):
            if imitation > 0:
                collector.demonstrate()
            chosen = policy.outputs(self.standardise(collector.inputs), self._rng)
            aimless = self.buffer.flat and not collector.start
            outputs = collector.exploration.random() if aimless else collector.exploration.perturb(chosen)
            if policy.actions.choices:  # as in Watkins's Q(λ), a return stops short of an exploring action
                self.buffer.cut(outputs != chosen)
            self.buffer.store(collector.step(outputs), self.standardise)
        self.model.train(self._updates, BATCH)
        if imitation > 0:
            self._take_demonstrations()
            self._kickstarting.train(self._updates, imitation)

    def policy(self) -> Policy:
        """The policy as it is now."""
        if isinstance(self.model, SAC):
            actor = self.model.actor
            assert isinstance(actor.log_std, torch.nn.Linear)
            heads = zip(actor.mu.parameters(), actor.log_std.parameters(), strict=True)
            tensors = [*actor.latent_pi.parameters(), *(torch.cat(pair) for pair in heads)]
        else:
            tensors = self.model.greedy_layers()
        task = self._collector.task
        return Policy(task.observations, task.actions, self.standardise, [t.detach().numpy().copy() for t in tensors])

    def state(self) -> dict[str, Any]:
        """The networks, optimisers and replay buffer, as arrays."""
        arrays = {f"network/{name}": tensor.detach().numpy() for name, tensor in self._tensors().items()}
        for name, optimiser in self._optimisers().items():
            for index, moments in optimiser.state_dict()["state"].items():
                arrays |= {f"{name}/{index}/{key}": tensor.numpy() for key, tensor in moments.items()}
        return (
            arrays | asdict(self.standardise) | {f"memory/{name}": array for name, array in self.buffer.state().items()}
        )

    def _take_demonstrations(self) -> None:
        for inputs, outputs in self._collector.demonstrations:
            self._kickstarting.add(self.standardise(inputs), outputs)
        self._collector.demonstrations.clear()

    def _restore(self, arrays: Mapping[str, NDArray[Any]]) -> None:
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
        self.buffer.restore(under("memory/"))
        self.model._n_updates = int(arrays.get("critic/0/step", arrays.get("q/0/step", 0)))  # as Adam counted them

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
        self.observation_space = Box(-MAX_INPUT, MAX_INPUT, collector.inputs.shape[1:])
        self.action_space = Discrete(actions.choices) if actions.choices else Box(-1, 1, (len(actions.low),))


def _model(collector: RolloutCollector, settings: Training, seed: int) -> SAC | DoubleDQN:
    features = collector.task.features
    step_bytes = 8 * (collector.inputs.shape[1] + len(features.columns))
    buffer = {"features": features, "gamma": settings.gamma}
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
        return DoubleDQN(**shared, tau=0.01, replay_buffer_kwargs=buffer | {"n_steps": 8, "spread": 0.1})
    entropy = f"auto_{FIRST_ENTROPY_WEIGHT}"
    return SAC(**shared, tau=0.03, ent_coef=entropy, replay_buffer_kwargs=buffer | {"n_steps": 3, "spread": 1.0})
