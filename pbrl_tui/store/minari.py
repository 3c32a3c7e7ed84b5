"""Minari data sets, in and out. Minari itself is an optional extra, and no environment is ever made here."""

import json
import os
import shutil
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from gymnasium import spaces

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.recording import Recording
from pbrl_tui.envs.known import known_names
from pbrl_tui.envs.names import name_spaces
from pbrl_tui.envs.spaces import Actions, Observations
from pbrl_tui.errors import InputError, PbrlError, RunError

FORMAT = 1
MAX_STEPS = 10_000_000
_METADATA = "metadata.json"


def find_minari(path: Path) -> Path | None:
    """The data folder of the data set that `path` names: by its folder, or by its id among the local ones."""
    places = [path, path / "data", *([] if path.exists() else [_root() / path / "data"])]
    return next((place for place in places if (place / _METADATA).is_file()), None)


def read_minari(folder: Path, horizon: int | None = None) -> Recording:
    minari = _minari()
    try:
        metadata = json.loads((folder / _METADATA).read_bytes())
        if not {"observation_space", "action_space"} <= metadata.keys():  # Minari would import whatever it names
            raise InputError(f"{folder} does not state its spaces. Save it again with a recent Minari.")
        if metadata["total_steps"] > MAX_STEPS:
            raise InputError(f"{folder} has {metadata['total_steps']:,} steps; the limit is {MAX_STEPS:,}.")
        return _recording(minari.MinariDataset(folder), metadata, horizon, folder)
    except PbrlError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, AssertionError, ImportError) as error:
        raise InputError(f"{folder} could not be read by Minari: {type(error).__name__}: {error}") from error


def write_minari(name: str, recording: Recording, actions: Actions | None = None) -> Path:
    """Write a data set with this id among the local ones, and return its folder.

    An observation is the vector of observed features. Without `actions`, an action is the vector of the other features;
    with it, any features after the action's go into `infos`.
    """
    minari, folder, features = _minari(), check_new(name), recording.features
    if not features.observed or any(episode.rewards is None for episode in recording.episodes):
        raise InputError(
            "Minari needs rewards and observations, and these episodes lack a reward or next.NAME columns."
        )
    count = len(features.acted)
    actions = actions or Actions((count,), "float64", [-np.inf] * count, [np.inf] * count)
    ours = {"format": FORMAT, "observed": features.observed, "acted": features.acted}
    ours |= {"horizon": recording.horizon, "names": list(recording.names)}
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent, prefix=".") as draft:
            storage = minari.dataset.minari_storage.MinariStorage.new(
                Path(draft, "data"), spaces.Box(-np.inf, np.inf, (len(features.observed),), np.float64), _space(actions)
            )
            storage.update_metadata({"dataset_id": name, "minari_version": minari.__version__, "pbrl": ours})
            buffer = minari.data_collector.EpisodeBuffer
            storage.update_episodes(buffer(**_arrays(episode, features, actions)) for episode in recording.episodes)
            folder.mkdir()
            shutil.move(Path(draft, "data"), folder)
    except OSError as error:
        raise RunError(f"{folder} could not be written: {error.strerror or error}.") from error
    return folder


def check_new(name: str) -> Path:
    """The folder for a data set with this id, which must be free."""
    minari = _minari()
    try:
        minari.dataset.minari_dataset.parse_dataset_id(name)
    except (TypeError, ValueError):
        raise InputError(f"{name!r} is not a Minari id. Give one such as mine/pendulum-v0.") from None
    if (_root() / name).exists():
        raise InputError(f"{_root() / name} already exists. Give the id a new version, or `minari delete {name}`.")
    return _root() / name


def _minari() -> Any:
    try:
        import_module("h5py")
        return import_module("minari")
    except ImportError:
        raise InputError("Minari is not installed. Install it with: pip install 'minari[hdf5]'") from None


def _root() -> Path:
    return Path(os.environ.get("MINARI_DATASETS_PATH", Path.home() / ".minari" / "datasets")).absolute()


