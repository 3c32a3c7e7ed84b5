"""A clip's features against time, and which of them matter most to the person who watches."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.bookkeeping import is_bookkeeping
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip

MIN_RANGE = 1e-9
"""A feature that varies by less is constant but for rounding."""
_QUANTILES = 64
_DUPLICATE = 0.99  # the correlation beyond which a feature only repeats another
_MAX_COMPARED = 64


@dataclass(frozen=True)
class Track:
    """A clip's numbers. Its moments count from 0, before its first step, to `steps`, after its last real one."""

    episode: int
    start: int
    names: tuple[str, ...]
    values: Floats
    """(steps + 1, names)"""
    ended: bool
    """Whether the episode terminates within the clip, or before it."""

    @classmethod
    def of(cls, clip: Clip, episode: Episode, features: Features, rules: Rules | None = None) -> "Track":
        """The recorded features, then those that `rules` derive."""
        start = min(clip.start, len(episode))
        stop = len(episode) if clip.length is None else min(clip.start + clip.length, len(episode))
        rows = np.vstack([episode.rows[start:stop], features.absorbing(episode.rows[max(stop - 1, 0)])])
        derived = rules.derive(features.named(rows)) if rules else {}
        values = np.column_stack([rows[:, : len(features.names)], *derived.values()])
        ended = episode.terminated and stop == len(episode)
        return cls(clip.episode, start, (*features.names, *derived), values, ended)

    @property
    def steps(self) -> int:
        return len(self.values) - 1


def ranked(
    tracks: Sequence[Track], rules: Rules | None = None, chosen: Sequence[str] = (), hidden: Collection[str] = ()
) -> list[int]:
    """The columns worth showing: the `chosen`, those that the rules use, then those on which two clips differ most.

    The difference is the 1-Wasserstein distance between the clips' values, in standard deviations: the mean over q of
    |Q_left(q) - Q_right(q)| / σ, for quantile functions Q. A feature that repeats an earlier one comes later, and one
    that moves in neither clip comes last. A constant is left out.
    """
    names, values = tracks[0].names, np.vstack([track.values for track in tracks])
    with np.errstate(all="ignore"):
        first, last = (
            np.sort(track.values[np.linspace(0, track.steps, _QUANTILES).round().astype(int)], axis=0)
            for track in (tracks[0], tracks[-1])
        )
        distance = np.abs(first - last).mean(axis=0) / values.std(axis=0)
        varies = np.ptp(values, axis=0) > MIN_RANGE
        moves = np.max([np.ptp(track.values, axis=0) for track in tracks], axis=0) > MIN_RANGE
    finite = {names[i]: int(i) for i in np.flatnonzero(np.isfinite(values).all(axis=0))}
    used = _used_by(rules)
    wanted = dict.fromkeys([*used, *(names[i] for i in np.argsort(-distance, kind="stable"))])
    order = [finite[name] for name in wanted if name in finite and varies[finite[name]] and name not in hidden]
    leading = [i for i in order if moves[i]][:_MAX_COMPARED]
    alike = np.abs(np.corrcoef(values[:, leading].T)) > _DUPLICATE if len(leading) > 1 else np.zeros((1, 1))
    repeats = {i for place, i in enumerate(leading) if alike[place, :place].any() and names[i] not in used}
    order.sort(key=lambda i: (not moves[i], i in repeats))
    return list(dict.fromkeys([*(finite[name] for name in chosen if name in finite), *order]))


@lru_cache(16)
def bookkeeping(names: tuple[str, ...]) -> frozenset[str]:
    """Features to hide: the environment's reward would sway a person's labels, and a clock tells them nothing."""
    return frozenset(filter(is_bookkeeping, names))


def _used_by(rules: Rules | None) -> list[str]:
    """The features that the rules name, in the order written, then those that these are derived from."""
    if rules is None:
        return []
    nodes = [node for rule in rules.rules for node in (rule.condition, rule.value) if node]
    written = [name.text for node in nodes for name in node.names()]
    return [name.removeprefix("next.") for name in (*written, *rules.needs)]


@lru_cache(16)
def shortened(names: tuple[str, ...], width: int) -> tuple[str, ...]:
    """Each name in at most `width` characters, no two alike. Its longest words lose their last letters first."""
    labels, taken = list(names), set(names)
    for i, label in enumerate(names):
        while len(label) > width:
            shorter = next((each for each in _one_shorter(label) if each not in taken), None)
            label = shorter or str(i)
            taken.add(label)
            if not shorter:
                break
        labels[i] = label
    return tuple(labels)


def _one_shorter(label: str) -> list[str]:
    """Each way to drop a character, the least missed first: a word's later letters, an underscore, a digit."""
    depths = [len(label[:i].rpartition("_")[2]) for i in range(len(label))]
    missed = [2 if c.isdigit() else 0.5 if c == "_" else -d or 1 for c, d in zip(label, depths, strict=True)]
    return [label[:i] + label[i + 1 :] for i in sorted(range(len(label)), key=missed.__getitem__)]
