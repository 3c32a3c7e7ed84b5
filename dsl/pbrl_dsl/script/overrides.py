"""Values given with `--set`, which take the place of a script's own."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pbrl_dsl.diagnostics import Span, did_you_mean
from pbrl_dsl.script.arguments import ScriptScope
from pbrl_dsl.script.plan import Verb
from pbrl_dsl.script.values import Mistake, Word
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.parser import parse


class OverrideError(ValueError):
    pass


class Overrides:
    """A name is that of a `let` or a sweep's variable, or `STEP.SETTING`, or `seed`."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._variables: set[str] = set()
        self._offered: set[str] = set()

    def apply(self, name: str, default: Any, scope: ScriptScope) -> Any:
        """The value of the variable `name`, which the script sets to `default`."""
        self._variables.add(name)
        if name not in self._texts:
            return default
        text = self._texts[name]
        if isinstance(default, list) and ".." not in text and not text.startswith("["):
            return [_read(each.strip(), scope) for each in text.split(",")]
        return text if type(default) is str else _read(text, scope)

    def settings(self, step: str, verb: Verb, scope: ScriptScope, bare: bool) -> dict[str, Any]:
        """The settings given for a step. If `bare`, they need not start with its name."""
        found = {}
        for name, setting in verb.settings.items():
            alone = (bare or name == "seed") and name not in self._variables
            for key in (name, f"{step}.{name}")[not alone :]:
                self._offered.add(key)
                if key in self._texts:
                    holder = replace(scope, variables={key: _read(self._texts[key], scope)})
                    try:
                        found[name] = holder.argument(s.Name(Span(1, 1, 1), key), setting)
                    except Mistake as error:
                        raise OverrideError(f"--set {key}: {error.diagnostics[0].message}.") from None
        return found

    def finish(self) -> None:
        for name in self._texts.keys() - self._variables - self._offered:
            variables = f"Its variables are {', '.join(sorted(self._variables))}. " if self._variables else ""
            near = did_you_mean(name, self._variables | self._offered)
            hint = near or f"{variables}For a setting, write STEP.SETTING."
            raise OverrideError(f"--set {name}: the script has nothing of that name. {hint}")


def _read(text: str, scope: ScriptScope) -> Any:
    """`text` as a script would read it, or else as it stands: a shell user should not need to quote a path."""
    match parse(f"let value = {text}", "--set").statements:
        case [s.Let(value=node)] if "#" not in text:
            with suppress(Mistake):
                return _plain(scope.value(node))
    return text


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return str(value) if isinstance(value, Word) else value
