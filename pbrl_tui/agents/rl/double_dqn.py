"""DQN with the targets of van Hasselt, Guez and Silver (2016)."""

from copy import deepcopy

import torch
from stable_baselines3 import DQN
from stable_baselines3.common.utils import polyak_update

PRIOR_WEIGHT, PRIOR_STEPS = 0.1, 400


class DoubleDQN(DQN):
    """One network picks the next action and the other values it.

    Plain DQN overrates whatever goes on against whatever ends, so a lander learns to hover rather than land.

    With a prior policy π₀, actions maximise Q(s, a) + τ log π₀(a|s), which is the mode of the policy regularised by
    τ KL(π ‖ π₀) (Jaques et al. 2019). After t gradient steps, τ = `PRIOR_WEIGHT` / (1 + t / `PRIOR_STEPS`).
    """

    prior: torch.nn.Module | None = None

    def add_prior(self) -> torch.nn.Module:
        """A network for π₀'s logits. The values start at 0, so that it alone decides at first."""
        self.prior = self.policy.prior = deepcopy(self.q_net)  # as the policy's, it is saved with the other networks
        for network in (self.q_net, self.q_net_target):
            for tensor in list(network.parameters())[-2:]:
                tensor.data.zero_()
        return self.prior

    @property
    def temperature(self) -> float:
        return PRIOR_WEIGHT / (1 + self._n_updates / PRIOR_STEPS)

    def greedy_layers(self) -> list[torch.Tensor]:
        """The weights and biases of one network whose largest output is the action to take."""
        values: list[torch.Tensor] = list(self.q_net_target.parameters())  # a running average, so steadier
        if self.prior is None:
            return values
        first, first_bias, hidden, hidden_bias, last, last_bias = zip(values, self.prior.parameters(), strict=True)
        inner = [torch.cat(first), torch.cat(first_bias), torch.block_diag(*hidden), torch.cat(hidden_bias)]  # type: ignore[no-untyped-call]
        return [
            *inner,
            torch.cat([last[0], self.temperature * last[1]], 1),
            last_bias[0] + self.temperature * last_bias[1],
        ]

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        assert self.replay_buffer is not None
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size)
            assert batch.discounts is not None  # the buffer sums several steps
            with torch.no_grad():
                prior = self.temperature * self.prior(batch.next_observations) if self.prior else 0
                best = (self.q_net(batch.next_observations) + prior).argmax(dim=1, keepdim=True)
                later = self.q_net_target(batch.next_observations).gather(1, best)
                targets = batch.rewards + (1 - batch.dones) * batch.discounts * later
            values = self.q_net(batch.observations).gather(1, batch.actions.long())
            self.policy.optimizer.zero_grad()
            torch.nn.functional.smooth_l1_loss(values, targets).backward()  # type: ignore[no-untyped-call]
            self.policy.optimizer.step()
        self._n_updates += gradient_steps
        polyak_update(self.q_net.parameters(), self.q_net_target.parameters(), 1 - (1 - self.tau) ** gradient_steps)
