"""A step's arguments, checked against its settings."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pbrl_dsl.diagnostics import Diagnostic, did_you_mean
from pbrl_dsl.script.plan import File, Setting, Stored, Vocabulary
from pbrl_dsl.script.values import Mistake, Scope, Word, mistake
from pbrl_dsl.syntax import nodes as s


@dataclass
class ScriptScope(Scope):
    """A scope that also knows steps and files. Paths are relative to `folder`."""

    vocabulary: Vocabulary
    folder: Path
    written: set[Path] = field(default_factory=set)
    """The files that earlier lines will have exported."""

    def call(self, node: s.Call) -> Any:
        name = node.function.text
        if name in self.vocabulary.verbs:
            hint = f"Give it a line of its own, NAME = {name}(...), and use that name here."
            raise mistake("misplaced", node.function, "a step cannot be part of another line", hint)
        if name != "load":
            return super().call(node)
        if len(node.operands) != 1:
            raise mistake("arguments", node, "load takes one path", 'Write load("runs/first") or load("rules.pbrl").')
        return self.file(node.operands[0], self.text(node.operands[0]))

    def path(self, text: str) -> Path:
        return (self.folder / (Path.home() / text[2:] if text.startswith("~/") else text)).resolve()

    def file(self, node: s.Expression, text: str) -> File:
        if not text.isprintable() or len(text) > 4096 or any(len(part.encode()) > 255 for part in text.split("/")):
            raise mistake("no-file", node, "this cannot be a path")
        path = self.path(text)
        if path not in self.written and not path.exists():
            nearby = [each.name for each in path.parent.glob("*")]
            hint = did_you_mean(path.name, nearby) or "Paths are relative to the script."
            raise mistake("no-file", node, f"there is no file or run {path}", hint)
        return File(text, ("rules",) if path.suffix == ".pbrl" else ("rules", "episodes", "labels", "policy"), path)

    def argument(self, node: s.Expression, setting: Setting) -> Any:
        """The value of `node` as the setting's type, as a `Stored`, or as a list of those."""
        value = self.value(node)
        if setting.source and setting.kind is tuple and isinstance(value, list):
            return [self._fitted(node, each, setting) for each in value]
        return self._fitted(node, value, setting)

    def _fitted(self, node: s.Expression, value: Any, setting: Setting) -> Any:
        if setting.source and isinstance(value, Stored):
            if setting.source not in value.gives:
                hint = f"It holds {', '.join(value.gives) or 'only its scores'}."
                raise mistake("type", node, f"{value} holds no {setting.source}", hint)
            return value
        if isinstance(value, Word) and value not in setting.choices:
            if setting.choices:
                choices = f"Choose from {', '.join(setting.choices)}."
                hint = did_you_mean(value, [*setting.choices, *self.variables]) or choices
                raise Mistake(Diagnostic("unknown-name", value.span, f"{value} is not a choice here", hint))
            if setting.kind is not tuple or setting.source:
                self.definite(value)
        if setting.names_code(value):
            return str(self.path(value))
        if setting.source and isinstance(value, str) and value not in setting.choices:
            return self.file(node, value)
        if isinstance(value, Stored | dict) or (setting.source and not isinstance(value, str | None)):
            raise mistake("type", node, f"{value} does not fit here", setting.meaning)
        try:
            return setting.convert(str(value) if isinstance(value, str) else value)
        except ValueError as error:
            raise mistake("setting", node, str(error).removesuffix("."), setting.meaning) from None
