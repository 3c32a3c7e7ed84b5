"""Which features may interact, to judge by their names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations

from pbrl_tui.reward.axes import Axis, Interaction, is_action

_COMPONENT = re.compile(r"(?P<stem>.*?)_?(?P<index>\d+)|(?P<before>(?:.*_)?[vaw]?)(?P<letter>[xyz])(?P<after>_.*)?")
_RATE = re.compile(r"vel|speed|(^|_)[vaw]($|_)")  # which has no distance from a place
MAX_SEARCHED = 40
"""The search pairs up only this many features."""


def vectors(features: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Features that differ only in a last number or in x, y and z, by what their names share: `hand`, `v`, `goal`."""
    groups = defaultdict(list)
    for name in features:
        if found := _COMPONENT.fullmatch(name):
            stem = found["stem"] or f"{found['before'] or ''}{(found['after'] or '')[1:]}".strip("_")
            groups[{"": "position", "v": "velocity"}.get(stem, stem)].append(name)
    return {stem: tuple(names) for stem, names in groups.items() if len(names) > 1}


def named(features: Sequence[str], actions: Collection[str]) -> Iterator[Axis]:
    """The action's effort, the length of each vector in a plane or in space, and the distance between two of a kind."""
    acted = tuple(name for name in features if is_action(name, actions))
    if len(acted) > 1:
        yield Axis("effort", definition=Interaction(acted, squared=True))
    points = {stem: names for stem, names in vectors(features).items() if len(names) <= 3 and names != acted}
    for stem, names in points.items():
        yield Axis(f"{stem}_norm", definition=Interaction(names))
    for (first, left), (second, right) in combinations(points.items(), 2):
        size = min(len(left), len(right))
        if bool(_RATE.search(first)) == bool(_RATE.search(second)):
            yield Axis(f"{first}_to_{second}", definition=Interaction(left[:size], right[:size]))


def searched(features: Sequence[str], actions: Collection[str]) -> Iterator[Axis]:
    """The difference of any two features; and in a long numbered vector, the distance between runs of two or three."""
    features = sorted(features, key=lambda name: not is_action(name, actions))[:MAX_SEARCHED]
    for a, b in combinations(features, 2):
        yield Axis(f"{a}_less_{b}", definition=Interaction((a,), (b,)))
    for names in vectors([name for name in features if not is_action(name, actions)]).values():
        for size in (2, 3):
            for i, j in combinations(range(len(names) - size + 1), 2):
                if i + size <= j:
                    runs = Interaction(names[i : i + size], names[j : j + size])
                    yield Axis(f"{names[i]}_to_{names[j]}_{size}d", definition=runs)
