"""The .pbrl language: rules that define a reward, and scripts that run experiments.

Names load on first use, so that importing this package loads neither Lark nor NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pbrl_dsl.diagnostics import Diagnostic as Diagnostic
    from pbrl_dsl.diagnostics import RewardError as RewardError
    from pbrl_dsl.diagnostics import SourceError as SourceError
    from pbrl_dsl.diagnostics import Span as Span
    from pbrl_dsl.diagnostics import printable as printable
    from pbrl_dsl.diagnostics import render as render
    from pbrl_dsl.rules.ranges import Interval as Interval
    from pbrl_dsl.rules.reward import Rule as Rule
    from pbrl_dsl.rules.reward import Rules as Rules
    from pbrl_dsl.rules.reward import check as check
    from pbrl_dsl.syntax.formatter import format_source as format_source
    from pbrl_dsl.syntax.parser import read_source as read_source
    from pbrl_dsl.syntax.tokens import RESERVED as RESERVED
    from pbrl_dsl.syntax.tokens import highlight as highlight
    from pbrl_dsl.syntax.tokens import is_name as is_name
    from pbrl_dsl.syntax.tokens import quote as quote

_EXPORTS = {
    "diagnostics": ("Diagnostic", "RewardError", "SourceError", "Span", "printable", "render"),
    "syntax.formatter": ("format_source",),
    "syntax.parser": ("read_source",),
    "rules.ranges": ("Interval",),
    "rules.reward": ("Rule", "Rules", "check"),
    "syntax.tokens": ("RESERVED", "highlight", "is_name", "quote"),
}


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
