"""How a setting is declared, read from text and checked."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from os import PathLike, fspath
from typing import Any, Literal, TypeVar, get_args, get_origin

from pbrl_tui.errors import InputError, suggest
from pbrl_tui.settings.code import is_code

T = TypeVar("T")
InputKind = Literal["rules", "episodes", "labels", "policy"]
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", tuple: "a list of names"}
_DECLARED: dict[type, dict[str, "Setting"]] = {}


@dataclass(frozen=True)
class Setting:
    """One setting. A default of None means that the program works the value out."""

    attribute: str
    kind: type
    default: Any
    meaning: str
    low: float = -math.inf
    high: float = math.inf
    choices: tuple[str, ...] = ()
    source: InputKind | None = None
    """If set, the value may be a path: to a file of this sort, or to a run folder that holds one."""
    code: bool = False
    """Whether the value may name the user's own code, as any policy may."""

    @property
    def may_be_code(self) -> bool:
        return self.code or self.source == "policy"

    def names_code(self, value: object) -> bool:
        return self.may_be_code and isinstance(value, str) and is_code(value)

    @property
    def name(self) -> str:
        return self.attribute.rstrip("_")

    def convert(self, value: object) -> Any:
        """`value`, typed at a shell or in a script, as this setting's type and within its limits."""
        if value is None and self.default is None:
            return None
        try:
            typed = self._typed(value)
        except (ValueError, TypeError, KeyError, OverflowError):
            raise InputError(f"{self.name} must be {_KINDS[self.kind]}, not {repr(value)[:80]}.") from None
        if self.kind in (int, float) and not (math.isfinite(typed) and self.low <= typed <= self.high):
            raise InputError(f"{self.name} must be {self.limits}, not {value}.")
        if self.choices and not self.source and typed not in self.choices and not self.names_code(typed):
            raise InputError(f"{self.name} must be {self.limits}, not {value!r}.{suggest(typed, self.choices)}")
        return typed

    @property
    def limits(self) -> str:
        """The values allowed, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices) + ", or module:Class" * self.code
        if self.kind not in (int, float):
            return _KINDS[self.kind]
        return f"from {self.low:,.12g} to {self.high:,.12g}" if self.high < math.inf else f"at least {self.low:,.12g}"

    def _typed(self, value: Any) -> Any:
        if self.kind is tuple and self.source:  # a path may hold commas
            return (value,) if isinstance(value, str) else tuple(value)
        if self.kind is tuple:
            return tuple(filter(None, map(str.strip, value.split(",") if isinstance(value, str) else value)))
        if self.kind is bool:
            return {"true": True, "false": False}[str(value).lower()]
        if self.kind is str and isinstance(value, PathLike):
            return fspath(value)
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise TypeError
        if self.kind is int and not float(value).is_integer():
            raise ValueError
        return int(float(value)) if self.kind is int else self.kind(value)


def setting(default: T, meaning: str, **limits: Any) -> T:
    """Declare a field of a `Settings` class; `limits` are the optional fields of `Setting`."""
    return field(default=default, metadata={"meaning": meaning, **limits})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of one step. A field's trailing underscore is not part of its name."""

    def __post_init__(self) -> None:
        """Each value is converted to its setting's type and checked, however the object is made."""
        known = declared(type(self))
        for name, value in values(self).items():
            object.__setattr__(self, known[name].attribute, known[name].convert(value))

    @property
    def needs_person(self) -> bool:
        return values(self).get("teacher") == "human"

    @property
    def offline(self) -> bool:
        """Whether it labels recorded episodes, and so has no agent."""
        return bool(values(self).get("from"))


@dataclass(frozen=True, kw_only=True)
class Seeded(Settings):
    seed: int = setting(0, "Seeds everything random.", low=0, high=2**32 - 1)


S = TypeVar("S", bound=Settings)


def declared(step: type[Settings]) -> dict[str, Setting]:
    """The settings of `step`, by name."""
    if step not in _DECLARED:
        found = [Setting(f.name, _kind(f.type), f.default, **f.metadata) for f in fields(step) if f.metadata]
        _DECLARED[step] = {each.name: each for each in found}
    return _DECLARED[step]


def _kind(annotation: Any) -> type:
    return tuple if get_origin(annotation) is tuple else (get_args(annotation) or (annotation,))[0]


def resolve(step: type[S], given: Mapping[str, Any]) -> S:
    """The settings of `step`, from values that are given by name."""
    known = declared(step)
    for name in given:
        if name not in known:
            hint = suggest(name, known) or f" It has {', '.join(known)}."
            raise InputError(f"{step.__name__.lower()} has no setting {name!r}.{hint}")
    return step(**{known[name].attribute: value for name, value in given.items()})


def values(settings: Settings) -> dict[str, Any]:
    """Every setting's value, by name: the inverse of `resolve`."""
    return {name: getattr(settings, each.attribute) for name, each in declared(type(settings)).items()}


def named_code(settings: Settings) -> dict[str, str]:
    """The user's own learner and policy, by setting."""
    return {name: value for name, value in values(settings).items() if declared(type(settings))[name].names_code(value)}
