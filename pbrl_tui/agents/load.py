"""Loads the agent that a run made."""

from os import PathLike
from typing import Any, Protocol

from pbrl_tui.agents.coach.extractor import EXTRACTOR, FeatureExtractor
from pbrl_tui.agents.policy import Policy
from pbrl_tui.errors import InputError
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.run import POLICY, Run


class Predictor(Protocol):
    def predict(self, observation: Any, *, deterministic: bool = True) -> tuple[Any, None]: ...


def load_policy(folder: str | PathLike[str]) -> Policy:
    """The policy of a run. `predict` takes the environment's own observation and gives its own action.

    This unpickles nothing, and imports no module that the run names.
    """
    run = Run(folder)
    if run.kind == "coach":
        if (state := CueLog(run).state()) is None:
            raise InputError(f"{run.folder} has no policy yet. Coach it with `{run.reopen}`.")
        return FeatureExtractor.load(run.folder / EXTRACTOR).policy(state)
    if not (run.folder / POLICY).is_file():
        raise InputError(f"{run.folder} has no agent. Train one with `pbrl train ENV --reward {run.word}`.")
    return Policy.load(run.folder / POLICY)
