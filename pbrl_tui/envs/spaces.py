"""Observations and actions as flat vectors: as features for the rules, and as inputs and outputs for an agent.

Both classes are plain data, so a saved policy can carry them and needs no environment.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from pbrl_tui.data.arrays import Floats
from pbrl_tui.errors import InputError

MAX_FEATURES = 2048
MAX_CATEGORIES = 4096
"""A Discrete observation with more values than this reaches the agent as a number, not one-hot."""
MAX_CHOICES = 64
"""Beyond this many combinations, an agent picks each part of a MultiDiscrete action on a continuous scale."""
IMAGE_SIDE = 16
"""An agent sees an image averaged down to about this many cells each way."""


@dataclass(frozen=True)
class Part:
    """One array inside an observation, found by following `path`."""

    path: Sequence[str | int]
    shape: Sequence[int]
    image: bool = False
    starts: Sequence[int] = ()
    counts: Sequence[int] = ()
    """For discrete values: each takes one of `count` values from its `start`."""

    def pick(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation

    def encode(self, observation: Any) -> NDArray[Any]:
        values = np.asarray(self.pick(observation))
        if self.image:
            for axis, side in enumerate(self.shape):
                if side > IMAGE_SIDE:
                    edges = np.linspace(0, side, IMAGE_SIDE, endpoint=False).astype(int)
                    values = np.add.reduceat(values, edges, axis, dtype=np.float32) * (IMAGE_SIDE / side)
        elif self.counts:
            kinds = zip(values.ravel(), self.starts, self.counts, strict=True)
            return np.concatenate([np.arange(start, start + count) == value for value, start, count in kinds])
        return values.ravel()

    @property
    def names(self) -> list[str]:
        stem = "_".join(map(str, self.path))
        if not self.path or isinstance(self.path[0], int):
            stem = f"obs_{stem}".rstrip("_")
        size = math.prod(self.shape)
        return [stem] if size == 1 and (self.path or not self.shape) else [f"{stem}_{i}" for i in range(size)]


@dataclass(frozen=True)
class Observations:
    """An observation space. Images are inputs for the agent but never features; text is neither."""

    parts: Sequence[Part]

    @classmethod
    def of(cls, space: Space[Any]) -> "Observations":
        found = cls(tuple(_parts(space, ())))
        if not found.parts:
            raise InputError(
                f"The observation space {space} holds no numbers. "
                "Wrap the environment so that it gives a Box, Discrete, Dict or Tuple observation."
            )
        size = sum(math.prod(part.shape) for part in found.parts if not part.image)
        if size > MAX_FEATURES:
            raise InputError(
                f"The observation has {size:,} values; the limit is {MAX_FEATURES:,}. Wrap it to give fewer."
            )
        return found

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts if not part.image for name in part.names)

    def read(self, observation: Any) -> Floats:
        """The observation's features."""
        found = [part.pick(observation) for part in self.parts if not part.image]
        return np.concatenate(found or [()], axis=None, dtype=np.float64)

    def misfit(self, values: Floats) -> str:
        """What an agent could not take in among these features, if anything: a wrong count, or an unknown category."""
        if len(values) != len(self.names):
            return f"an observation of {len(values)} values"
        for place, start, count in self._categories:
            if values[place] < start or values[place] >= start + count or values[place] % 1 > 0:
                return f"the value {values[place]:g}"
        return ""

    @cached_property
    def _categories(self) -> list[tuple[int, int, int]]:
        """The place of each discrete feature, its first value and its number of values."""
        kinds = [each for p in self.parts if not p.image for each in zip_longest(p.names, p.starts, p.counts)]
        return [(place, start, count) for place, (_, start, count) in enumerate(kinds) if count]

    def encode(self, observation: Any) -> NDArray[np.float32]:
        """The observation as a network's input."""
        return np.concatenate([part.encode(observation) for part in self.parts], dtype=np.float32)


def _parts(space: Space[Any], path: tuple[str | int, ...]) -> Iterator[Part]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _parts(inner, (*path, key))
    elif isinstance(space, spaces.Box | spaces.MultiBinary):
        yield Part(path, space.shape, image=_is_image(space))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        starts, counts = _categories(space)
        yield Part(path, space.shape or (), False, *((starts, counts) if sum(counts) <= MAX_CATEGORIES else ()))
    elif not isinstance(space, spaces.Text) and path:
        raise InputError(
            f"The observation's part {'.'.join(map(str, path))} is a {type(space).__name__}, which has no fixed set of "
            "features. Wrap the environment to pad it to a Box, or to leave it out."
        )


