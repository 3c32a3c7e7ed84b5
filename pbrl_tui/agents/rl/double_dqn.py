"""DQN with the targets of van Hasselt, Guez and Silver (2016)."""

import torch
from stable_baselines3 import DQN
from stable_baselines3.common.utils import polyak_update


class DoubleDQN(DQN):
    """One network picks the next action and the other values it.

    Plain DQN overrates whatever goes on against whatever ends, so a lander learns to hover rather than land.
    """

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        assert self.replay_buffer is not None
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size)
            assert batch.discounts is not None  # the buffer sums several steps
            with torch.no_grad():
                best = self.q_net(batch.next_observations).argmax(dim=1, keepdim=True)
                later = self.q_net_target(batch.next_observations).gather(1, best)
                targets = batch.rewards + (1 - batch.dones) * batch.discounts * later
            values = self.q_net(batch.observations).gather(1, batch.actions.long())
            self.policy.optimizer.zero_grad()
            torch.nn.functional.smooth_l1_loss(values, targets).backward()  # type: ignore[no-untyped-call]
            self.policy.optimizer.step()
        polyak_update(self.q_net.parameters(), self.q_net_target.parameters(), 1 - (1 - self.tau) ** gradient_steps)
