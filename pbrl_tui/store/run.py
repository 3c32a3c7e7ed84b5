"""The run folder: the one place where a run's truth is kept. docs/run-format.md describes it."""

import fcntl
import getpass
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import IO, TypeVar

from pbrl_dsl import Rules
from pbrl_tui.data.features import Features
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import STEPS, Environment, Settings, named_code, resolve, values
from pbrl_tui.store.database import FORMAT, Database
from pbrl_tui.store.episodes import EpisodeLog
from pbrl_tui.store.labels import LabelLog
from pbrl_tui.store.ledger import code_at, trust
from pbrl_tui.store.meta import Meta, Status
from pbrl_tui.store.versions import VersionLog

DATABASE = "run.db"
RULES = "reward.pbrl"
POLICY = "policy.npz"
CHECKPOINT = "checkpoint.npz"
EXPERIMENT = "experiment.pbrl"
LOG = "engine.log"
LOCK = "engine.lock"

S = TypeVar("S", bound=Settings)


class Run:
    """An open run folder. Any number of processes may hold one; only the engine that has `claim`ed it trains."""

    def __init__(self, folder: str | PathLike[str], database: Database | None = None) -> None:
        self.folder = Path(folder)
        if not is_run(self.folder):
            raise InputError(f"{self.folder} is not a run folder: it has no {DATABASE}. `pbrl runs` lists the runs.")
        _is_locked(self.folder)  # fails where locks do not work, for which SQLite would wait for ever
        self.database = database or Database(self.folder.resolve() / DATABASE)
        version = self.database.format
        if not 1 <= version <= FORMAT:
            fix = "Upgrade pbrl to open it." if version > FORMAT else "It was never fully created."
            raise InputError(f"{self.folder} has run format {version}, and this pbrl reads format {FORMAT}. {fix}")
        self.meta = Meta(self.database)
        self.kind = self.meta.kind
        """teach, coach, train, fit or collect."""
        if not self.kind:
            raise InputError(f"{self.folder} was never fully created. Delete it, and start the run again.")
        observed, acted = self.meta.features
        self.features = Features(tuple(observed), tuple(acted))
        self.episodes = EpisodeLog(self.database, self.features, lambda: self.horizon)
        self.labels = LabelLog(self.database)
        self.versions = VersionLog(self.database)

    @classmethod
    def create(
        cls, folder: Path, settings: Settings, environment: Environment | None, features: Features, horizon: int
    ) -> "Run":
        """Make a run in a new or empty folder."""
        with cls.creating(folder, settings, environment, features, horizon) as run:
            return run

    @classmethod
    @contextmanager
    def creating(
        cls, folder: Path, settings: Settings, environment: Environment | None, features: Features, horizon: int
    ) -> Iterator["Run"]:
        """A new run, to be filled inside the block. It exists only once the block has ended well.

        The user must have named `environment`, and any code in `settings`, since they are trusted from now on.
        """
        existed = folder.exists()
        _reserve(folder)
        try:
            (folder / LOCK).touch()
            _is_locked(folder)
            meta = Meta(database := Database(folder.resolve() / DATABASE))
            with database.transaction():  # so that even a kill leaves nothing that passes for a whole run
                meta.kind, meta.created = type(settings).__name__.lower(), time.time()
                meta.settings, meta.horizon = values(settings), horizon
                meta.features = [list(features.observed), list(features.acted)]
                run = cls(folder, database)
                run.set_environment(environment)
                meta.trust_recorded &= all(trust(code_at(name)) for name in named_code(settings).values())
                yield run
        except BaseException:
            for path in folder.iterdir():
                path.unlink()
            if not existed:
                folder.rmdir()
            raise

    @property
    def horizon(self) -> int:
        """The steps in a full episode. The engine corrects it if the episodes prove longer or shorter."""
        return self.meta.horizon

    @property
    def script(self) -> Path:
        return self.folder / EXPERIMENT

    @property
    def word(self) -> str:
        """The folder as one word of a shell command."""
        return shlex.quote(str(self.folder))

    @property
    def reopen(self) -> str:
        return f"pbrl open {self.word}"

    @property
    def settings(self) -> Settings:
        """The settings of this kind of step, as they stand now. Paths in them are relative to the folder."""
        return resolve(STEPS[self.kind], self.meta.settings)

    def settings_as(self, kind: type[S]) -> S:
        """The settings, for code that only runs of this `kind` reach."""
        settings = self.settings
        assert isinstance(settings, kind)
        return settings

    def set_environment(self, environment: Environment | None) -> None:
        """Store an environment that the user has named or agreed to."""
        environment = environment and replace(environment, folder=str(Path(environment.folder).resolve()))
        with self.database.transaction():
            self.meta.environment = environment
            self.meta.trust_recorded = environment is None or trust(environment)

    @property
    def environment(self) -> Environment | None:
        """As stored, to be shown; None if none was named. Only `trusted_environment` gives one that may be made."""
        return self.meta.environment

    @cached_property
    def rater(self) -> str:
        """The name stored with the labels that are given through this object. Set it to label as someone else."""
        try:
            return str(self.meta.settings.get("rater") or getpass.getuser())
        except (KeyError, OSError):  # a container's user often has no name
            return ""

    @cached_property
    def truth(self) -> Rules | None:
        """The rules that stand for the true reward, if the run has any: for simulated teachers and evaluation alone."""
        name = self.meta.settings.get("truth")
        return Rules.load(self.folder / name) if name else None

    def record(self, name: str, step: int, value: float) -> None:
        self.database.write("REPLACE INTO metrics VALUES (?, ?, ?)", name, int(step), float(value))

    def metric(self, name: str) -> list[tuple[int, float]]:
        """A metric's steps and values, in order."""
        return self.database.query("SELECT step, value FROM metrics WHERE name = ? ORDER BY step", name)

    def status(self) -> Status:
        live = self.live  # first, since an engine stores its last status before it lets go
        stored = self.meta.status
        if live or stored.state not in ("running", "waiting"):
            return stored
        log = self.folder / LOG
        last = log.read_text(errors="replace").rstrip().rpartition("\n")[2] if log.is_file() else ""
        if last.startswith("error: "):  # it failed, and could not store that: the disk is full
            return replace(stored, state="failed", message=last.removeprefix("error: "))
        return replace(stored, state="stopped", message="The engine was interrupted.")

    def set_status(self, status: Status) -> None:
        self.meta.status = status

    def request_stop(self) -> None:
        """Ask the engine, on whichever machine it runs, to save and exit."""
        self.meta.stop = True

    @property
    def live(self) -> bool:
        """Whether an engine holds this run."""
        return _is_locked(self.folder)

    def claim(self) -> IO[bytes]:
        """Become the run's one engine, until every copy of the returned file is closed or its process dies."""
        try:
            lock = (self.folder / LOCK).open("ab")
        except OSError as error:
            raise RunError(
                f"{self.folder} cannot be written: {error.strerror}. To go on with it, copy it to a folder of your own."
            ) from error
        for _ in range(25):  # `live` holds the lock too, for an instant
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.02)
            else:
                return lock
        lock.close()
        raise InputError(f"{self.folder} already has an engine. End it first, with `pbrl stop {self.word}`.")


def _reserve(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError
        (folder / DATABASE).touch(exist_ok=False)  # of two that race for the folder, one fails here
    except FileExistsError:
        fix = f"Go on with `pbrl open {shlex.quote(str(folder))}`, or choose" if is_run(folder) else "Choose"
        raise InputError(f"{folder} already exists and is not empty. {fix} another --out.") from None
    except OSError as error:
        raise InputError(f"{folder} could not be made: {error.strerror}. Choose another --out.") from error


def _is_locked(folder: Path) -> bool:
    try:
        with (folder / LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    except OSError as error:
        raise RunError(
            f"{folder / LOCK} could not be locked: {error.strerror}. Keep runs on a file system that has locks."
        ) from error
    return False


def is_run(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


def find_runs(root: Path = Path("runs")) -> list[Path]:
    """The run folders in or under `root`, the most recently changed first."""
    found = sorted(root.rglob(DATABASE), key=lambda database: -database.stat().st_mtime)
    return [database.parent for database in found]
