"""What the Python interface returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.agents.load import load_policy
from pbrl_tui.agents.policy import Policy
from pbrl_tui.data.feedback import Label
from pbrl_tui.data.recording import rewards
from pbrl_tui.data.steps import Steps
from pbrl_tui.engine.summary import Summary, summarise
from pbrl_tui.store.export import rules_at
from pbrl_tui.store.run import Run

if TYPE_CHECKING:  # these take a while to import, and a screen is waiting
    from pbrl_tui.explain.raters import Agreement
    from pbrl_tui.reward.validation import Learner


@dataclass(repr=False, eq=False)
class Fitted:
    """Rules that were learnt from `labels` on `steps`."""

    rules: Rules
    fidelity: float | None
    """Where the rules were distilled from a learner's own reward, the share R² of its variance that they explain."""
    run: Run | None
    """If one was kept."""
    steps: Steps
    labels: Sequence[Label]
    _learner: "Learner"

    @cached_property
    def statistics(self) -> "Agreement":
        """Ties, contradictions and each rater's agreement. This takes a further fit for each fold of the labels."""
        from pbrl_tui.explain.raters import describe_labels
        from pbrl_tui.reward.validation import cross_validate

        return describe_labels(self.labels, cross_validate(self.steps, self.labels, self._learner).hits)

    @property
    def agreement(self) -> float | None:
        """The share of held-out labels that the rules predict. None if no label could be tested."""
        return self.statistics.with_rules

    def __repr__(self) -> str:
        return "\n".join([self.rules.text, *quality(self.agreement, self.fidelity)])


@dataclass(repr=False, eq=False)
class Result:
    """A run as it stands. It serves wherever the path of a run does."""

    run: Run

    @property
    def folder(self) -> Path:
        return self.run.folder

    @property
    def rules(self) -> Rules:
        return rules_at(self.folder)

    @cached_property
    def policy(self) -> Policy:
        return load_policy(self.folder)

    @property
    def summary(self) -> Summary:
        """What `--json` prints."""
        return summarise(self.run)

    @cached_property
    def agreement(self) -> float | None:
        """As in `Fitted`, and as slow."""
        from pbrl_tui.explain.study import Study

        return Study(self.run).agreement

    @property
    def step_error(self) -> float | None:
        """1 less the correlation of the rules with the true reward, over the recorded steps. None if there is none."""
        recording = self.run.episodes.recording()
        steps, true = recording.steps(), recording.true_rewards(self.run.truth)
        taken = steps.columns["ended"] == 0
        if true is None or not (taken.any() and np.isfinite(true).all() and np.ptp(true[taken])):
            return None
        learnt = rewards(self.rules, steps)[1][taken]
        return float(1 - np.corrcoef(learnt, true[taken])[0, 1]) if np.ptp(learnt) else 1.0

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"<{self.run.kind} run in {self.folder}, {self.run.status().state}>"


def quality(agreement: float | None, fidelity: float | None) -> list[str]:
    """A sentence for each figure that there is."""
    lines = [] if agreement is None else [f"The rules predict {agreement:.0%} of held-out labels."]
    if fidelity is not None:
        lines.append(f"Fidelity: the rules explain {fidelity:.0%} of the variance of the learner's own reward.")
    return lines
