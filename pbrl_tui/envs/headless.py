"""Lets environments draw on a machine with no display and no graphics card."""

import os
import sys
from ctypes.util import find_library
from functools import cache
from importlib.util import find_spec
from typing import Any

import gymnasium

# SDL would otherwise look for a display, print a banner, and take over SIGTERM.
_SDL = {
    "SDL_VIDEODRIVER": "dummy",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


@cache
def prepare() -> None:
    """Call before any environment's module is imported. What the user has set stays."""
    wanted = dict(_SDL)
    if sys.platform == "linux" and find_spec("mujoco"):  # its default needs a display
        library = next(filter(find_library, ("EGL", "OSMesa")), None)
        wanted |= {"MUJOCO_GL": library.lower()} if library else {}
    for variable, value in wanted.items():
        os.environ.setdefault(variable, value)


class PlainMujoco(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Draws without shadows, reflections or smoothing, which a terminal cannot show and a CPU is slow to make.

    It also keeps to its own OpenGL context. Gymnasium does not, so closing one copy would black out the others.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self._renderer = env.get_wrapper_attr("mujoco_renderer")
        model = self._renderer.model
        model.light_castshadow[:] = model.mat_reflectance[:] = 0
        model.vis.quality.offsamples, model.vis.quality.numslices, model.vis.quality.numstacks = 0, 12, 8

    def render(self) -> Any:
        if self._renderer.viewer:
            self._renderer.viewer.make_context_current()
        return self.env.render()

    def close(self) -> None:
        if viewer := self._renderer.viewer:
            viewer.make_context_current()
            viewer.con.free()
        self.env.close()
        self._renderer.viewer = None
