"""A trained policy as plain arrays: quick to run, safe to load, and free of torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Singles
from pbrl_tui.envs.spaces import Actions, Observations, dump_spaces, load_spaces
from pbrl_tui.store.files import load_arrays, save_arrays

MAX_INPUT = 10.0


@dataclass(frozen=True)
class Standardiser:
    """Brings each of a network's inputs to about unit size."""

    centre: Singles
    scale: Singles
    limit: float = MAX_INPUT

    @classmethod
    def of(cls, inputs: Singles) -> "Standardiser":
        scale = np.maximum(inputs.std(axis=0), np.ptp(inputs, axis=0) / 6)  # a rare value must not become a huge one
        return cls(inputs.mean(axis=0), np.where(scale > 1e-6, scale, np.float32(1)))

    def __call__(self, inputs: Singles) -> Singles:
        return ((inputs - self.centre) / self.scale).clip(-self.limit, self.limit)


@dataclass(frozen=True)
class Policy:
    """A ReLU network. It ends in a value for each choice, or in the mean and log deviation of a squashed Gaussian."""

    observations: Observations
    actions: Actions
    standardise: Standardiser
    layers: Sequence[Singles] = field(repr=False)
    """Each layer's (outputs, inputs) weights, then its biases."""
    logits: bool = False
    """Whether the values of choices are logits, as a coached policy's are. Q-values are never sampled from."""
    rng: np.random.Generator = field(default_factory=np.random.default_rng, compare=False, repr=False)

    def predict(
        self,
        observation: Any,
        state: None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """The action for an observation, or actions for a batch of them, with Stable-Baselines3's signature."""
        part = self.observations.parts[0]
        batched = np.ndim(values := part.pick(observation)) > len(part.shape)
        rows = [_row(observation, index) for index in range(len(values))] if batched else [observation]
        actions = self.act(rows, None if deterministic else self.rng)
        if action_masks is not None:
            actions = list(map(self.actions.nearest_allowed, actions, np.atleast_2d(action_masks)))
        return (np.array(actions) if batched else actions[0]), None

    def act(self, observations: Sequence[Any], rng: np.random.Generator | None = None) -> list[Any]:
        """For each observation, the best action, or with `rng` a sample."""
        inputs = self.standardise(np.array([self.observations.encode(each) for each in observations]))
        return [self.actions.decode(output) for output in self.outputs(inputs, rng)]

    def outputs(self, inputs: Singles, rng: np.random.Generator | None = None) -> NDArray[Any]:
        """For each row of standardised inputs, a choice or a vector in [-1, 1]: the best, or with `rng` a sample."""
        values = forward(self.layers, inputs)
        if self.actions.choices:  # the Gumbel-max trick draws from the softmax
            return np.asarray(
                (values + rng.gumbel(size=values.shape) if rng and self.logits else values).argmax(axis=1)
            )
        size = values.shape[1] // 2
        mean, log_deviation = values[:, :size], values[:, size:].clip(-20, 2)
        return np.asarray(np.tanh(mean + np.exp(log_deviation) * rng.standard_normal(mean.shape) if rng else mean))

    def save(self, path: Path) -> None:
        spaces = dump_spaces(self.observations, self.actions)
        layers = {f"layer{i}": layer for i, layer in enumerate(self.layers)}
        save_arrays(
            path, {"spaces": spaces, "centre": self.standardise.centre, "scale": self.standardise.scale, **layers}
        )

    @classmethod
    def load(cls, path: Path) -> "Policy":
        arrays = load_arrays(path)
        observations, actions = load_spaces(arrays.pop("spaces").item())
        standardise = Standardiser(arrays.pop("centre"), arrays.pop("scale"))
        return cls(observations, actions, standardise, list(arrays.values()))


def forward(layers: Sequence[Singles], inputs: Singles) -> Singles:
    """The outputs of a ReLU network, whose `layers` are as in `Policy`."""
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        inputs = np.maximum(inputs @ weights.T + biases, 0)
    return inputs @ layers[-2].T + layers[-1]


def _row(batch: Any, index: int) -> Any:
    if isinstance(batch, dict):
        return {key: _row(values, index) for key, values in batch.items()}
    return tuple(_row(values, index) for values in batch) if isinstance(batch, tuple) else batch[index]
