"""The one-step script that a run keeps, with every setting resolved."""

from collections.abc import Mapping

from pbrl_dsl import is_name, quote
from pbrl_tui.envs.known import suite
from pbrl_tui.settings import Environment, Settings, declared, source_of, values


def experiment_text(settings: Settings, environment: Environment | None) -> str:
    """A script that repeats a run. A relative path in `settings` must be relative to where the script is kept."""
    lines = ["pbrl 1"]
    if environment:
        arguments = f"({_keywords(environment.args)})" if environment.args else ""
        source = source_of(environment.id)
        folder = (
            f" in {quote(environment.folder)}"
            if source and not (source.endswith(".py") or suite(environment.id))
            else ""
        )
        lines.append(f"env {quote(environment.id)}{arguments}{folder}")
        for name, value in values(environment).items():
            if value != declared(Environment)[name].default:
                lines.append(f"{name} {', '.join(map(_word, value)) if isinstance(value, tuple) else value}")
    lines += ["", f"{type(settings).__name__.lower()}("]
    for name, value in values(settings).items():
        lines.append(f"  {name} = {value if value in declared(type(settings))[name].choices else _literal(value)},")
    return "\n".join([*lines, ")", ""])


def _literal(value: object) -> str:
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, Mapping):
        return f"{{{_keywords(value)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return str(value).lower()


def _keywords(table: Mapping[str, object]) -> str:
    return ", ".join(f"{_word(str(name))} = {_literal(value)}" for name, value in table.items())


def _word(text: str) -> str:
    return text if is_name(text) else quote(text)
