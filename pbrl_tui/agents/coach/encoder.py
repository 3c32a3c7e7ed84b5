"""The frozen encoder, in NumPy so that coaching starts without loading torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from pbrl_tui.data.arrays import Array
from pbrl_tui.envs.frames import Frame

SIDE, CODE = 84, 100
_STRIDES = {"0": 4, "2": 2, "4": 1}


@dataclass(frozen=True)
class Encoder:
    weights: Mapping[str, NDArray[Any]]
    """The state of the first network that `autoencoder.networks` makes."""

    def __call__(self, picture: Frame) -> Array:
        """The code of a (height, width, channels) picture."""
        maps = resized(picture) / np.float32(255) - np.float32(0.5)
        for layer, stride in _STRIDES.items():
            kernel = self._kernels[layer]
            patches = sliding_window_view(maps, kernel.shape[:3])[::stride, ::stride, 0]
            maps = np.maximum(np.tensordot(patches, kernel, 3) + self.weights[f"{layer}.bias"], 0)
        hidden = np.maximum(self.weights["7.weight"] @ maps.transpose(2, 0, 1).ravel() + self.weights["7.bias"], 0)
        return np.asarray(self.weights["9.weight"] @ hidden + self.weights["9.bias"])

    @cached_property
    def _kernels(self) -> dict[str, Array]:
        return {layer: self.weights[f"{layer}.weight"].transpose(2, 3, 1, 0).copy() for layer in _STRIDES}


def resized(picture: Frame) -> Frame:
    """A picture with any number of channels, stretched to 84x84."""
    if picture.shape[:2] == (SIDE, SIDE):
        return picture
    channels = (Image.fromarray(channel) for channel in np.moveaxis(picture, 2, 0))
    return np.dstack([np.asarray(channel.resize((SIDE, SIDE), Image.Resampling.BOX)) for channel in channels])
