"""Teach a reinforcement-learning agent from your terminal, or from Python.

The public names load on first use, so that the command line starts quickly and `RuleReward` never loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pbrl_dsl import RewardError, Rules, SourceError
    from pbrl_tui.agents.load import load_policy
    from pbrl_tui.api import coach, collect, evaluate, fit, teach, train
    from pbrl_tui.errors import InputError, PbrlError, RunError
    from pbrl_tui.live.callback import relabel_callback
    from pbrl_tui.live.wrapper import LiveReward
    from pbrl_tui.wrapper import RuleReward

_HOMES = {
    "pbrl_dsl": ("RewardError", "Rules", "SourceError"),
    "pbrl_tui.agents.load": ("load_policy",),
    "pbrl_tui.api": ("coach", "collect", "evaluate", "fit", "teach", "train"),
    "pbrl_tui.errors": ("InputError", "PbrlError", "RunError"),
    "pbrl_tui.live.callback": ("relabel_callback",),
    "pbrl_tui.live.wrapper": ("LiveReward",),
    "pbrl_tui.wrapper": ("RuleReward",),
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
