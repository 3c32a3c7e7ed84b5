"""Lets environments draw on a machine with no display and no graphics card."""

import ctypes
import os
import sys
from ctypes.util import find_library
from functools import cache
from importlib.util import find_spec
from typing import Any

import gymnasium

# SDL would otherwise look for a display, print a banner, and take over SIGTERM.
_SDL = {
    "SDL_VIDEODRIVER": "offscreen",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_NO_SIGNAL_HANDLERS": "1",
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
}


@cache
def prepare() -> None:
    """Call before any environment's module is imported. What the user has set stays."""
    for variable, value in _SDL.items():
        os.environ.setdefault(variable, value)
    if sys.platform == "linux" and "MUJOCO_GL" not in os.environ and find_spec("mujoco"):  # its default needs a display
        egl, osmesa = find_library("EGL"), find_library("OSMesa")
        if egl or osmesa:
            os.environ["MUJOCO_GL"] = "egl" if egl and (not osmesa or _has_device(egl)) else "osmesa"


def _has_device(library: str) -> bool:
    """Whether EGL finds anything to draw with. Its loader is often installed with no driver behind it."""
    address_of = ctypes.CDLL(library).eglGetProcAddress
    address_of.restype = ctypes.c_void_p
    found = ctypes.c_int()
    if address := address_of(b"eglQueryDevicesEXT"):
        ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(address)(
            0, None, ctypes.byref(found)
        )
    return found.value > 0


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
