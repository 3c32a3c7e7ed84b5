"""An environment as pbrl sees it: named features, a horizon, and episodes that are recorded as they are played."""

import io
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pbrl_tui.envs import load
from pbrl_tui.envs.episode import Episode
from pbrl_tui.envs.features import name_features, step_row
from pbrl_tui.envs.spaces import Actions, Floats, Observations
from pbrl_tui.errors import InputError, PbrlError, RunError, suggest
from pbrl_tui.settings import Environment

DEFAULT_HORIZON = 500
FILM_SIDE = 320
PROBE_STEPS = 200


class Task:
    """Raises `InputError`, with the fix, for an environment that cannot be found, made or described."""

    def __init__(self, environment: Environment) -> None:
        self.environment = load.locate(environment)
        with closing(self.make()) as env:
            self.observations = Observations.of(env.observation_space)
            self.actions = Actions.of(env.action_space)
            self.features = name_features(env, environment.names, environment.info)
            self.horizon = int(environment.horizon or load.time_limit(env) or DEFAULT_HORIZON)
            self.fps = float(env.metadata.get("render_fps") or 30)
        if not np.isfinite([self.actions.low, self.actions.high]).all():
            raise InputError(f"{self.id} has unbounded actions. Give its Box action space finite bounds.")

    @property
    def id(self) -> str:
        return self.environment.id

    def make(self, *, render: bool = False) -> load.Env:
        """The bare environment. Its time limit may be missing or longer than `horizon`."""
        return load.make(self.environment, render=render)

    @cached_property
    def renders(self) -> bool:
        """Whether the environment draws RGB frames here."""
        try:
            with closing(self.make(render=True)) as env:
                env.reset(seed=0)
                return env.render_mode != "human" and np.ndim(env.render()) == 3  # type: ignore[arg-type]
        except Exception:  # no renderer, or one that needs a display: clips fall back to feature plots
            return False

    @cached_property
    def repeatable(self) -> bool:
        """Whether a seed and the actions give the same episode again, in a fresh environment as in a used one."""

        def probe(player: Player, seed: int) -> bytes:
            rng = np.random.default_rng(seed)
            player.reset(seed)
            for _ in range(PROBE_STEPS):
                if player.step(self.random_action(rng)) is not None:
                    break
            return np.array(player.rows).tobytes() + self.observations.encode(player.observation).tobytes()

        with closing(Player(self)) as used, closing(Player(self)) as fresh:
            probe(used, 0)
            return probe(used, 1) == probe(fresh, 1)

    def random_action(self, rng: np.random.Generator) -> Any:
        choices = self.actions.choices
        return self.actions.decode(rng.integers(choices) if choices else rng.uniform(-1, 1, len(self.actions.low)))


class Player:
    """Steps one environment, checks what it returns, and records each episode."""

    def __init__(self, task: Task, *, render: bool = False, film: bool = False) -> None:
        self.task, self.filming = task, film
        self.env = task.make(render=render or film)
        self.observation: Any = None
        self.rows: list[Floats] = []

    def reset(self, seed: int) -> None:
        self.rows = []
        self.rewards: list[float] = []
        self._seed = seed
        with self._blamed():
            self.observation, _ = self.env.reset(seed=seed)
            self._before = self.task.observations.read(self.observation)
            self._film = [self._photograph()] if self.filming else []

    def step(self, action: Any) -> Episode | None:
        """Take a step, and return the episode if that ended it."""
        task = self.task
        with self._blamed():
            # The environment gets a copy: some change the action in place.
            given = action.copy() if isinstance(action, np.ndarray) else action
            self.observation, reward, terminated, truncated, info = self.env.step(given)
            after = task.observations.read(self.observation)
            row = step_row(self._before, action, read_info(info, task.environment.info), after)
            self.rewards.append(float(reward))
            if self._film:
                self._film.append(self._photograph())
        if len(row) != len(task.features.columns):
            raise RunError(
                f"{task.id} gave an observation that does not fit its observation_space. Correct one of them."
            )
        if not np.isfinite(row).all():
            column = int(np.isfinite(row).argmin())
            name = task.features.columns[column].removeprefix("next.")
            raise RunError(
                f"{task.id} gave {row[column]} for {name} {self._where}. "
                "Make the environment return finite numbers, or end the episode before they diverge."
            )
        self.rows.append(row)
        self._before = after
        if not (terminated or truncated or len(self.rows) >= task.horizon):
            return None
        success = bool(info["is_success"]) if "is_success" in info else None
        rows, rewards = np.array(self.rows), np.array(self.rewards)
        return Episode(rows, bool(terminated), rewards, self._seed, tuple(self._film), success)

    def play(self, policy: Callable[[Any], Any], seed: int) -> Episode:
        """One whole episode, in which `policy` turns each observation into an action."""
        self.reset(seed)
        while (episode := self.step(policy(self.observation))) is None:
            pass
        return episode

    def frame(self) -> NDArray[np.uint8]:
        with self._blamed():
            return np.asarray(self.env.render(), np.uint8)[..., :3]

    def close(self) -> None:
        self.env.close()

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
        try:
            yield
        except PbrlError:
            raise
        except Exception as error:
            raise RunError(f"{self.task.id} raised {type(error).__name__} {self._where}: {error}") from error


def read_info(info: dict[str, Any], keys: tuple[str, ...]) -> list[float]:
    """The values of a step's `info` that serve as features."""
    found = []
    for key in keys:
        try:
            found.append(float(np.asarray(info[key]).item()))
        except KeyError:
            hint = suggest(key, map(str, info)) or f" It has: {', '.join(map(str, info)) or 'nothing'}."
            raise InputError(f"A step's info has no {key!r}.{hint}") from None
        except (TypeError, ValueError):
            raise InputError(f"info[{key!r}] is {info[key]!r}, but a feature must be a single number.") from None
    return found
