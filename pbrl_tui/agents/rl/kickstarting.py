"""Starts an agent from a given policy, by imitation that fades as reinforcement learning takes over.

After Schmitt et al. (2018), "Kickstarting Deep Reinforcement Learning". The given policy π₀ is asked for its action in
the states that the agent itself visits, as in DAgger (Ross et al. 2011). Each gradient step of the agent is followed by
one on this loss, at the agent's learning rate times a weight that falls linearly from 1 to 0:

    SAC:  |tanh μ(s) - π₀(s)|²        DQN:  -log softmax(Q(s, ·) / T)[π₀(s)]
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import DQN, SAC

from pbrl_tui.data.arrays import Singles

BATCH = 256
PRETRAINING_STEPS = 2000
FADE_STEPS = 3000
"""Gradient steps after which the given policy is no longer imitated, or asked."""
TEMPERATURE = 0.02
"""In units of the rewards that DQN sees, whose standard deviation is 0.1."""
LOG_STD = -2.0


class Kickstarting:
    def __init__(self, model: SAC | DQN, learning_rate: float, rng: np.random.Generator) -> None:
        self._model, self._learning_rate, self._rng = model, learning_rate, rng
        self._network = model.actor if isinstance(model, SAC) else model.q_net
        self._optimiser = torch.optim.Adam(self._network.parameters(), learning_rate, fused=True)
        self._inputs: list[Singles] = []
        self._targets: list[NDArray[Any]] = []

    def add(self, inputs: Singles, targets: NDArray[Any]) -> None:
        self._inputs += list(inputs)
        self._targets += list(targets)

    def pretrain(self) -> None:
        """Behaviour cloning, so that the agent acts as the given policy does before any reinforcement learning."""
        for weight in np.linspace(1, 0, PRETRAINING_STEPS // 100, endpoint=False):
            self.train(100, float(weight))
        if isinstance(self._model, DQN):
            self._model.q_net_target.load_state_dict(self._model.q_net.state_dict())

    def train(self, steps: int, weight: float) -> None:
        self._optimiser.param_groups[0]["lr"] = weight * self._learning_rate
        for batch in self._rng.integers(len(self._inputs), size=(steps, BATCH)).tolist():
            inputs, targets = (
                torch.from_numpy(np.array([each[i] for i in batch])) for each in (self._inputs, self._targets)
            )
            if isinstance(self._model, SAC):
                mean, log_std, _ = self._model.actor.get_action_dist_params(inputs)
                loss = ((mean.tanh() - targets) ** 2).mean() + 0.01 * ((log_std - LOG_STD) ** 2).mean()
            else:
                loss = torch.nn.functional.cross_entropy(self._model.q_net(inputs) / TEMPERATURE, targets)
            self._optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self._optimiser.step()
