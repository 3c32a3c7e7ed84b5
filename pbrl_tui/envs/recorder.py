"""Plays episodes in one copy of an environment, and records them."""

import inspect
import io
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import step_row
from pbrl_tui.envs import load
from pbrl_tui.envs.faults import EnvFailed, EnvUnusable, described, located
from pbrl_tui.envs.frames import Frame, rgb
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError, PbrlError, suggest

FILM_SIDE = 320
_CONTRACT = (
    "Make reset(seed=) return (observation, info), and step() return (observation, reward, terminated, truncated, "
    "info) for any action in the action space."
)


class EpisodeRecorder:
    """Steps one environment, checks what it returns, and records each episode."""

    watched: ClassVar[bool] = False
    """Whether a call that outlasts the environment's `timeout` ends this process, as it does a worker."""

    def __init__(self, task: Task, env: load.Env | None = None, *, render: bool = False, film: bool = False) -> None:
        self.task, self.filming = task, film
        self.env = env or task.make(render=render or film)
        self.observation: Any = None
        self.info: Mapping[str, Any] = {}
        self.rows: list[Floats] = []
        self._mask = self.env.get_wrapper_attr("action_masks") if self.env.has_wrapper_attr("action_masks") else None

    def reset(self, seed: int) -> None:
        self.rows = []
        self.rewards: list[float] = []
        self._seed = seed
        with self._blamed():
            self.observation, self.info = self._unpacked("reset", self.env.reset(seed=seed), 2)
            self._before = self._features()
            self._film = [self._photograph()] if self.filming else []

    def step(self, action: Any) -> Episode | None:
        """Take a step, and return the episode if that ended it."""
        task = self.task
        with self._blamed():
            if self._mask is not None:
                action = task.actions.nearest_allowed(action, self._mask() if callable(self._mask) else self._mask)
            # The environment gets a copy: some change the action in place.
            result = self.env.step(action.copy() if isinstance(action, np.ndarray) else action)
            self.observation, reward, terminated, truncated, self.info = self._unpacked("step", result, 5)
            after = self._features()
            row = step_row(self._before, action, read_info(self.info, task.environment.info), after)
            self.rewards.append(float(reward) if isinstance(reward, float) else self._single(reward))
            if self._film:
                self._film.append(self._photograph())
        if not np.isfinite(row).all():
            column = int(np.isfinite(row).argmin())
            name = task.features.columns[column].removeprefix("next.")
            raise EnvFailed(
                f"{task.id} gave {row[column]} for {name} {self._where}.",
                "Make the environment return finite numbers, or end the episode before they diverge.",
            )
        self.rows.append(row)
        self._before = after
        if not (terminated or truncated or len(self.rows) >= task.limit):
            return None
        success = next((bool(self.info[key]) for key in ("is_success", "success") if key in self.info), None)
        rows, rewards = np.array(self.rows), np.array(self.rewards)
        return Episode(rows, bool(terminated), rewards, self._seed, tuple(self._film), success)

    def play(self, policy: Callable[[Any], Any], seed: int) -> Episode:
        """One whole episode, in which `policy` turns each observation into an action."""
        self.reset(seed)
        while (episode := self.step(policy(self.observation))) is None:
            pass
        return episode

    def frame(self) -> Frame:
        with self._blamed():
            return rgb(self.env.render() if self.env.render_mode != "human" else None)

    def close(self) -> None:
        self.env.close()

    def _unpacked(self, method: str, result: Any, count: int) -> Any:
        if isinstance(result, tuple | list) and len(result) == count and isinstance(result[-1], dict | Mapping):
            return result
        code = getattr(inspect.unwrap(getattr(self.env.unwrapped, method)), "__code__", None)
        where = located([(code.co_filename, code.co_firstlineno)] if code else [])
        parts = ", ".join(type(each).__name__ for each in (result if isinstance(result, tuple) else [result]))
        raise EnvUnusable(f"{self.task.id}'s {method}(){where} returned ({parts}).", _CONTRACT)

    def _features(self) -> Floats:
        values = self.task.observations.read(self.observation)
        if misfit := self.task.observations.misfit(values):
            cause = f"{self.task.id} gave {misfit} {self._where}, outside its {self.env.observation_space}."
            raise EnvUnusable(cause, "Correct the observation or the observation_space.")
        return values

    def _single(self, reward: Any) -> float:
        if np.size(reward) != 1 or reward is None:
            cause = f"{self.task.id} gave the reward {reward!r} {self._where}."
            raise EnvUnusable(cause, "Return one number; 0 will do if the task has no reward.")
        return float(np.asarray(reward).item())

    def _photograph(self) -> bytes:
        image, file = Image.fromarray(self.frame()), io.BytesIO()
        image.thumbnail((FILM_SIDE, FILM_SIDE))
        image.save(file, "JPEG", quality=85)
        return file.getvalue()

    @property
    def _where(self) -> str:
        return f"at step {len(self.rows)} of the episode with seed {self._seed}"

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        if self.watched:
            signal.alarm(self.task.environment.timeout)
        try:
            yield
        except PbrlError:
            raise
        except (Exception, SystemExit) as error:
            raise EnvFailed(f"{self.task.id} raised {described(error, f' {self._where}')}.") from error
        finally:
            if self.watched:
                signal.alarm(0)


def read_info(info: Mapping[str, Any], keys: tuple[str, ...]) -> list[float]:
    """The values of a step's `info` that serve as features. A key that this step lacks counts as 0."""
    found = []
    for key in keys:
        try:
            found.append(float(np.asarray(info.get(key, 0)).item()))
        except (TypeError, ValueError):
            raise InputError(f"info[{key!r}] is {info[key]!r}, but a feature must be a single number.") from None
    return found


def missing_info(key: str, seen: Iterable[object]) -> InputError:
    """The error for a key that no step's `info` has had."""
    keys = list(map(str, seen))
    hint = suggest(key, keys) or f"It has: {', '.join(keys) or 'nothing'}."
    return EnvUnusable(f"No step's info has had {key!r}.", hint.strip())
