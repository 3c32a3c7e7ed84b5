"""The facts that a run keeps about itself, each as JSON under its name in the `meta` table."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Generic, Literal, TypeVar

from pbrl_tui.envs.profile import Profile
from pbrl_tui.envs.spaces import Actions
from pbrl_tui.settings import Environment
from pbrl_tui.store.database import Database

T = TypeVar("T")
State = Literal["running", "waiting", "stopped", "finished", "failed"]


@dataclass(frozen=True)
class Status:
    state: State = "stopped"
    """`waiting` is for the person. A run that is `running` or `waiting` has a live engine."""
    message: str = ""
    """What the engine is doing, or why it failed."""
    step: int = 0
    steps: int = 0
    """The step that the run expects to end at; 0 if unknown."""


@dataclass(frozen=True)
class Extension:
    """Where a finished run stood when it was given more labels or steps."""

    step: int = 0
    labels: int = 0


class Fact(Generic[T]):
    """An attribute of `Meta`. Each access reads or writes the database, since other processes share it."""

    def __init__(self, default: T, kind: Callable[..., T] | None = None) -> None:
        self._default, self._kind = default, kind

    def __set_name__(self, owner: type, name: str) -> None:
        self._key = name

    def __get__(self, meta: "Meta", owner: type) -> T:
        value = json.loads(meta.database.value("SELECT value FROM meta WHERE key = ?", self._key) or "null")
        return self._default if value is None else self._kind(**value) if self._kind else value

    def __set__(self, meta: "Meta", value: T) -> None:
        meta.database.write("REPLACE INTO meta VALUES (?, ?)", self._key, json.dumps(value, default=asdict))


@dataclass
class Meta:
    database: Database

    kind = Fact("")
    created = Fact(0.0)
    settings = Fact[dict[str, Any]]({})
    environment = Fact[Environment | None](None, Environment)
    trust_recorded = Fact(False)
    features = Fact[list[list[str]]]([])
    horizon = Fact(0)
    actions = Fact[Actions | None](None, Actions)
    fps = Fact(30.0)
    profile = Fact[Profile | None](None, Profile)
    lengths = Fact[tuple[int, int, bool] | None](None)
    """From the trial: the task's `limit`, `longest` and `cut_early`."""

    status = Fact(Status(), Status)
    stop = Fact(False)
    host = Fact("")
    """The machine on which a coaching engine listens."""
    extended = Fact(Extension(), Extension)
    trained = Fact(False)
    """Whether the run has finished and not been extended, so that an engine only refits."""
    best_step = Fact[int | None](None)
    summary = Fact[dict[str, Any]]({})

    settled = Fact[str | None](None)
    """The last text of reward.pbrl that was stored as a version."""
    draft = Fact[str | None](None)
    """The editor's unsaved text."""
