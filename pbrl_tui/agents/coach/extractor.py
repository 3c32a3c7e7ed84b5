"""How a coached agent meets its environment: observations become features, and its choices become actions."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pbrl_tui.agents.coach.encoder import Encoder, Picture
from pbrl_tui.data.arrays import Array, Floats
from pbrl_tui.envs.spaces import Actions, Observations, Part, dump_spaces, load_spaces
from pbrl_tui.store.files import load_arrays, save_arrays

EXTRACTOR = "senses.npz"
LENGTH = 3.0
"""The root-mean-square length of the features under a random policy, whatever their number."""
_ARRAYS = ("menu", "brightest", "centre", "scale", "waves", "reversals")
_MIN_SIDE, _MAX_CHANNELS = 16, 12
_WAVES, _WAVE_REACH, _WAVE_WEIGHT = 64, 1.5, 1.2


@dataclass(frozen=True)
class FeatureExtractor:
    """The first picture in an observation goes through the encoder. All its other numbers are used as they are."""

    observations: Observations
    actions: Actions
    menu: Floats
    encoder: Encoder | None = None
    brightest: float = 255.0
    """The value of a white pixel."""
    centre: Array | float = 0.0
    scale: Array | float = 1.0
    waves: Array | None = None
    """If present, (features, n) frequencies. The sine and cosine of each follow the features."""
    reversals: Array | None = None
    """If present, (2, n, size + 1): n steps, and those that undid them. A row holds the features, then the choice."""

    @property
    def size(self) -> int:
        return int(np.size(self.centre)) + (0 if self.waves is None else 2 * self.waves.shape[1])

    def action(self, choice: int) -> Any:
        return self.actions.build(self.menu[choice])

    def picture(self, observation: Any) -> Picture | None:
        """The observation's picture, if it has one, as (height, width, channels) bytes."""
        if self._camera is None:
            return None
        pixels = np.atleast_3d(self._camera.pick(observation))
        if pixels.shape[2] > _MAX_CHANNELS:
            pixels = np.moveaxis(pixels, 0, 2)
        if pixels.dtype != np.uint8 or self.brightest != 255:
            pixels = (pixels * (255 / self.brightest)).clip(0, 255).astype(np.uint8)
        return pixels

    def read(self, observation: Any) -> Array:
        """The observation's features: the picture's code first."""
        found = [part.encode(observation) for part in self.observations.parts if part is not self._camera]
        if self.encoder and (picture := self.picture(observation)) is not None:
            found.insert(0, self.encoder(picture))
        features = (np.concatenate(found) - self.centre) / self.scale
        if self.waves is not None:
            phases, height = features @ self.waves, _WAVE_WEIGHT / np.sqrt(self.waves.shape[1])
            features = np.concatenate([features, height * np.cos(phases), height * np.sin(phases)])
        return np.asarray(features, np.float32)

    def with_waves(self) -> "FeatureExtractor":
        """Give half the weight to random Fourier features, through which a linear policy can make exceptions."""
        frequencies = np.random.default_rng(0).normal(0, 1 / _WAVE_REACH, (self.size, _WAVES))
        return replace(self, scale=2 * self.scale, waves=frequencies.astype(np.float32))

    def save(self, path: Path) -> None:
        spaces = dump_spaces(self.observations, self.actions)
        arrays = {name: getattr(self, name) for name in _ARRAYS if getattr(self, name) is not None}
        save_arrays(path, {"spaces": spaces, **arrays, **(self.encoder.weights if self.encoder else {})})

    @classmethod
    def load(cls, path: Path) -> "FeatureExtractor":
        arrays = load_arrays(path)
        observations, actions = load_spaces(arrays.pop("spaces").item())
        own: dict[str, Any] = {name: arrays.pop(name, None) for name in _ARRAYS}
        return cls(observations, actions, encoder=Encoder(arrays) if arrays else None, **own)

    @cached_property
    def _camera(self) -> Part | None:
        return camera(self.observations)


def camera(observations: Observations) -> Part | None:
    """The first image of at least 16x16 pixels, with its channels first, last or absent."""
    for part in observations.parts:
        shapes = [(*part.shape, 1)] if len(part.shape) == 2 else [part.shape, (*part.shape[1:], *part.shape[:1])]
        if part.image and any(len(s) == 3 and min(s[:2]) >= _MIN_SIDE and s[2] <= _MAX_CHANNELS for s in shapes):
            return part
    return None
