"""A coached policy, ready to act."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pbrl_tui.agents.coach.extractor import EXTRACTOR, FeatureExtractor
from pbrl_tui.agents.coach.network import forward
from pbrl_tui.errors import InputError
from pbrl_tui.store.cues import CueLog, State
from pbrl_tui.store.run import Run


@dataclass(frozen=True)
class CoachedPolicy:
    extractor: FeatureExtractor
    state: State
    rng: np.random.Generator = field(default_factory=np.random.default_rng, compare=False)

    def predict(
        self,
        observation: Any,
        state: None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, None]:
        """The action for an observation, or actions for a batch of them, with Stable-Baselines3's signature."""
        part = self.extractor.observations.parts[0]
        if np.ndim(values := part.pick(observation)) > len(part.shape):
            rows = (_row(observation, index) for index in range(len(values)))
            masks = zip(rows, [None] * len(values) if action_masks is None else action_masks, strict=True)
            return np.array([self.predict(row, None, None, deterministic, mask)[0] for row, mask in masks]), None
        scores = forward(self.state, self.extractor.read(observation))[-1]
        if not deterministic:
            scores = scores + self.rng.gumbel(size=len(scores))  # a draw from their softmax
        action = self.extractor.action(int(scores.argmax()))
        return (action if action_masks is None else self.extractor.actions.nearest_allowed(action, action_masks)), None


def load(folder: Path, cues: int | None = None) -> CoachedPolicy:
    """The policy of a coaching run: its latest, or the last that it had with only its first `cues` cues."""
    run = Run(folder)
    state = CueLog(run).state(cues)
    if state is None:
        raise InputError(f"{folder} has no policy yet. Coach it with `{run.reopen}`.")
    return CoachedPolicy(FeatureExtractor.load(folder / EXTRACTOR), state)


def _row(batch: Any, index: int) -> Any:
    if isinstance(batch, dict):
        return {key: _row(values, index) for key, values in batch.items()}
    return tuple(_row(values, index) for values in batch) if isinstance(batch, tuple) else batch[index]
