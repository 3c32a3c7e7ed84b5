"""An action space, discretised to the short list that a coached agent picks from."""

import itertools
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.envs.known import known
from pbrl_tui.envs.spaces import Actions
from pbrl_tui.errors import InputError

MAX_GRID = 64
MAX_ACTIONS = 256


@dataclass(frozen=True)
class DiscretisedActions(Actions):
    grid: Floats
    """A row of values for each action."""

    @property
    def choices(self) -> int:
        return len(self.grid)

    def decode(self, output: int) -> Any:
        return self.build(self.grid[output])


def discretise(actions: Actions, levels: int) -> DiscretisedActions:
    """Each dimension takes every whole value, or `levels` evenly spaced ones.

    The grid holds every combination, up to 64; beyond that, the middle and each move from it along one dimension.
    """
    spans = [high - low + 1 if actions.whole else levels for low, high in zip(actions.low, actions.high, strict=True)]
    if sum(spans) - len(spans) >= MAX_ACTIONS:
        raise InputError(f"There are too many actions to coach. Wrap the environment to offer {MAX_ACTIONS} at most.")
    axes = [np.linspace(low, high, int(span)) for low, high, span in zip(actions.low, actions.high, spans, strict=True)]
    if np.prod(spans, dtype=float) <= MAX_GRID or len(axes) == 1:
        return DiscretisedActions(**asdict(actions), grid=np.array(list(itertools.product(*axes))))
    middle = np.add(actions.low, actions.high) / 2
    middle = np.floor(middle) if actions.whole else middle
    moves = [(*middle[:i], value, *middle[i + 1 :]) for i, axis in enumerate(axes) for value in axis]
    return DiscretisedActions(**asdict(actions), grid=np.array(list(dict.fromkeys([tuple(middle), *moves]))))


def meanings(environment: Any, rows: Floats) -> list[str]:
    """A name for each row: the unwrapped environment's own, in the manner of Atari or MiniGrid, or else its values."""
    if hasattr(environment, "get_action_meanings"):
        names = list(environment.get_action_meanings())
    else:
        members = getattr(getattr(environment, "actions", None), "__members__", None)
        names = list(members or known(environment.spec.id if environment.spec else "").meanings)
    if np.array_equal(rows, np.arange(len(names))[:, None]):
        return [str(name).lower() for name in names]
    return [" ".join(f"{value:.3g}" for value in row) for row in rows]