def _recording(dataset: Any, metadata: Mapping[str, Any], horizon: int | None, folder: Path) -> Recording:
    spec, ours = json.loads(metadata.get("env_spec", "{}")), metadata.get("pbrl", {})
    if ours.get("format", FORMAT) != FORMAT:
        raise InputError(f"{folder} was written by a newer pbrl. Upgrade to read it.")
    parts = [part for part in Observations.of(dataset.observation_space).parts if not part.image]
    actions = Observations.of(spaces.Dict(action=dataset.action_space))  # as a Dict or Tuple, they may have parts too
    if ours:
        features = Features(tuple(ours["observed"]), tuple(ours["acted"]))
    elif isinstance(dataset.action_space, spaces.Dict | spaces.Tuple):
        flat = spaces.MultiBinary(len(actions.names))
        features = name_spaces(dataset.observation_space, flat, {"action_names": actions.names})
    else:
        features = name_spaces(dataset.observation_space, dataset.action_space, known_names(spec.get("id", "")))
    extras = features.acted[len(actions.names) :]
    notes = dataset.storage.get_episode_metadata(dataset.episode_indices)
    episodes = []
    for data, note in zip(dataset.iterate_episodes(), notes, strict=True):
        steps = len(data.rewards)
        seen = np.hstack([np.empty((steps + 1, 0)), *(p.pick(data.observations).reshape(steps + 1, -1) for p in parts)])
        done = [part.pick({"action": data.actions}).reshape(steps, -1) for part in actions.parts]
        done += [data.infos[name][1:, None] for name in extras]
        rows = np.hstack([seen[:-1], *done, seen[1:], data.rewards.reshape(steps, -1)], dtype=np.float64)
        if (count := data.rewards.size // steps) != 1:
            raise InputError(f"{folder} has {count} rewards for each step. Save it with one.")
        for step, column in np.argwhere(~np.isfinite(rows))[:1]:
            name = (*features.columns, "reward")[column]
            raise InputError(f"{folder}: {name} is {rows[step, column]} at step {step} of episode {data.id}.")
        seed = int(note["seed"]) if str(note.get("seed")).isdigit() else None
        episodes.append(Episode(rows[:, :-1], bool(data.terminations[-1].any()), rows[:, -1], seed))
    horizon = ours.get("horizon") or spec.get("max_episode_steps") or horizon or max(map(len, episodes), default=1)
    return Recording(features, horizon, episodes, ours.get("names", ()))


def _space(actions: Actions) -> spaces.Space[Any]:
    low, high = (np.reshape(bound, actions.shape).astype(actions.dtype) for bound in (actions.low, actions.high))
    if not actions.whole:
        return spaces.Box(low, high, dtype=low.dtype.type)
    if actions.shape:
        return spaces.MultiDiscrete(high - low + 1, low.dtype.type, start=low)
    return spaces.Discrete(int(high - low + 1), start=int(low))


def _arrays(episode: Episode, features: Features, actions: Actions) -> dict[str, Any]:
    first, extra, after = len(features.observed), len(features.observed) + len(actions.low), len(features.names)
    rows, last = episode.rows, np.arange(len(episode)) == len(episode) - 1
    if not np.array_equal(rows[1:, :first], rows[:-1, after:]):
        raise InputError("Minari needs each step to start where the last one ended, and these episodes skip steps.")
    return {
        "seed": episode.seed,
        "observations": np.vstack([rows[:1, :first], rows[:, after:]]),
        "actions": rows[:, first:extra].astype(actions.dtype).reshape(-1, *actions.shape),
        "rewards": episode.rewards,
        "terminations": last & episode.terminated,
        "truncations": last & (not episode.terminated),
        # Minari's first info is that of the reset, which no rule reads.
        "infos": {features.names[i]: np.r_[np.nan, rows[:, i]] for i in range(extra, after)} or None,
    }
