"""Rules as the reward of any Gymnasium environment, for a trainer of the user's own."""

import sys
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium

from pbrl_dsl import Rules
from pbrl_tui.data.absorbing import absorbing_return
from pbrl_tui.data.features import Features, identifier, step_row
from pbrl_tui.envs.load import Env, time_limit
from pbrl_tui.envs.names import name_features
from pbrl_tui.envs.recorder import missing_info, read_info
from pbrl_tui.envs.spaces import Actions, Observations
from pbrl_tui.envs.task import DEFAULT_HORIZON
from pbrl_tui.errors import InputError
from pbrl_tui.store.export import rules_at


class RulesWrapper(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Pays `rules`, or 0 while there are none. `RuleReward` and `LiveReward` differ in where those come from."""

    def __init__(self, env: Env, rules: Rules | None, features: Features, horizon: int, gamma: float) -> None:
        gymnasium.Wrapper.__init__(self, env)
        self.rules, self.features, self.horizon, self.gamma = rules, features, horizon, gamma
        self._observations = Observations.of(env.observation_space)
        self._extras = features.acted[len(Actions.of(env.action_space).names) :]
        self._keys: dict[str, str] = {}
        """The keys that `info` has had so far, by the name of their feature."""
        self._before: Any = None
        self._steps, self._return = 0, 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._before, self._steps, self._return = self._observations.read(observation), 0, 0.0
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._before is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        done = step_row(self._before, action)  # before the environment can change the action in place
        observation, own, terminated, truncated, info = self.env.step(action)
        self._before = self._observations.read(observation)
        self._row = row = step_row(done, (), self._read(info, last=terminated or truncated), self._before)
        reward = self.rules.reward(dict(zip(self.features.columns, row.tolist(), strict=True))) if self.rules else 0.0
        self._steps += 1
        self._return += reward
        if terminated and self.rules:
            left = max(self.horizon - self._steps, 0)
            self._return += absorbing_return(self.rules, self.features, row[None], 1, left).item()
            reward += absorbing_return(self.rules, self.features, row[None], self.gamma, left).item()
        return observation, reward, terminated, truncated, {**info, "env_reward": own, "rule_return": self._return}

    def _read(self, info: dict[str, Any], *, last: bool) -> list[float]:
        """A key may come late in an episode, so only at its `last` step is one known to be missing."""
        if any(name not in self._keys for name in self._extras):
            self._keys |= {identifier(f"info_{key}"): key for key in info}
            if last and (missing := [name for name in self._extras if name not in self._keys]):
                raise missing_info(missing[0].removeprefix("info_"), self._keys.values())
        return read_info(info, tuple(self._keys.get(name, name) for name in self._extras))


class RuleReward(RulesWrapper):
    """Replaces an environment's reward with that of `rules`: a rules file, a run folder or a `Rules`.

    `gamma` is your trainer's discount. A step that terminates also earns γ/(1-γ) times the absorbing state's reward.
    `names` renames the observation's values, then optionally the action's.

    Each step's `info` gains `env_reward`, the reward that was replaced, and `rule_return`, the episode's undiscounted
    sum so far. On termination that sum includes the absorbing steps up to the horizon, as in `pbrl score`.
    """

    rules: Rules

    def __init__(
        self, env: Env, rules: Rules | str | PathLike[str], gamma: float = 0.99, *, names: Sequence[str] = ()
    ) -> None:
        require_single(env, "RuleReward")
        if not 0 <= gamma <= 1:
            raise InputError(f"gamma must be from 0 to 1, not {gamma}.")
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, rules=rules if isinstance(rules, Rules) else str(rules), gamma=gamma, names=names
        )
        rules = rules if isinstance(rules, Rules) else rules_at(Path(rules))
        features = _features(env, rules, names)
        rules.require(features.columns)
        super().__init__(env, rules, features, rules.horizon or time_limit(env) or DEFAULT_HORIZON, gamma)


def require_single(env: object, wrapper: str) -> None:
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"{wrapper} wraps one gymnasium.Env, not a {type(env).__name__}. Wrap each copy.")


def _features(env: Env, rules: Rules, names: Sequence[str]) -> Features:
    """The environment's features by the names that the rules know, then the info values that the rules read."""
    needed = dict.fromkeys(need.removeprefix("next.") for need in rules.needs)
    renamed = not names and _written_for(env, rules)
    listed = [name for name in rules.features or () if not name.startswith("info_")]
    own = name_features(env, names).spelt(needed)
    if renamed and len(listed) == len(own.names) and not {*listed} <= {*own.names}:
        own = name_features(env, listed)
    extras = tuple(name for name in needed if name.startswith("info_") and name not in own.names)
    return Features(own.observed, own.acted + extras)


def _written_for(env: Env, rules: Rules) -> bool:
    """Whether the rules' `env` line names this environment, or a function of a module that is already loaded."""
    source, _, name = (rules.env or "").rpartition(":")
    module = sys.modules.get(Path(source).stem if source.endswith(".py") else source)
    factory = getattr(module, name, None)
    made = callable(factory) and not isinstance(factory, type)
    return made or name in (env.spec and env.spec.id, type(env.unwrapped).__name__)
