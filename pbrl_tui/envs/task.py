"""An environment as pbrl sees it: its spaces, named features and horizon."""

from collections.abc import Iterable
from contextlib import closing, nullcontext
from typing import Any

import numpy as np

from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs import load
from pbrl_tui.envs.faults import EnvUnusable
from pbrl_tui.envs.names import name_features
from pbrl_tui.envs.spaces import Actions, Observations
from pbrl_tui.settings import Environment

DEFAULT_HORIZON = 500
MAX_ACTION = 1e9
"""A bound this large stands for no bound at all."""


class Task:
    """What an environment says of itself. Raises `InputError`, with the fix, if it cannot be found, made or used.

    This makes a copy in the calling process, unless it is given one. `probe` gives a task without doing so.
    """

    def __init__(self, environment: Environment, env: load.Env | None = None) -> None:
        self.environment = load.locate(environment)
        with nullcontext(env) if env else closing(self.make()) as env:
            self.observations = Observations.of(env.observation_space)
            self.actions = Actions.of(env.action_space)
            self.features = name_features(env, environment.names, environment.info)
            self.spaces = str(env.observation_space), str(env.action_space)
            self.fps = float(env.metadata.get("render_fps") or 30)
            self.declared_limit = environment.horizon or load.time_limit(env)
            if not np.abs([self.actions.low, self.actions.high]).max() < MAX_ACTION:
                cause = f"{self.id} has no real bounds on its actions: its action_space is {env.action_space}."
                raise EnvUnusable(cause, "Give the space the range that the actions should have.")
        self.limit = self.declared_limit or DEFAULT_HORIZON
        """The step at which pbrl cuts an episode that has not ended."""
        self.longest, self.cut_early = 0, False

    @property
    def id(self) -> str:
        return self.environment.id

    @property
    def horizon(self) -> int:
        """The steps in a full episode, up to which a terminated one stays in its absorbing state.

        This is the longest episode seen, unless there is a declared time limit and no truncation has come before it.
        """
        believed = self.declared_limit and not self.cut_early
        return self.limit if believed else min(self.longest or self.limit, self.limit)

    def observe(self, episodes: Iterable[Episode]) -> None:
        """Let the horizon follow these episodes."""
        for episode in episodes:
            self.longest = max(self.longest, len(episode))
            self.cut_early |= not episode.terminated and len(episode) < self.limit

    def make(self, *, render: bool = False) -> load.Env:
        """The bare environment. Its time limit may be missing or longer than `limit`."""
        return load.make(self.environment, render=render)

    def random_action(self, rng: np.random.Generator) -> Any:
        choices = self.actions.choices
        return self.actions.decode(rng.integers(choices) if choices else rng.uniform(-1, 1, len(self.actions.low)))
