"""Starts an agent from a given policy π₀, whose hold on it fades as reinforcement learning takes over.

A network first copies π₀ by behaviour cloning. For `FADE_STEPS` it goes on, in the states that the agent visits,
as in DAgger (Ross et al. 2011), at the agent's learning rate times a weight that falls linearly from 1 to 0.

- For SAC that network is the actor, with the loss |tanh μ(s) - π₀(s)|². This is kickstarting (Schmitt et al. 2018).
- DQN's values would soon overwrite such a copy, so it is kept apart, as the prior of `DoubleDQN`, with the
  cross-entropy loss.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import SAC

from pbrl_tui.agents.rl.double_dqn import DoubleDQN
from pbrl_tui.data.arrays import Singles

BATCH = 256
PRETRAINING_STEPS = 2000
FADE_STEPS = 3000
"""Gradient steps after which the given policy is no longer asked."""
LOG_STD = -2.0


class Kickstarting:
    def __init__(self, model: SAC | DoubleDQN, learning_rate: float, rng: np.random.Generator) -> None:
        self._model, self._learning_rate, self._rng = model, learning_rate, rng
        self._network = model.actor if isinstance(model, SAC) else model.add_prior()
        self._optimiser = torch.optim.Adam(self._network.parameters(), learning_rate, fused=True)
        self._examples: list[tuple[Singles, NDArray[Any]]] = []

    def add(self, inputs: Singles, targets: NDArray[Any]) -> None:
        self._examples += zip(inputs, targets, strict=True)

    def pretrain(self) -> None:
        """Behaviour cloning, so that the agent acts as the given policy does before any reinforcement learning."""
        for weight in np.linspace(1, 0, PRETRAINING_STEPS // 100, endpoint=False):
            self.train(100, float(weight))

    def train(self, steps: int, weight: float) -> None:
        self._optimiser.param_groups[0]["lr"] = weight * self._learning_rate
        for batch in self._rng.integers(len(self._examples), size=(steps, BATCH)).tolist():
            columns = zip(*(self._examples[i] for i in batch), strict=True)
            inputs, targets = (torch.from_numpy(np.array(column)) for column in columns)
            if isinstance(self._model, SAC):
                mean, log_std, _ = self._model.actor.get_action_dist_params(inputs)
                loss = ((mean.tanh() - targets) ** 2).mean() + 0.01 * ((log_std - LOG_STD) ** 2).mean()
            else:
                loss = torch.nn.functional.cross_entropy(self._network(inputs), targets)
            self._optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.step()
