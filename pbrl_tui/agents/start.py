"""A policy that the user brings: a run's agent, or a function or model of their own."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.agents.load import load_policy
from pbrl_tui.envs.code import load_object
from pbrl_tui.envs.faults import described
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.spaces import Actions
from pbrl_tui.errors import InputError, PbrlError, RunError
from pbrl_tui.settings.code import is_code


@dataclass(frozen=True)
class GivenPolicy:
    """Only a name, so that the code behind it is loaded in the environment's workers and nowhere else."""

    name: str
    """A run folder, `module:object` or `file.py:object`."""
    actions: Actions

    def act(self, observations: Sequence[Any]) -> list[Any]:
        return [self.actions.build(self._values(each)) for each in observations]

    def outputs(self, recorders: list[EpisodeRecorder], copies: range) -> NDArray[Any]:
        """What an agent would have to output, to act as this policy does in each of a worker's copies."""
        actions = self.actions
        low, values = np.array(actions.low), np.array([self._values(r.observation) for r in recorders[: len(copies)]])
        spans = np.array(actions.high) - low + actions.whole
        if actions.choices:
            return np.asarray(np.ravel_multi_index((values - low).astype(int).T, spans.astype(int)))
        return np.asarray(2 * (values - low + actions.whole / 2) / np.where(spans, spans, 1) - 1)

    def _values(self, observation: Any) -> NDArray[np.float64]:
        try:
            action = _function(self.name)(observation)
            values = np.asarray(action, np.float64).ravel()
        except PbrlError:
            raise
        except (Exception, SystemExit) as error:
            raise RunError(f"The policy {self.name} raised {described(error)}.") from error
        low, high = self.actions.low, self.actions.high
        if len(values) == len(low) and np.isfinite(values).all():
            allowed = values.clip(low, high)  # as trainers do with a continuous action
            if not self.actions.whole or np.array_equal(allowed.round(), values):
                return allowed
        raise InputError(f"The policy {self.name} gave {action!r}, but the environment takes {self.actions}.")


@lru_cache(1)
def _function(name: str) -> Callable[[Any], Any]:
    """From an observation to an action. A class, or a function of no arguments, is called first to load a model."""
    found: Any = load_object(name) if is_code(name) else load_policy(name)
    if inspect.isclass(found) or (inspect.isfunction(found) and not _takes(found, None)):
        found = found()
    if not hasattr(found, "predict"):
        if not callable(found):
            raise InputError(f"{name} is a {type(found).__name__}. A policy is a function, or has a predict method.")
        return found  # type: ignore[no-any-return]
    keywords = {"deterministic": True} if _takes(found.predict, None, deterministic=True) else {}

    def predict(observation: Any) -> Any:
        result = found.predict(observation, **keywords)
        return result[0] if isinstance(result, tuple) and keywords else result  # Stable-Baselines3 adds a state

    return predict


def _takes(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True
