"""Says what went wrong inside a user's environment, and where."""

import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path

from pbrl_tui.errors import InputError, PbrlError, RunError

_OURS = str(Path(__file__).parents[1])
_LIBRARIES = ("<", *(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")))


class Fault(PbrlError):
    """Raised with a cause and a fix, which `pbrl doctor` shows apart."""

    def __str__(self) -> str:
        return " ".join(self.args)


class EnvFailed(Fault, RunError):
    """The environment raised, exited, crashed or hung."""


class EnvUnusable(Fault, InputError):
    """The environment does not keep to Gymnasium's interface, or to its own spaces."""


def described(error: BaseException, when: str = "") -> str:
    """An exception's type, the user's line that raised it, and its message."""
    while isinstance(error, TypeError) and "from the environment creator" in str(error) and error.__context__:
        error = error.__context__  # Gymnasium raises it again, with the arguments appended
    frames = [(frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__)]
    message = f"the program was told to exit, with status {error.code}" if isinstance(error, SystemExit) else str(error)
    return f"{type(error).__name__}{when}{located(frames[::-1])}{': ' * bool(message)}{message.rstrip('.')}"


def located(frames: Sequence[tuple[str, int]]) -> str:
    """Of these files and lines, innermost first, the first in the user's own code, or else in a library."""
    foreign = [frame for frame in frames if not frame[0].startswith((_OURS, "<"))]
    own = [frame for frame in foreign if not frame[0].startswith(_LIBRARIES)]
    return next((f" ({file}, line {line})" for file, line in own or foreign), "")
