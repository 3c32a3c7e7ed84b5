"""A reward model as in PEBBLE (Lee, Smith and Abbeel 2021): an ensemble of networks, fitted by Bradley-Terry.

    pbrl teach pendulum --teacher oracle --learner examples/ensemble.py:Ensemble

It departs from the paper in these ways. The networks are smaller by default, for a CPU. Their inputs are standardised.
Each refit starts afresh. Pairs are chosen at random, not by the members' disagreement. And the agent trains on the
rules that pbrl distils from the ensemble's mean, so report their fidelity with any result.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn


@dataclass
class Ensemble:
    members: int = 3
    width: int = 64
    layers: int = 2
    updates: int = 200
    batch: int = 16
    """Labels in each update."""
    learning_rate: float = 3e-3

    def learn(self, dataset, settings, previous):
        """The members' mean reward for each row of `dataset.steps`."""
        steps, labels = dataset.steps, dataset.labels
        names = dict.fromkeys([*(axis.feature for axis in dataset.axes), "ended"])
        table = np.column_stack([steps.columns[name] for name in names])
        inputs = torch.tensor((table - table.mean(axis=0)) / (table.std(axis=0) + 1e-8), dtype=torch.float32)
        pairs = [(_clip(steps, label.left), _clip(steps, label.right)) for label in labels]
        preferences = torch.tensor([label.preference for label in labels])
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(settings.seed)
            networks = [self._trained(inputs, pairs, preferences) for _ in range(self.members)]
        with torch.no_grad():
            return torch.stack([network(inputs) for network in networks]).mean(dim=0).numpy()

    def _trained(self, inputs, pairs, preferences):
        """Minimise the cross-entropy of P(left is better) = σ(Σ r(left) - Σ r(right)), with r in (-1, 1)."""
        network, size = nn.Sequential(), inputs.shape[1]
        for _ in range(self.layers):
            network.extend([nn.Linear(size, size := self.width), nn.LeakyReLU()])
        network.extend([nn.Linear(size, 1), nn.Tanh(), nn.Flatten(0)])
        optimiser = torch.optim.Adam(network.parameters(), self.learning_rate)
        for _ in range(self.updates):
            chosen = torch.randperm(len(pairs))[: self.batch]
            rows, counts = zip(*(clip for index in chosen for clip in pairs[index]), strict=True)
            rewards = network(inputs[torch.cat(rows)]) * torch.cat(counts)
            returns = torch.stack([part.sum() for part in rewards.split([len(each) for each in rows])])
            loss = nn.functional.binary_cross_entropy_with_logits(returns[::2] - returns[1::2], preferences[chosen])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return network


def _clip(steps, clip):
    """A clip's rows, and how many steps each stands for: the absorbing state's one row stands for several."""
    first, stop, absorbing = (int(each[0]) for each in steps.spans([clip]))
    counts = torch.tensor([1.0] * (stop - first) + [float(absorbing)] * (absorbing > 0))
    return torch.arange(first, first + len(counts)), counts
