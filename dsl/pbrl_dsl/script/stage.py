"""What the lines so far have set for the next step of a script: its environment, and its features."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from pbrl_dsl.diagnostics import Diagnostic, Span
from pbrl_dsl.rules.checker import Checker
from pbrl_dsl.rules.reward import listed
from pbrl_dsl.script.values import Scope
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.formatter import format_source


@dataclass
class Stage:
    environment: dict[str, Any] = field(default_factory=dict)
    definitions: list[s.Statement] = field(default_factory=list)
    """The `feature`, `features` and `ignore` lines, with the script's variables filled in."""
    env_span: Span | None = None

    def copy(self) -> "Stage":
        return Stage(dict(self.environment), list(self.definitions), self.env_span)

    @property
    def derived(self) -> list[str]:
        return [each.name.text for each in self.definitions if isinstance(each, s.Feature)]

    @property
    def guides_learning(self) -> bool:
        return bool(self.derived or listed(self.definitions, "ignore"))

    def check(self, block: s.Reward | None, features: Iterable[str] | None) -> list[Diagnostic]:
        checker = Checker(None if features is None else list(features))
        checker.definitions(self.definitions)
        if block is None:
            return checker.found
        checker.reward(block)
        return checker.found + checker.warnings()

    def rules_text(self, block: s.Reward | None) -> str:
        """A rules file with these definitions and `block`, which must have passed `check`."""
        lines = [
            _noted(f"feature {each.name} = {each.value}", each)
            for each in self.definitions
            if isinstance(each, s.Feature)
        ]
        lines += [f"ignore {name}" for name in listed(self.definitions, "ignore")]
        lines += ["", f"reward {block.name if block else ''} {{"]
        for rule in block.body if block else ():
            assert isinstance(rule, s.When)
            test = f"when {rule.condition}" if rule.condition else "otherwise"
            spread = f" +- {rule.spread}" if rule.spread else ""
            lines.append(_noted(f"{'pin ' * rule.pinned}{test} -> {rule.value}{spread}", rule))
        return format_source("\n".join([*lines, "}" if block else "otherwise -> 0 }"]))


def filled_in(statement: s.Statement, scope: Scope) -> s.Statement:
    """A feature or rule, with the values of the script's variables."""
    if isinstance(statement, s.Feature):
        return replace(statement, value=scope.substitute(statement.value))
    if isinstance(statement, s.When):
        condition = statement.condition and scope.substitute(statement.condition)
        return replace(statement, condition=condition, value=scope.substitute(statement.value))
    return statement


def names_read(statement: s.Statement) -> list[s.Name]:
    if isinstance(statement, s.Feature):
        return list(statement.value.names())
    if isinstance(statement, s.When):
        return [name for node in (statement.condition, statement.value) if node for name in node.names()]
    return []


def _noted(code: str, statement: s.Statement) -> str:
    return f"{code}  # {statement.comment}" if statement.comment else code
