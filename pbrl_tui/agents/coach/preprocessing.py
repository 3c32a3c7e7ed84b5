"""Fits the feature extractor to a random policy, before any coaching. Encoders are cached."""

import hashlib
import json
import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pbrl_tui.agents.coach.actions import discretise
from pbrl_tui.agents.coach.encoder import CODE, Encoder, resized
from pbrl_tui.agents.coach.extractor import LENGTH, FeatureExtractor
from pbrl_tui.agents.policy import Standardiser
from pbrl_tui.data.arrays import Array
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.profile import Profile
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.spaces import Part
from pbrl_tui.errors import PbrlError
from pbrl_tui.settings import Coach

Progress = Callable[[str], None]
_SAMPLE = 1000
_REVERSAL_STEPS, _MAX_REVERSALS = 3000, 300
_SECONDS = 20.0
"""The longest that a slow environment is played for each of the two samples."""


def preprocess(recorder: RemoteRecorder, profile: Profile, settings: Coach, progress: Progress) -> FeatureExtractor:
    """The result does not depend on the run's seed: as in the paper, one encoder serves every run."""
    progress("Sampling the environment")
    task = recorder.task
    bare, cache = FeatureExtractor(task.observations.parts, discretise(task.actions, settings.levels)), None
    if part := bare.camera:
        high = recorder.call(_white, part)
        bare = replace(bare, white=high if 0 < high < np.inf else 1.0)
        cache = _cache(recorder, bare, settings)

    def plain() -> FeatureExtractor:
        encoder = _train(recorder, bare, settings, progress) if part else None
        return recorder.call(_standardised, replace(bare, encoder=encoder), profile.affordable(4 * _SAMPLE, _SECONDS))

    def eager() -> FeatureExtractor:
        wide = extractor.with_fourier_features()
        return replace(wide, reversals=recorder.call(_reversals, wide, profile.affordable(_REVERSAL_STEPS, _SECONDS)))

    extractor = replace(_cached(cache, plain), actions=bare.actions)
    if settings.algo != "eager":
        return extractor
    return _cached(
        cache and cache.with_stem(f"{cache.stem}-{_digest(repr(task.actions), bare.actions.grid.tolist())}"), eager
    )


def _cached(path: Path | None, make: Callable[[], FeatureExtractor]) -> FeatureExtractor:
    if path is None:
        return make()
    with suppress(PbrlError):  # missing or damaged: make it again
        return FeatureExtractor.load(path)
    extractor = make()
    with suppress(PbrlError, OSError):  # with no cache, the next run only starts more slowly
        path.parent.mkdir(parents=True, exist_ok=True)
        extractor.save(path)
    return extractor


def _white(recorder: EpisodeRecorder, part: Part) -> float:
    return float(np.max(getattr(part.pick(recorder.env.observation_space), "high", 1)))


def _random_observations(recorder: EpisodeRecorder | RemoteRecorder) -> Iterator[Any]:
    """The observations of a uniformly random policy, without end."""
    rng = np.random.default_rng(0)
    for seed in count():
        recorder.reset(seed)
        yield recorder.observation
        while recorder.step(recorder.task.random_action(rng)) is None:
            yield recorder.observation


def _train(recorder: RemoteRecorder, extractor: FeatureExtractor, settings: Coach, progress: Progress) -> Encoder:
    frames, batches = settings.encoder_frames, settings.encoder_batches
    pictures: list[Frame] = []
    for observation in islice(_random_observations(recorder), frames):
        progress(f"Collecting frames for the encoder: {len(pictures) / frames:.0%}")
        picture = extractor.picture(observation)
        assert picture is not None
        pictures.append(resized(picture).copy())

    from pbrl_tui.agents.coach.autoencoder import train

    return Encoder(train(np.array(pictures), batches, np.random.default_rng(0), progress))


def _standardised(recorder: EpisodeRecorder, extractor: FeatureExtractor, steps: int) -> FeatureExtractor:
    """Centre the features, and bring them to a common size. A code keeps its shape: whitening would amplify noise."""
    features = np.array(
        [extractor.encode(observation) for observation in islice(_random_observations(recorder), 0, steps, 4)]
    )
    standard = Standardiser.of(features)
    scale = standard.scale.copy()
    if extractor.encoder:
        scale[:CODE] = np.sqrt(features[:, :CODE].var(axis=0).mean()) or 1
    length = np.sqrt(((features - standard.centre) / scale).var(axis=0).sum()) or 1
    return replace(extractor, centre=standard.centre, scale=scale * length / LENGTH)


class _Move(NamedTuple):
    observation: Any
    place: bytes
    choice: int


def _reversals(recorder: EpisodeRecorder, extractor: FeatureExtractor, steps: int) -> Array | None:
    """`FeatureExtractor.reversals`, where one action nearly always undoes another, as turns do. Few tasks have any."""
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
    kept = (found[index] for index in rng.permutation(len(found))[:_MAX_REVERSALS])
    rows = [[np.append(extractor.encode(move.observation), move.choice) for move in pair] for pair in kept]
    return np.array(rows, np.float32).swapaxes(0, 1) if rows else None


def _cache(recorder: RemoteRecorder, extractor: FeatureExtractor, settings: Coach) -> Path:
    """The key takes in the first picture, if that is always the same, so an environment that is redrawn starts anew."""
    first, again = (extractor.picture(next(_random_observations(recorder))) for _ in range(2))
    assert first is not None and again is not None
    task, environment = recorder.task, recorder.task.environment
    key = [environment.id, environment.args, task.limit, settings.encoder_frames, settings.encoder_batches]
    digest = _digest(*key, str(task.observations), data=first.tobytes() if np.array_equal(first, again) else b"")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pbrl" / "encoders" / f"{digest}.npz"


def _digest(*values: object, data: bytes = b"") -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode() + data).hexdigest()[:24]
