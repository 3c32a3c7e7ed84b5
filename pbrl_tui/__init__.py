"""Teach a reinforcement-learning agent from your terminal.

The public names load on first use, so that the command line starts quickly and `RuleReward` never loads torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pbrl_tui.agents.load import load_policy
    from pbrl_tui.live.callback import relabel_callback
    from pbrl_tui.live.wrapper import LiveReward
    from pbrl_tui.wrapper import RuleReward

__all__ = ["LiveReward", "RuleReward", "load_policy", "relabel_callback"]
_HOMES = {"RuleReward": "wrapper", "load_policy": "agents.load"}
_HOMES |= {"LiveReward": "live.wrapper", "relabel_callback": "live.callback"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
