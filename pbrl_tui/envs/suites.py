"""The tasks of DMControl and Meta-World, as Gymnasium environments."""

from collections.abc import Callable, Collection
from functools import partial
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from pbrl_tui.envs import known
from pbrl_tui.errors import InputError, suggest


class ControlSuite(gymnasium.Env[Any, Any]):
    """A task of DMControl (Tunyasuvunakool et al. 2020), such as walker-walk. Arguments go to the task."""

    def __init__(self, task: str, /, render_mode: str | None = None, **arguments: Any) -> None:
        from dm_control import suite

        self._env = env = suite.load(*task.split("-"), task_kwargs=arguments)
        self.render_mode, self.data = render_mode, env.physics.data.ptr
        self.mujoco_renderer = SimpleNamespace(width=320, height=240, viewer=None)
        """Holds the picture's size, as in Gymnasium's own MuJoCo tasks."""
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / env.control_timestep())}
        self.max_steps = np.ceil(env._step_limit - 1e-6)
        observed = env.observation_spec().items()
        self.observation_space = spaces.Dict(
            [(key, spaces.Box(-np.inf, np.inf, spec.shape, np.float64)) for key, spec in observed]
        )
        self.action_space = spaces.Box(env.action_spec().minimum, env.action_spec().maximum, dtype=np.float64)

    @staticmethod
    def tasks() -> Collection[str]:
        from dm_control import suite

        return [f"{domain}-{task}" for domain, task in suite.ALL_TASKS]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        return self._env.reset().observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._env.step(action)
        terminated = step.last() and step.discount == 0
        return step.observation, float(step.reward), terminated, step.last() and not terminated, {}

    def render(self) -> Any:
        physics, size = self._env.physics, self.mujoco_renderer
        return physics.render(size.height, size.width, camera_id=0 if physics.model.ncam else -1)

    def close(self) -> None:
        self._env.physics.free()

    def _get_obs(self) -> Any:
        return self._env.task.get_observation(self._env.physics)


class MetaWorld(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A task of Meta-World (Yu et al. 2020), such as door-open, with an observed goal that each reset draws anew.

    `info` holds only `success`: whether any step has succeeded yet, which is how the benchmark counts an episode.
    The suite's other keys are terms of its reward.
    """

    def __init__(self, task: str, /, render_mode: str | None = None, **arguments: Any) -> None:
        import metaworld

        env = metaworld.ALL_V3_ENVIRONMENTS[f"{task}-v3"](render_mode=render_mode, **arguments)
        env._set_task_called = env.seeded_rand_vec = True
        env._partially_observable = env._freeze_rand_vec = False
        del env.sawyer_observation_space  # it was cached with the goal hidden
        super().__init__(gymnasium.wrappers.TimeLimit(env, env.max_path_length))
        self.observation_space = env.sawyer_observation_space
        self._success = False

    @staticmethod
    def tasks() -> Collection[str]:
        import metaworld

        return [name.removesuffix("-v3") for name in metaworld.ALL_V3_ENVIRONMENTS]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        gymnasium.Env.reset(self.unwrapped, seed=seed)  # the suite's own reset ignores its seed
        self._success = False
        return self.env.reset()[0], {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._success |= bool(info["success"])
        return observation, reward, terminated, truncated, {"success": self._success}


_SUITES: dict[str, tuple[str, type[ControlSuite | MetaWorld]]] = {
    "dmc": ("dm_control", ControlSuite),
    "metaworld": ("metaworld", MetaWorld),
}


def locate(name: str) -> str:
    """The id that `name`, such as DMC:walker-walk, means. Raises `InputError` if its suite is missing or lacks it."""
    extra, _, task = name.lower().removesuffix("-v3").partition(":")
    module, suite = _SUITES[extra]
    if not find_spec(module):
        raise InputError(f"{name} needs {module}, which is not installed. {known.install(extra)}")
    tasks = {each.lower().replace("_", "-"): each for each in suite.tasks()}
    if not (found := tasks.get(task.replace("_", "-"))):
        hint = suggest(task, list(tasks.values())) or f" It has {', '.join(tasks.values())}."
        raise InputError(f"{extra} has no task called {task!r}.{hint}")
    return f"{extra}:{found}"


def factory(name: str) -> Callable[..., gymnasium.Env[Any, Any]]:
    extra, _, task = locate(name).partition(":")
    return partial(_SUITES[extra][1], task)
