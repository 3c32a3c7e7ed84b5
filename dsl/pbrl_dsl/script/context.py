"""What the lines so far have set for the next step of a script: its environment, and its features."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pbrl_dsl.diagnostics import Diagnostic, Span
from pbrl_dsl.rules.checker import Checker
from pbrl_dsl.rules.reward import listed
from pbrl_dsl.script.plan import Inline
from pbrl_dsl.syntax import nodes as s
from pbrl_dsl.syntax.formatter import format_source


@dataclass
class Context:
    environment: dict[str, Any] = field(default_factory=dict)
    definitions: list[s.Statement] = field(default_factory=list)
    """The `feature`, `features` and `ignore` lines, with the script's variables filled in."""
    env_span: Span | None = None

    def copy(self) -> "Context":
        return Context(dict(self.environment), list(self.definitions), self.env_span)

    @property
    def derived(self) -> dict[str, s.Feature]:
        return {each.name.text: each for each in self.definitions if isinstance(each, s.Feature)}

    @property
    def guides_learning(self) -> bool:
        return bool(self.derived or listed(self.definitions, "ignore"))

    def check(self, block: s.Reward | None, features: Collection[str] | None) -> list[Diagnostic]:
        checker = Checker(features)
        checker.definitions(self.definitions)
        if block is None:
            return checker.found
        checker.reward(block)
        return checker.found + checker.warnings()

    def inline(self, block: s.Reward | None) -> Inline:
        """A rules file with these definitions and `block`, which must have passed `check`."""
        lines = [_commented(f"feature {name} = {each.value}", each) for name, each in self.derived.items()]
        lines += [f"ignore {name}" for name in listed(self.definitions, "ignore")]
        lines += ["", f"reward {block.name if block else ''} {{"]
        for rule in block.body if block else ():
            assert isinstance(rule, s.When)
            lines.append(rule.text(term_to_a_line=True) if rule.continued else _commented(rule.text(False), rule))
        text = format_source("\n".join([*lines, "}" if block else "otherwise -> 0 }"]))
        return Inline(str(block.name) if block else "features", ("rules",), text)


def _commented(code: str, statement: s.Statement) -> str:
    return f"{code}  # {statement.comment}" if statement.comment else code
