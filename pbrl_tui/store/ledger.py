"""This user's record of the code that they have named or agreed to: a file for each, named by a SHA-256 digest.

Anyone can write a run folder, so nothing in one can grant trust. The record is in the user's own state folder.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pbrl_tui.settings import Environment, in_program, located, source_of

MAX_PROJECT_FILES = 5000


def code_at(name: str) -> Environment:
    """A learner or a policy, in the form of an environment's factory, so that it is found and trusted as one is."""
    if in_program(name):
        return Environment(id=name)
    path = Path(located(name))
    return Environment(id=str(path) if source_of(name).endswith(".py") else path.name, folder=str(path.parent))


def trust(code: Environment) -> bool:
    """Record that the user has named this code, or agreed to it. False if that could not be written."""
    if in_program(code.id) or not source_of(code.id):
        return True
    try:
        for path in filter(None, [by_name(code), by_contents(code)]):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch()
    except OSError:
        return False
    return True


def entry(described: object) -> Path:
    return _folder() / hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


def by_name(code: Environment) -> Path:
    """Arguments count too, since `os:system` is a factory like any other."""
    return entry([code.id, code.args, str(Path(code.folder).absolute())])


def by_contents(code: Environment) -> Path | None:
    """Stands for all that can be imported from the code's folder, wherever that is. None if that is too much."""
    source, folder = source_of(code.id), Path(code.folder)
    root = (folder / source).parent if source.endswith(".py") else folder
    paths = list(islice(_walk(root), MAX_PROJECT_FILES)) if file_of(code) else []
    if not 0 < len(paths) < MAX_PROJECT_FILES:
        return None
    digest = hashlib.sha256(Path(code.id).name.encode())
    try:
        for path in sorted(path for path in paths if path.suffix in (".py", ".pyc", ".so") and path.is_file()):
            digest.update(bytes(path.relative_to(root)) + hashlib.sha256(path.read_bytes()).digest())
    except OSError:
        return None
    return _folder() / digest.hexdigest()


def file_of(code: Environment) -> Path | None:
    """Its file, if that is in its folder."""
    source = source_of(code.id)
    module = source.replace(".", "/")
    names = [source] if source.endswith(".py") else [f"{module}.py", f"{module}/__init__.py"]
    return next((path for name in names if os.access(path := Path(code.folder, name), os.R_OK)), None)


def _folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "pbrl", "trusted")


def _walk(root: Path) -> Iterator[Path]:
    """Everything in `root`, and in the folders under it whose names an import could spell."""
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = filter(str.isidentifier, folders)
        yield from (Path(folder, name) for name in (*folders, *names))
