"""The names by which rules speak of a step."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pbrl_dsl import RESERVED
from pbrl_tui.data.arrays import Floats

TABLE_COLUMNS = frozenset({"episode", "step", "reward", "terminated", "truncated", "horizon", "ended"})


@dataclass(frozen=True)
class Features:
    """The columns of a step's row: what was observed, what was done, then what was observed next."""

    observed: tuple[str, ...]
    acted: tuple[str, ...]
    """Features with no `next.`: the action, then values from the step's `info`."""
    aliases: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """Each name that pbrl inferred, such as torso_vx, with the positional name that means the same, such as obs_3."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.observed + self.acted

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return self.names + tuple(f"next.{name}" for name in self.observed)

    def spelt(self, names: Collection[str]) -> "Features":
        """The same features, by the aliases and in the letter case that `names` have."""
        wanted = {name.removeprefix("next.") for name in names}
        spelling = {name.lower(): name for name in wanted.difference(self.names)}
        cases = Counter(name.lower() for name in self.names)
        new = [spelling.get(n.lower(), n) if cases[n.lower()] == 1 and n not in wanted else n for n in self.names]
        aliased = {name: alias for name, alias in self.aliases if alias in wanted and name not in wanted}
        new = [aliased.get(name, name) for name in new]
        return Features(tuple(new[: len(self.observed)]), tuple(new[len(self.observed) :]), self.aliases)

    def named(self, rows: Floats) -> dict[str, Any]:
        """(..., columns) rows, as the rules read them."""
        return dict(zip(self.columns, rows.T, strict=True))

    def absorbing(self, rows: Floats) -> Floats:
        """The absorbing state that follows each of these last steps: the final observation and the last action."""
        absorbed = rows.copy()
        absorbed[..., : len(self.observed)] = rows[..., len(self.names) :]
        return absorbed


def identifier(name: str) -> str:
    """A name as people write it, such as 'Joint 1 (rad)', in the form that rules use: joint_1_rad."""
    if not (name.isascii() and name.isidentifier()):
        letters = "".join(_spelt(letter) for letter in unicodedata.normalize("NFKD", name.casefold()))
        name = re.sub(r"[^a-z0-9]+", "_", letters.lower()).strip("_")
    return f"obs_{name}" if name in RESERVED or name in TABLE_COLUMNS or not name.isidentifier() else name


def _spelt(letter: str) -> str:
    if letter.isascii() or not letter.isalpha():
        return "" if unicodedata.combining(letter) else letter
    return f"_{unicodedata.name(letter, '').rpartition(' ')[2]}_"  # θ is GREEK SMALL LETTER THETA


def step_row(before: Floats, action: Any, extras: Sequence[float] = (), after: ArrayLike = ()) -> Floats:
    """One step's values, in the order of `Features.columns`."""
    return np.concatenate((before, action, extras, after), axis=None, dtype=np.float64)
