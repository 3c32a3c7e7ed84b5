"""What a reward learner is. `learners.fit` does the rest: features, pins, the scale and the rules file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.rule_list import RuleList
from pbrl_tui.settings import Learning

Record = Mapping[str, Any]
"""Plain data, which is stored as JSON with each version of the rules."""


class UtilityModel(Protocol):
    def utilities(self, dataset: PreferenceDataset) -> tuple[Floats, Floats]:
        """The posterior mean and covariance of the utilities of the clips, in units of the rater's noise."""


@dataclass(frozen=True)
class Learnt:
    rules: RuleList = field(default_factory=RuleList)
    """On any scale."""
    record: Record = field(default_factory=dict)
    """Whatever the next fit needs; and for the charts, its `loss` and the `curve` of loss against size."""
    model: UtilityModel | None = None
    """For informative query selection."""


class Learner(Protocol):
    loss: str
    """What the record's `loss` measures."""
    queries: str
    """The query selection that it uses unless `choice` is set."""
    batched: bool
    """Whether labels are gathered and fitted only on the paper's schedule (equation 14)."""

    def learn(self, dataset: PreferenceDataset, settings: Learning, previous: Record) -> Learnt:
        """`previous` is the last fit's record, or empty. Some clip of `dataset` has a step that is not absorbing."""
