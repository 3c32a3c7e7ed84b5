"""Decides whether the code that a run names may be imported, and finds that code after its project has moved."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pbrl_dsl import quote
from pbrl_tui.envs.code import load_object
from pbrl_tui.envs.known import suite
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import Environment, declared
from pbrl_tui.settings.code import PROGRAM, in_program, is_code, source_of
from pbrl_tui.store.files import write_text
from pbrl_tui.store.ledger import by_contents, by_name, code_at, entry, file_of, trust
from pbrl_tui.store.run import LOCK, Run

if TYPE_CHECKING:
    from pbrl_tui.reward.protocol import Learner

_CREATION_SECONDS = 3.0


class Unavailable(InputError):
    """A run's environment, learner or starting policy cannot be used here for now. The run itself is sound."""


class Untrusted(Unavailable):
    """A run names code that this user has neither named nor agreed to."""

    def __init__(self, code: Environment, remedy: str) -> None:
        super().__init__(
            f"You have not agreed to run this run's code, {code.id}. "
            f"If you trust it, use {remedy} with that name, or answer the question in a terminal."
        )
        self.code = code


def trusted_environment(run: Run) -> Environment:
    """The run's environment, located for where the run now is. This imports nothing, and never changes the run."""
    stored = run.environment
    with suppress(OSError):
        stored = Environment(**json.loads(_agreement(run).read_text()))
    if stored is None:
        raise InputError(f"{run.folder} has no environment.")
    if not source_of(stored.id) or suite(stored.id):
        return stored
    return _trusted(run, stored, f"`{run.reopen} --env ENV`", f"\nenv {quote(stored.id)}")


def trusted_code(run: Run, setting: str) -> str:
    """A setting that may name code, as `load_object` may be given it. A built-in choice or a run passes unchanged."""
    name = str(run.meta.settings[setting])
    if name in declared(type(run.settings))[setting].choices:
        return name
    if not is_code(name):
        return str(Run(name).folder)
    code = _trusted(run, code_at(name), f"`{run.reopen} --{setting} NAME`", f"{setting} = {quote(name)}")
    return code.id if in_program(code.id) else str(Path(code.folder, code.id))


def trusted_learner(run: Run) -> "Learner | None":
    return load_learner(trusted_code(run, "learner"))


def load_learner(name: str) -> "Learner | None":
    """The learner that the user has named, if it is their own."""
    if not is_code(name):
        return None
    from pbrl_tui.reward.custom import Custom

    given = load_object(name)
    if not callable(getattr(given, "learn", None)):
        raise InputError(f"{name} is not a learner: it has no method learn(dataset, settings, previous).")
    return Custom(name, given)


def agree(run: Run, environment: Environment) -> Environment:
    """From now on, give this user `environment` for this run. The run itself is not changed, and may be read-only."""
    trust(environment)
    path = _agreement(run)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise RunError(f"{path.parent} could not be made: {error.strerror}. Set XDG_STATE_HOME to a folder.") from error
    write_text(path, json.dumps(asdict(environment)))
    return environment


def _trusted(run: Run, stored: Environment, remedy: str, script_line: str) -> Environment:
    if in_program(stored.id):
        if PROGRAM not in sys.modules:
            raise Unavailable(
                f"{stored.id} was defined inside the Python program that made this run, so only that program can use "
                f"it. To use it here, put it in a file and name it with {remedy}."
            )
        return stored
    found, source = _relocated(stored, run.folder), source_of(stored.id)
    if not (by_name(found).exists() or _is_own(run, stored, found, script_line)):
        raise Untrusted(found, remedy)
    top = source.partition(".")[0]
    installed = not source.endswith(".py") and (PathFinder.find_spec(top, [found.folder]) or find_spec(top))
    if not (file_of(found) or installed):
        raise Unavailable(f"{source} was not found. Say where it is now, with {remedy}.")
    trust(found)
    return found


def _agreement(run: Run) -> Path:
    return entry([run.meta.created, run.environment and by_name(run.environment).name])


def _relocated(code: Environment, run_folder: Path) -> Environment:
    """The code where it was, or else in the nearest folder above the run that has it, or else in the current one."""
    source, candidates = source_of(code.id), [code]
    within = os.path.relpath(Path(code.folder, source), code.folder)
    for folder in (*run_folder.resolve().parents, Path.cwd()):
        moved = os.path.normpath(folder / within) if source.endswith(".py") else source
        candidates.append(replace(code, id=moved + code.id.removeprefix(source), folder=str(folder)))
    return next(filter(file_of, candidates), code)


def _is_own(run: Run, stored: Environment, found: Environment, script_line: str) -> bool:
    """Whether this user named `stored`, and `found` is that code after a move."""
    if not _is_original(run):  # a copy may have been through other hands, so its code must be just what they ran before
        return by_name(stored).exists() and bool((contents := by_contents(found)) and contents.exists())
    with suppress(OSError):  # with no record, the script that was written with the run must still name the same code
        if not run.meta.trust_recorded and script_line in run.script.read_text("utf-8", "replace"):
            return True
    return by_name(stored).exists()


def _is_original(run: Run) -> bool:
    """Whether these are the very files that this user made, perhaps moved since, and not a copy.

    The lock file is made with the run and never written. No archive or copy can set the time of a file's last
    status change, and moving a folder leaves that of its files alone.
    """
    try:
        lock = (run.folder / LOCK).stat()
    except OSError:
        return False
    untouched = lock.st_uid == os.getuid() and lock.st_ctime_ns == lock.st_mtime_ns
    return untouched and abs(lock.st_ctime - run.meta.created) < _CREATION_SECONDS
