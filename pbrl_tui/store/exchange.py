"""Replaces a file that another program may be saving at the same moment."""

import ctypes
from pathlib import Path

from pbrl_tui.errors import RunError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def exchange(new: Path, path: Path) -> None:
    """Trade two files' places atomically, so that the caller can check what it has replaced.

    Only Linux can, on a local disk. Elsewhere `new` replaces `path`.
    """
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    if not rename or rename(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(path), _RENAME_EXCHANGE):
        try:
            new.replace(path)
        except OSError as error:
            raise RunError(f"{path} could not be written: {error.strerror}.") from error