def _is_image(space: spaces.Box | spaces.MultiBinary) -> bool:
    """Pixels are bytes, or a large grid of values that all share one range such as [0, 1]. A table is neither."""
    if len(space.shape) < 2 or math.prod(space.shape) <= 64:
        return False
    bounds = {*np.unique([space.low, space.high]).tolist()} if isinstance(space, spaces.Box) else {0, 1}
    too_many = math.prod(space.shape) > MAX_FEATURES and len(space.shape) > 2
    pixels = too_many or bounds in ({0, 1}, {-1, 1}, {0, 255})
    return bool(space.dtype == np.uint8) or (pixels and sorted(space.shape)[-2] >= 32)


def _categories(space: spaces.Discrete[Any] | spaces.MultiDiscrete) -> tuple[list[int], list[int]]:
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.ravel(space.start).tolist(), np.ravel(counts).tolist()


@dataclass(frozen=True)
class Actions:
    """An action space: each value lies from `low` to `high`, inclusive."""

    shape: Sequence[int]
    dtype: str
    low: Sequence[float]
    high: Sequence[float]

    @classmethod
    def of(cls, space: Space[Any]) -> "Actions":
        if isinstance(space, spaces.Box):
            low, high = space.low.ravel().tolist(), space.high.ravel().tolist()
        elif isinstance(space, spaces.MultiBinary):
            low, high = [0] * math.prod(space.shape), [1] * math.prod(space.shape)
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            low, counts = _categories(space)
            high = [start + count - 1 for start, count in zip(low, counts, strict=True)]
        else:
            raise InputError(
                f"The action space {space} is not supported. "
                "Wrap the environment so that it takes a Box, Discrete, MultiDiscrete or MultiBinary action."
            )
        return cls(space.shape or (), np.dtype(space.dtype).name, low, high)

    def __str__(self) -> str:
        numbers = "whole numbers" if self.whole else "numbers"
        return f"{numbers} from {', '.join(f'{x:g}' for x in self.low)} to {', '.join(f'{x:g}' for x in self.high)}"

    @property
    def bounds(self) -> tuple[bool, list[float], list[float]]:
        return self.whole, list(self.low), list(self.high)

    @cached_property
    def whole(self) -> bool:
        """Whether the values are whole numbers."""
        return np.dtype(self.dtype).kind != "f"

    @property
    def names(self) -> list[str]:
        return [f"action_{i}" for i in range(len(self.low))] if self.shape else ["action"]

    @cached_property
    def choices(self) -> int | None:
        """How many actions an agent picks among, or None if it picks a vector in [-1, 1]."""
        count = math.prod(int(span) for span in self._bounds[2]) if self.whole else None
        return count if count and (count <= MAX_CHOICES or not self.shape) else None

    def decode(self, output: Any) -> Any:
        """An agent's choice, or its vector in [-1, 1], as the action that the environment takes."""
        low, high, spans = self._bounds
        if self.choices:
            return self.build(low + np.unravel_index(int(output), spans.astype(int)))
        values = low + (np.asarray(output, np.float64) + 1) / 2 * spans
        return self.build(np.minimum(np.floor(values) if self.whole else values, high))

    def nearest_allowed(self, action: Any, mask: Any) -> Any:
        """`action`, with each value that the mask forbids replaced by the nearest that it allows.

        As in sb3-contrib, the mask has an entry for each value of each part of a discrete action in turn.
        """
        low, _, spans = self._bounds
        if not self.whole or np.size(mask) != spans.sum():
            raise InputError(f"action_masks() gave {np.size(mask)} values, not one for each discrete action.")
        values = np.array(action, np.float64).ravel()
        for i, allowed in enumerate(np.split(np.ravel(mask), np.cumsum(spans[:-1]).astype(int))):
            options = low[i] + np.flatnonzero(allowed)
            values[i] = options[np.abs(options - values[i]).argmin()] if len(options) else values[i]
        return self.build(values)

    def build(self, features: Floats) -> Any:
        """The action that has these features."""
        action = features.astype(self.dtype).reshape(self.shape)
        return action if self.shape else action.item()

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats, Floats]:
        low, high = np.array(self.low, np.float64), np.array(self.high, np.float64)
        return low, high, high - low + self.whole


def dump_spaces(observations: Observations, actions: Actions) -> str:
    """Both spaces as the JSON that a saved policy carries."""
    return json.dumps({"parts": asdict(observations)["parts"], "actions": asdict(actions)})


def load_spaces(text: str) -> tuple[Observations, Actions]:
    stored = json.loads(text)
    return Observations([Part(**part) for part in stored["parts"]]), Actions(**stored["actions"])
