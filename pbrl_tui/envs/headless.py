"""Lets environments draw on a machine with no display and no graphics card."""

import ctypes
import os
import sys
from ctypes.util import find_library
from functools import cache
from importlib.util import find_spec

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
        if egl and _has_device(egl):
            os.environ["MUJOCO_GL"] = "egl"
        elif osmesa or "DISPLAY" not in os.environ:
            os.environ["MUJOCO_GL"] = "osmesa" if osmesa else "off"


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
