"""Decides whether the code that a run names may be imported, and finds that code after its project has moved.

Anyone can write a run folder, so nothing in one can grant trust. The environments that this user has named or agreed to
are recorded in their own state folder, each as a file whose name is a SHA-256 digest.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pbrl_dsl import quote
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import Environment
from pbrl_tui.store.files import write_text

if TYPE_CHECKING:
    from pbrl_tui.store.run import Run

MAX_PROJECT_FILES = 5000


class Unavailable(InputError):
    """A run's environment cannot be used here for now. The run itself is sound."""


class Untrusted(Unavailable):
    """A run names code that this user has neither named nor agreed to."""

    def __init__(self, run: "Run", environment: Environment) -> None:
        super().__init__(
            f"You have not agreed to run this run's code, {environment.id}. "
            f"If you trust it, use `{run.reopen} --env ENV` with that name, or answer the question in a terminal."
        )
        self.environment = environment


def trusted_environment(run: "Run") -> Environment:
    """The run's environment, located for where the run now is. This imports nothing, and never changes the run."""
    stored = _agreed(run) or run.environment
    if stored is None:
        raise InputError(f"{run.folder} has no environment.")
    if not _source(stored):
        return stored
    found = _relocated(stored, run.folder)
    mine = _entry(stored).exists() or (not run.meta.trust_recorded and run.is_original and _scripted(run, stored))
    # A copy may have been through other hands, so its code must be just what the user ran before.
    if not (_entry(found).exists() or (mine and (found == stored or run.is_original or _known_code(found)))):
        raise Untrusted(run, found)
    if not (_is_there(found) or _is_installed(found)):
        raise Unavailable(f"{_source(found)} was not found. Say where it is now, with `{run.reopen} --env ENV`.")
    trust(found)
    return found


def agree(run: "Run", environment: Environment) -> None:
    """From now on, give this user `environment` for this run. The run itself is not changed, and may be read-only."""
    trust(environment)
    try:
        _ledger().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_text(_agreement(run), json.dumps(asdict(environment)))
    except OSError as error:
        raise RunError(f"{_ledger()} could not be made: {error.strerror}. Set XDG_STATE_HOME to a folder.") from error


def trust(environment: Environment) -> bool:
    """Record that the user has named this environment, or agreed to it. False if that could not be written."""
    if not _source(environment):
        return True
    try:
        _ledger().mkdir(mode=0o700, parents=True, exist_ok=True)
        _entry(environment).touch()
        if code := _code_entry(environment):
            code.touch()
    except OSError:
        return False
    return True


def environment_from(stored: dict[str, Any]) -> Environment:
    """The environment that was stored as this JSON object."""
    tuples: dict[str, Any] = {name: tuple(stored[name]) for name in ("names", "info")}
    return Environment(**stored | tuples)


def _ledger() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "pbrl", "trusted")


def _entry(environment: Environment) -> Path:
    """Arguments count too, since `os:system` is a factory like any other."""
    return _digest([environment.id, environment.args, str(Path(environment.folder).absolute())])


def _agreement(run: "Run") -> Path:
    return _digest([run.meta.created, run.meta.environment])


def _agreed(run: "Run") -> Environment | None:
    with suppress(OSError):
        return environment_from(json.loads(_agreement(run).read_text()))
    return None


def _digest(described: object) -> Path:
    return _ledger() / hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


def _source(environment: Environment) -> str:
    """The file or module that making the environment imports. A registered id has none."""
    return environment.id if environment.id.endswith(".py") else environment.id.rpartition(":")[0]


def _is_there(environment: Environment) -> bool:
    source, folder = _source(environment), Path(environment.folder)
    module = source.replace(".", "/")
    names = [source] if source.endswith(".py") else [f"{module}.py", f"{module}/__init__.py"]
    return any(os.access(folder / name, os.R_OK) for name in names)


def _is_installed(environment: Environment) -> bool:
    source = _source(environment)
    top = source.partition(".")[0]
    return not source.endswith(".py") and bool(PathFinder.find_spec(top, [environment.folder]) or find_spec(top))


def _relocated(environment: Environment, run_folder: Path) -> Environment:
    """The code where it was, or else in the nearest folder above the run that has it, or else in the current one."""
    source, candidates = _source(environment), [environment]
    for folder in (*run_folder.resolve().parents, Path.cwd()):
        moved = source
        if source.endswith(".py"):
            within = os.path.relpath(Path(environment.folder, source), environment.folder)
            moved = os.path.normpath(folder / within)
        candidates.append(replace(environment, id=moved + environment.id.removeprefix(source), folder=str(folder)))
    return next(filter(_is_there, candidates), environment)


def _scripted(run: "Run", environment: Environment) -> bool:
    """Whether the script that was written with the run still names the same code as its database."""
    with suppress(OSError):
        return f"\nenv {quote(environment.id)}" in run.script.read_text("utf-8", "replace")
    return False


def _known_code(environment: Environment) -> bool:
    return bool((code := _code_entry(environment)) and code.exists())


def _code_entry(environment: Environment) -> Path | None:
    """Stands for all that can be imported from the environment's folder, wherever that is. None if that is too much."""
    source, folder = _source(environment), Path(environment.folder)
    root = (folder / source).parent if source.endswith(".py") else folder
    paths = list(islice(_walk(root), MAX_PROJECT_FILES)) if _is_there(environment) else []
    if not 0 < len(paths) < MAX_PROJECT_FILES:
        return None
    digest = hashlib.sha256(Path(environment.id).name.encode())
    try:
        for path in sorted(path for path in paths if path.suffix in (".py", ".pyc", ".so") and path.is_file()):
            digest.update(bytes(path.relative_to(root)) + hashlib.sha256(path.read_bytes()).digest())
    except OSError:
        return None
    return _ledger() / digest.hexdigest()


def _walk(root: Path) -> Iterator[Path]:
    """Everything in `root`, and in the folders under it whose names an import could spell."""
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = filter(str.isidentifier, folders)
        yield from (Path(folder, name) for name in (*folders, *names))
