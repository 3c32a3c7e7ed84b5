"""A trained policy as plain arrays: quick to run, safe to load, and free of torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Singles
from pbrl_tui.envs.spaces import Actions, Observations, dump_spaces, load_spaces
from pbrl_tui.store.files import load_arrays, save_arrays

FURTHEST_INPUT = 10.0


@dataclass(frozen=True)
class Standardiser:
    """Brings each of a network's inputs to about unit size."""

    centre: Singles
    scale: Singles

    @classmethod
    def of(cls, inputs: Singles) -> "Standardiser":
        scale = np.maximum(inputs.std(axis=0), np.ptp(inputs, axis=0) / 6)  # a rare value must not become a huge one
        return cls(inputs.mean(axis=0), np.where(scale > 1e-6, scale, np.float32(1)))

    def __call__(self, inputs: Singles) -> Singles:
        return ((inputs - self.centre) / self.scale).clip(-FURTHEST_INPUT, FURTHEST_INPUT)


@dataclass(frozen=True)
class Policy:
    """A ReLU network. It ends in a value for each choice, or in the mean and log deviation of a squashed Gaussian."""

    observations: Observations
    actions: Actions
    standardise: Standardiser
    layers: Sequence[Singles]
    """Each layer's (outputs, inputs) weights, then its biases."""
    rng: np.random.Generator = field(default_factory=np.random.default_rng, compare=False)

    def predict(
        self,
        observation: Any,
        state: None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """The action for an observation, or actions for a batch of them, with Stable-Baselines3's signature."""
        parts = self.observations.parts
        first = np.shape(parts[0].pick(observation))
        batched = len(first) > len(parts[0].shape)
        readers = [self.observations]
        if batched:
            readers = [Observations([replace(p, path=(*p.path, i)) for p in parts]) for i in range(first[0])]
        inputs = self.standardise(np.array([reader.encode(observation) for reader in readers]))
        actions = [self.actions.decode(output) for output in self.outputs(inputs, None if deterministic else self.rng)]
        if action_masks is not None:
            actions = list(map(self.actions.nearest_allowed, actions, np.atleast_2d(action_masks)))
        return (np.array(actions) if batched else actions[0]), None

    def act(self, observations: Sequence[Any]) -> list[Any]:
        """The best action for each observation."""
        inputs = self.standardise(np.array([self.observations.encode(each) for each in observations]))
        return [self.actions.decode(output) for output in self.outputs(inputs)]

    def outputs(self, inputs: Singles, rng: np.random.Generator | None = None) -> NDArray[Any]:
        """For each row of standardised inputs, a choice or a vector in [-1, 1]: the best, or with `rng` a sample."""
        values = inputs
        for weights, biases in zip(self.layers[:-2:2], self.layers[1:-2:2], strict=True):
            values = np.maximum(values @ weights.T + biases, 0)
        values = values @ self.layers[-2].T + self.layers[-1]
        if self.actions.choices:
            return np.asarray(values.argmax(axis=1))
        size = values.shape[1] // 2
        mean, log_deviation = values[:, :size], values[:, size:].clip(-20, 2)
        return np.asarray(np.tanh(mean + np.exp(log_deviation) * rng.standard_normal(mean.shape) if rng else mean))

    def save(self, path: Path) -> None:
        spaces = dump_spaces(self.observations, self.actions)
        layers = {f"layer{i}": layer for i, layer in enumerate(self.layers)}
        save_arrays(path, {"spaces": spaces, **asdict(self.standardise), **layers})

    @classmethod
    def load(cls, path: Path) -> "Policy":
        arrays = load_arrays(path)
        observations, actions = load_spaces(arrays.pop("spaces").item())
        standardise = Standardiser(arrays.pop("centre"), arrays.pop("scale"))
        return cls(observations, actions, standardise, list(arrays.values()))
