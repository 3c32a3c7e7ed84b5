"""The frozen feature extractor of a coached agent, stored together with its discretised actions."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pbrl_tui.agents.coach.actions import DiscretisedActions
from pbrl_tui.agents.coach.encoder import Encoder
from pbrl_tui.agents.policy import Policy, Standardiser
from pbrl_tui.data.arrays import Array
from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.spaces import Actions, Observations, Part, dump_spaces, load_spaces
from pbrl_tui.store.cues import State, layers
from pbrl_tui.store.files import load_arrays, save_arrays

EXTRACTOR = "senses.npz"
LENGTH = 3.0
"""The root-mean-square length of the features under a random policy, whatever their number."""
_STORED_AS = {"white": "brightest", "centre": "centre", "scale": "scale", "fourier": "waves", "reversals": "reversals"}
_MIN_SIDE, _MAX_CHANNELS = 16, 12
_FREQUENCIES, _LENGTH_SCALE, _FOURIER_WEIGHT = 64, 1.5, 1.2


@dataclass(frozen=True)
class FeatureExtractor(Observations):
    """The first picture in an observation goes through the encoder. All its other numbers are used as they are."""

    actions: DiscretisedActions
    encoder: Encoder | None = None
    white: float = 255.0
    """The value of a white pixel."""
    centre: Array | float = 0.0
    scale: Array | float = 1.0
    fourier: Array | None = None
    """If present, (features, n) frequencies. The sine and cosine of each follow the features."""
    reversals: Array | None = None
    """If present, (2, n, size + 1): n steps, and those that undid them. A row holds the features, then the choice."""

    @property
    def size(self) -> int:
        return int(np.size(self.centre)) + (0 if self.fourier is None else 2 * self.fourier.shape[1])

    def policy(self, state: State) -> Policy:
        """The policy of a learner over these features, which need no further standardising."""
        unchanged = Standardiser(np.zeros(1, np.float32), np.ones(1, np.float32), np.inf)
        return Policy(self, self.actions, unchanged, layers(state), logits=True)

    def picture(self, observation: Any) -> Frame | None:
        """The observation's picture, if it has one, as (height, width, channels) bytes."""
        if self.camera is None:
            return None
        pixels = np.atleast_3d(self.camera.pick(observation))
        if pixels.shape[2] > _MAX_CHANNELS:
            pixels = np.moveaxis(pixels, 0, 2)
        if pixels.dtype != np.uint8 or self.white != 255:
            pixels = (pixels * (255 / self.white)).clip(0, 255).astype(np.uint8)
        return pixels

    def encode(self, observation: Any) -> Array:
        """The observation's features: the picture's code first."""
        found = [part.encode(observation) for part in self.parts if part is not self.camera]
        if self.encoder and (picture := self.picture(observation)) is not None:
            found.insert(0, self.encoder(picture))
        features = (np.concatenate(found) - self.centre) / self.scale
        if self.fourier is not None:
            phases, height = features @ self.fourier, _FOURIER_WEIGHT / np.sqrt(self.fourier.shape[1])
            features = np.concatenate([features, height * np.cos(phases), height * np.sin(phases)])
        return np.asarray(features, np.float32)

    def with_fourier_features(self) -> "FeatureExtractor":
        """Give half the weight to random Fourier features (Rahimi and Recht, 2007), to let a linear policy bend."""
        frequencies = np.random.default_rng(0).normal(0, 1 / _LENGTH_SCALE, (self.size, _FREQUENCIES))
        return replace(self, scale=2 * self.scale, fourier=frequencies.astype(np.float32))

    def save(self, path: Path) -> None:
        actions, weights = self.actions, self.encoder.weights if self.encoder else {}
        spaces = dump_spaces(Observations(self.parts), Actions(actions.shape, actions.dtype, actions.low, actions.high))
        arrays = {key: vars(self)[name] for name, key in _STORED_AS.items() if vars(self)[name] is not None}
        save_arrays(path, {"spaces": spaces, "menu": actions.grid, **arrays, **weights})

    @classmethod
    def load(cls, path: Path) -> "FeatureExtractor":
        arrays = load_arrays(path)
        observations, actions = load_spaces(arrays.pop("spaces").item())
        discretised = DiscretisedActions(**asdict(actions), grid=arrays.pop("menu"))
        own: dict[str, Any] = {name: arrays.pop(key, None) for name, key in _STORED_AS.items()}
        return cls(observations.parts, discretised, Encoder(arrays) if arrays else None, **own)

    @cached_property
    def camera(self) -> Part | None:
        """The first image of at least 16x16 pixels, with its channels first, last or absent."""
        for part in self.parts:
            shapes = [(*part.shape, 1)] if len(part.shape) == 2 else [part.shape, (*part.shape[1:], *part.shape[:1])]
            if part.image and any(len(s) == 3 and min(s[:2]) >= _MIN_SIDE and s[2] <= _MAX_CHANNELS for s in shapes):
                return part
        return None
