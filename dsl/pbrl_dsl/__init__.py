"""The .pbrl language: rules that define a reward, and scripts that run experiments.

The names that need Lark or NumPy load on first use, which saves `pbrl --help` 0.1 s.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pbrl_dsl.diagnostics import Diagnostic, RewardError, SourceError, Span, printable, render
from pbrl_dsl.syntax.colours import coloured
from pbrl_dsl.syntax.tokens import RESERVED, highlight, is_name, quote

if TYPE_CHECKING:
    from pbrl_dsl.rules.ranges import Interval
    from pbrl_dsl.rules.reward import Rules, check
    from pbrl_dsl.rules.rule import Rule
    from pbrl_dsl.rules.terms import Term
    from pbrl_dsl.syntax.formatter import format_source
    from pbrl_dsl.syntax.parser import read_source
    from pbrl_dsl.syntax.versions import with_version

__all__ = ["RESERVED", "Diagnostic", "Interval", "RewardError", "Rule", "Rules", "SourceError", "Span", "Term"]
__all__ += ["check", "format_source", "highlight", "is_name", "printable", "quote", "read_source", "render"]
__all__ += ["coloured", "with_version"]
_MODULES = ("syntax.formatter", "syntax.versions", "syntax.parser", "rules.reward", "rules.ranges", "rules.terms")


def __getattr__(name: str) -> object:
    for module in _MODULES if name in __all__ else ():
        if name in (found := vars(import_module(f"{__name__}.{module}"))):
            return found[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
