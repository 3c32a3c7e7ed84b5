"""The .pbrl language: rules that define a reward, and scripts that run experiments.

The names that need Lark or NumPy load on first use, which saves `pbrl --help` 0.1 s.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pbrl_dsl.diagnostics import Diagnostic, RewardError, SourceError, Span, printable, render
from pbrl_dsl.syntax.tokens import RESERVED, highlight, is_name, quote

if TYPE_CHECKING:
    from pbrl_dsl.rules.ranges import Interval
    from pbrl_dsl.rules.reward import Rule, Rules, check
    from pbrl_dsl.syntax.formatter import format_source
    from pbrl_dsl.syntax.parser import read_source

__all__ = ["RESERVED", "Diagnostic", "Interval", "RewardError", "Rule", "Rules", "SourceError", "Span"]
__all__ += ["check", "format_source", "highlight", "is_name", "printable", "quote", "read_source", "render"]
_MODULES = {"Interval": "rules.ranges", "format_source": "syntax.formatter", "read_source": "syntax.parser"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'rules.reward')}"), name)
