"""Deep COACH and its two baselines, as Arumugam et al. (2019) ran them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from pbrl_tui.agents.coach.learner import Learner
from pbrl_tui.data.arrays import Array
from pbrl_tui.data.feedback import Cue
from pbrl_tui.store.cues import State

HIDDEN = (30, 30)
GAINS = (0.1, 1.0, 0.01)
"""The paper says only that weights start random. Small ones keep the policy near uniform, so cues can move it."""
_RMSPROP: dict[str, Any] = {"eps": 0, "weight_decay": 0, "momentum": 0, "centered": False}
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0, "amsgrad": False}


class LinearCoach(Learner):
    """COACH (MacGlashan et al., 2017): a linear policy, and one eligibility trace e ← λe + ∇log π (equation 5).

    It starts at zero, since steps of its size would take thousands of cues to overturn a random start.
    """

    def on_feedback(self, cue: Cue) -> None:
        super().on_feedback(cue)
        steps = range(cue.step + 1)[-200:]  # older terms of the trace have decayed to nothing
        features, taken, behaviour = self.batch(steps)
        errors = self.settings.decay ** np.arange(len(steps), dtype=np.float32)[::-1, None] * (taken - behaviour)
        trace = np.vstack([features.T @ errors, errors.sum(axis=0)])
        self.state["layer0"] = self.state["layer0"] + self.settings.learning_rate * cue.sign * trace


class _Deep(Learner):
    """A network with two hidden layers. Its optimiser's moments are in the state, as `mean.layer0` and so on."""

    def initial(self, inputs: int, rng: np.random.Generator) -> State:
        """Uniform weights (Glorot and Bengio, 2010), scaled by `GAINS`, with no bias."""
        torch.set_num_threads(1)
        state: State = {}
        for depth, (rows, columns) in enumerate(pairwise((inputs, *HIDDEN, self.actions))):
            weights = GAINS[depth] * rng.uniform(-1, 1, (rows + 1, columns)) * np.sqrt(6 / (rows + columns))
            weights[-1] = 0
            state[f"layer{depth}"] = weights.astype(np.float32)
        return state

    def _forward(self, features: Array) -> tuple[list[Tensor], Tensor]:
        """A copy of the layers, and their differentiable outputs for `features`."""
        layers, values = [layer.requires_grad_() for layer in self._load("")], torch.from_numpy(features)
        for depth, layer in enumerate(layers):
            values = torch.addmm(layer[-1], values.relu() if depth else values, layer[:-1])
        return layers, values

    def _load(self, prefix: str) -> list[Tensor]:
        names = (f"layer{depth}" for depth in range(len(GAINS)))
        return [torch.tensor(self.state.get(prefix + name, np.zeros_like(self.state[name]))) for name in names]

    def _store(self, prefix: str, tensors: Sequence[Tensor]) -> None:
        self.state |= {f"{prefix}layer{depth}": tensor.detach().numpy() for depth, tensor in enumerate(tensors)}


class DeepCoach(_Deep):
    """Algorithm 1, with RMSProp as TensorFlow defines it by default: θ ← θ + α g / √(v + ε)."""

    DECAY, EPSILON = 0.9, 1e-10

    def window(self, index: int) -> range:
        """Window `index` of the eligibility replay: the last L steps since the previous cue's, up to this cue's."""
        last = self.cues[index].step
        first = min(self.cues[index - 1].step + 1, last) if index else 0
        return range(first, last + 1)[-self.settings.window :]

    def on_step(self, rng: np.random.Generator) -> None:
        minibatch = rng.integers(len(self.cues), size=self.settings.minibatch).tolist() if self.cues else []
        gradients, layers = self.gradients(minibatch), self._load("")
        # Torch would add ε outside the root, so it goes into v for the length of the update.
        squares = [square + self.EPSILON / self.DECAY for square in self._load("square.")]
        counts, rate = list(torch.zeros(len(layers))), self.settings.learning_rate
        rmsprop(layers, gradients, squares, [], [], counts, lr=rate, alpha=self.DECAY, maximize=True, **_RMSPROP)
        self._store("", layers)
        self._store("square.", [square - self.EPSILON for square in squares])

    def gradients(self, minibatch: list[int]) -> list[Tensor]:
        """The mean eligibility trace of the windows in `minibatch`, plus β ∇H(π) at the latest step.

        Unrolled, equation 6 is the gradient of Σ F λ^age π/p, so one backward pass serves all the windows.
        """
        steps: list[int] = []
        weights: list[float] = []
        for index in minibatch:
            window, sign = self.window(index), self.cues[index].sign
            steps += window
            weights += [sign * self.settings.decay ** (window[-1] - step) / len(minibatch) for step in window]
        features, taken, behaviour = self.batch([*steps, len(self.steps) - 1])
        layers, logits = self._forward(features)
        policy, ratios = logits.softmax(1), np.array([*weights, 0]) / (behaviour * taken).sum(axis=1)
        traces = (policy * torch.from_numpy(ratios[:, None] * taken)).sum()
        entropy = -policy[-1] @ logits[-1].log_softmax(0)
        return list(torch.autograd.grad(traces + self.settings.entropy * entropy, layers))


class DeepTamer(_Deep):
    """Deep TAMER (Warnell et al., 2018): predict the cue that each action would earn, and take the best."""

    MIN_DELAY, MAX_DELAY = 0.2, 2.0
    REPLAY_EVERY = 10

    def credit(self, ages: Array) -> Array:
        """Each step's share of the span from 2 s to 0.2 s before the cue."""
        on_screen: Array = -np.diff(np.clip([*ages, 0], self.MIN_DELAY, self.MAX_DELAY))
        return on_screen / on_screen.sum() if on_screen.any() else super().credit(ages)

    def on_feedback(self, cue: Cue) -> None:
        super().on_feedback(cue)
        self._regress([cue])

    def on_step(self, rng: np.random.Generator) -> None:
        if self.cues and len(self.steps) % self.REPLAY_EVERY == 0:
            self._regress([self.cues[index] for index in rng.integers(len(self.cues), size=self.settings.minibatch)])

    def _regress(self, cues: list[Cue]) -> None:
        """One step of Adam on the mean over cues of Σ w (Ĥ(s, a) - F)², where w is a step's credit."""
        features, taken, _ = self.batch([step for cue in cues for step in cue.steps])
        signs, shares = torch.tensor([(cue.sign, share) for cue in cues for share in cue.credit]).T
        layers, predicted = self._forward(features)
        loss = (shares * ((predicted * torch.from_numpy(taken)).sum(1) - signs) ** 2).sum() / len(cues)
        gradients = list(torch.autograd.grad(-loss, layers))  # runs store the moments of -∇, so the rate is negated too
        layers, means, squares = map(self._load, ("", "mean.", "square."))
        counts = [torch.tensor(self.state.get("updates", np.zeros(1))) for _ in layers]
        adam(layers, gradients, means, squares, [], counts, lr=-self.settings.learning_rate, maximize=False, **_ADAM)
        for prefix, tensors in {"": layers, "mean.": means, "square.": squares}.items():
            self._store(prefix, tensors)
        self.state["updates"] = counts[0].numpy()
