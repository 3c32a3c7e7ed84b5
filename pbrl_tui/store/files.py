"""Files that are replaced whole or not at all."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.errors import InputError, RunError

ARRAYS_FORMAT = 1


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is safely on disk."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    except OSError as error:
        raise RunError(f"{path} could not be written: {error.strerror}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def sync_folder(folder: Path) -> None:
    """Put a rename in `folder` on disk, where the file system allows that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Save arrays, numbers and strings as an .npz file."""
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, format=ARRAYS_FORMAT, **arrays)


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} could not be read: {error}") from error
    if arrays.pop("format", None) != ARRAYS_FORMAT:
        raise InputError(f"{path} is not in a format that this pbrl knows. If a newer pbrl wrote it, upgrade.")
    return arrays
