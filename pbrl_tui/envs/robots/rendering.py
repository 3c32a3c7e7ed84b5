"""The wrapper that gives a MuJoCo environment its pictures."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.envs.frames import NoPicture
from pbrl_tui.envs.known import goals
from pbrl_tui.envs.robots import Simulation, simulation
from pbrl_tui.envs.robots.camera import View
from pbrl_tui.envs.robots.scene import Scene
from pbrl_tui.envs.robots.skeleton import Skeleton

_TRAIL, _ROAMING_TRAIL = 0.5, 2.5
"""Seconds of its path that a robot trails, so that speed shows in a still. One that roams stands over the newest."""


class SceneRendering(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """`render` gives the picture that `scene_view` asks for. Drawing from geometry only reads the simulation.

    `observed` says that the agent sees the environment's own picture, which must then stay as it is.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], *, observed: bool = False) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, observed=observed)
        gymnasium.Wrapper.__init__(self, env)
        self.scene_view = View()
        self._simulation = self._find()
        self._renderer = None if observed else vars(self._simulation.env).get("mujoco_renderer")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._simulation = self._find()  # some environments build a new model for each episode
        self._scenes: dict[View, Scene] = {}
        skeleton, mass = Skeleton(self._simulation.model), self._simulation.model.body_mass
        weights = skeleton.robot * mass if skeleton.mobile else skeleton.tip * (mass + 1e-9)
        self._weights = weights / (weights.sum() or 1)
        seconds = _ROAMING_TRAIL if skeleton.mobile and skeleton.normal != 1 else _TRAIL
        self._trail: deque[Floats] = deque(maxlen=round(seconds * (self.metadata.get("render_fps") or 30)) + 1)
        self._trail.append(self._weights @ self._simulation.data.xipos)
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._trail.append(self._weights @ self._simulation.data.xipos)
        return result

    def render(self) -> Any:
        view = self.scene_view
        if view.own:
            try:
                return self._own_picture(view)
            except Exception as error:
                raise NoPicture("OpenGL failed. This view needs EGL or OSMesa.") from error
        places = np.reshape(goals(self.env), (-1, 3))
        if view not in self._scenes:
            self._scenes[view] = Scene(self._simulation, view, places)
        return self._scenes[view].draw(places, self._trail)

    def close(self) -> None:
        self._close_viewer()
        self.env.close()

    def _find(self) -> Simulation:
        found = simulation(self.env)
        assert found
        return found

    def _own_picture(self, view: View) -> Any:
        """At the size asked for, and without shadows, reflections or smoothing, which a CPU is slow to make."""
        if renderer := self._renderer:
            if (renderer.width, renderer.height) != view[:2]:
                self._close_viewer()
            if renderer.viewer:
                renderer.viewer.make_context_current()  # Gymnasium leaves this to whichever copy drew last
            else:
                model, quality = self._simulation.model, self._simulation.model.vis.quality
                renderer.width, renderer.height = model.vis.global_.offwidth, model.vis.global_.offheight = view[:2]
                model.light_castshadow[:] = model.mat_reflectance[:] = 0
                quality.offsamples, quality.numslices, quality.numstacks = 0, 12, 8
        return self.env.render()

    def _close_viewer(self) -> None:
        """Free it within its own OpenGL context, or it would black out another copy's."""
        if (renderer := self._renderer) and renderer.viewer:
            renderer.viewer.make_context_current()
            renderer.viewer.con.free()
            renderer.close()
            renderer._viewers.clear()
            renderer.viewer = None
