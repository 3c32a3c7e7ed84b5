"""Finds, by acting at random, where one action undoes another, as a right turn does a left."""

from collections import defaultdict, deque
from copy import deepcopy
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from pbrl_tui.agents.coach.extractor import FeatureExtractor
from pbrl_tui.data.arrays import Array
from pbrl_tui.envs.recorder import EpisodeRecorder

STEPS, MAX_REVERSALS = 3000, 300


class _Move(NamedTuple):
    observation: Any
    place: bytes
    choice: int


def reversals(recorder: EpisodeRecorder, extractor: FeatureExtractor, steps: int) -> Array | None:
    """`FeatureExtractor.reversals`, for the pairs of actions that nearly always cancel out. Few tasks have any."""
    rng, seeds = np.random.default_rng(0), count()
    recent: deque[_Move] = deque(maxlen=3)
    trials: dict[tuple[int, int], list[tuple[_Move, _Move] | None]] = defaultdict(list)
    recorder.reset(next(seeds))
    for choice in rng.integers(extractor.actions.choices, size=steps).tolist():
        place = recorder.task.observations.encode(recorder.observation).tobytes()
        recent.append(_Move(deepcopy(recorder.observation), place, choice))
        there, back = recent[0], recent[len(recent) // 2]
        if len(recent) == 3 and there.place != back.place and there.choice != back.choice:
            trials[there.choice, back.choice].append((there, back) if place == there.place else None)
        if recorder.step(extractor.actions.decode(choice)) is not None:
            recorder.reset(next(seeds))
            recent.clear()
    sure = [pairs for pairs in trials.values() if pairs.count(None) + 2 < 0.2 * len(pairs)]
    found = list({(pair[0].place, pair[0].choice): pair for pairs in sure for pair in pairs if pair}.values())
    kept = (found[index] for index in rng.permutation(len(found))[:MAX_REVERSALS])
    rows = [[np.append(extractor.encode(move.observation), move.choice) for move in pair] for pair in kept]
    return np.array(rows, np.float32).swapaxes(0, 1) if rows else None
