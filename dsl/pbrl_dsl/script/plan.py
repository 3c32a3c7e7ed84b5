"""What a script can say, and what a checked script asks for: plain data, with its sweeps spread out."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pbrl_dsl.diagnostics import Diagnostic
from pbrl_dsl.syntax import nodes as s


class Setting(Protocol):
    @property
    def kind(self) -> type: ...

    @property
    def choices(self) -> tuple[str, ...]: ...

    @property
    def source(self) -> str | None:
        """If set, the value may be a `Stored` that holds this: rules, episodes, labels or policy."""

    @property
    def meaning(self) -> str: ...

    def names_code(self, value: object) -> bool:
        """Whether `value` is such as `module:Class`, which is looked for beside the script."""

    def convert(self, value: object) -> Any:
        """Raises `ValueError`, with a message for the user."""


@dataclass(frozen=True)
class Verb:
    """A step that scripts can call."""

    settings: Mapping[str, Setting]
    gives: tuple[str, ...]
    """What later steps can take from it: rules, episodes, labels, policy."""
    results: tuple[str, ...]
    """The numbers that it reports."""
    positional: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    needs_env: bool = True
    offline: str = ""
    """A setting with which the step needs no environment, and makes no policy."""


@dataclass(frozen=True)
class Vocabulary:
    verbs: Mapping[str, Verb]
    environment: Mapping[str, Setting]
    """Those of the environment, such as `horizon` and `names`."""
    features: Callable[[Mapping[str, Any]], Collection[str] | None]
    """An environment's features, if they can be known. Raises `ValueError` for one that is sure to fail."""


@dataclass(frozen=True)
class Stored:
    """A value that steps read. As text, it is the name that the script gave it."""

    name: str
    gives: tuple[str, ...]
    """What it may hold: rules, episodes, labels, policy or results."""

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Outcome(Stored):
    """What the step of this name made."""

    verb: str


@dataclass(frozen=True)
class File(Stored):
    path: Path


@dataclass(frozen=True)
class Inline(Stored):
    """Rules that stand in the script, as the text of a rules file."""

    text: str


@dataclass(frozen=True)
class Results(Stored):
    """The table of the sweeps so far."""


@dataclass(frozen=True)
class Perform:
    name: str
    verb: str
    arguments: dict[str, Any]
    environment: dict[str, Any] | None


@dataclass(frozen=True)
class Export:
    source: Stored
    part: str
    """rules, episodes, labels, minari, results, or report."""
    path: Path
    """For minari, the data set's id."""


@dataclass(frozen=True)
class Measure:
    """An `expect`, or with a name a `let`, whose expression reads what steps reported."""

    name: str | None
    expression: s.Expression
    variables: dict[str, Any]


@dataclass(frozen=True)
class Cell:
    where: dict[str, str]
    actions: list["Action"]


@dataclass(frozen=True)
class Sweep:
    cells: list[Cell]


Action = Perform | Export | Measure | Sweep


@dataclass
class Plan:
    """It may be carried out only if none of `diagnostics` is an error."""

    actions: list[Action] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    rules_files: dict[tuple[Path, tuple[str, ...] | None, bool], None] = field(default_factory=dict)
    """Each existing rules file that a step reads, the features that the step has, and whether it fits the file."""
    shorthand: bool = False
    """Whether the script is one step with no name, and so the same as that step's command."""
