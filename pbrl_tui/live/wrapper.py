"""A reward that a person teaches while any trainer trains on it."""

import weakref
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs.load import Env, time_limit
from pbrl_tui.envs.task import DEFAULT_HORIZON
from pbrl_tui.errors import RunError
from pbrl_tui.live.connection import Connection
from pbrl_tui.live.setup import prepare_run, resolve_settings
from pbrl_tui.wrapper import RulesWrapper, require_single

MAX_UNLIMITED = 2000
"""With no time limit, a longer episode is recorded in parts of this many steps."""
MIN_ABANDONED = 10
"""An episode that a reset cuts short is recorded if it has this many steps."""


class PaidStep(NamedTuple):
    """A step's `info["rule_step"]`: all that is needed to pay it again under later rules."""

    row: Floats
    """In the order of `LiveReward.features.columns`."""
    terminated: bool
    reward: float
    revision: int


class LiveReward(RulesWrapper):
    """Records an environment's episodes into the run in `folder`, and pays that run's latest rules: 0 until the first.

    Label and edit with `pbrl open`. `settings` are those of `pbrl teach`: `labels` are spread over the first `steps`
    steps, and `gamma` is your trainer's discount. A step waits while labels are due, unless `wait` is false.
    Clips are replayed in another copy of the environment, unless `replay` is false, as it should be for hardware.
    """

    def __init__(
        self, env: Env, folder: str | PathLike[str], *, wait: bool = True, replay: bool = True, **settings: Any
    ) -> None:
        require_single(env, "LiveReward")
        teach, environment = resolve_settings(settings)
        self.run_folder, self._wait, self._replay = Path(folder).absolute(), wait, replay
        gymnasium.utils.RecordConstructorArgs.__init__(self, folder=str(folder), wait=wait, replay=replay, **settings)
        features = prepare_run(env, Path(folder), teach, environment, replay=replay)
        limit = environment.horizon or time_limit(env)
        super().__init__(env, None, features, limit or DEFAULT_HORIZON, teach.gamma)
        self._limit, self._seeds = limit or MAX_UNLIMITED, np.random.default_rng()
        self._connection: Connection | None = None
        self._seed: int | None = None
        self._rows: list[Floats] = []
        self._rewards: list[float] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Every episode gets a seed, from which it can be replayed. They follow from the last seed that was given."""
        if self._connection is None:  # only now, since a vector environment may first copy this one to a subprocess
            self._connection = Connection.join(self.run_folder)
            self._leave = weakref.finalize(self, self._connection.leave)
        if len(self._rows) >= MIN_ABANDONED:
            self._record(self._connection, terminated=False)
        if seed is not None:
            self._seeds = np.random.default_rng([seed, 1])
        elif self._replay:
            seed = int(self._seeds.integers(2**31))
        self._seed, self._rows, self._rewards = seed, [], []
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if (connection := self._connection) is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        connection.poll(wait=self._wait)
        self.rules, revision = connection.rules, connection.revision
        observation, reward, terminated, truncated, info = super().step(action)
        info["rule_step"] = PaidStep(self._row, terminated, reward, revision)
        self._rows.append(self._row)
        self._rewards.append(info["env_reward"])
        if terminated or truncated or len(self._rows) >= self._limit:
            self._record(connection, terminated=bool(terminated))
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        if self._connection:
            self._leave()
            self._connection = None
        super().close()

    def _record(self, connection: Connection, *, terminated: bool) -> None:
        episode = Episode(np.array(self._rows), terminated, np.array(self._rewards, float).ravel(), self._seed)
        self._seed, self._rows, self._rewards = None, [], []
        if not (finite := np.isfinite(episode.rows)).all():
            step, column = np.argwhere(~finite)[0]
            raise RunError(
                f"The environment gave {episode.rows[step, column]} for {self.features.columns[column]} at step "
                f"{step} of an episode. Make it return finite numbers, or end the episode before they diverge."
            )
        connection.add(episode)
