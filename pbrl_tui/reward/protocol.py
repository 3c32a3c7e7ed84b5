"""What a reward learner is. `learners.fit` does the rest: features, pins, the scale and the rules file."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.tree import Tree
from pbrl_tui.settings import Learning


class UtilityModel(Protocol):
    def utilities(self, dataset: PreferenceDataset) -> tuple[Floats, Floats]:
        """The posterior mean and covariance of the utilities of the clips, in units of the rater's noise."""


class Learnt(NamedTuple):
    tree: Tree
    """On any scale."""
    curve: Sequence[float] = ()
    """The learner's loss at each size that it tried, from the smallest."""
    model: UtilityModel | None = None
    """For informative query selection."""
    fidelity: float | None = None
    """Of rules that stand in for another reward: the share R² of its variance over the steps that they explain."""


class Learner(Protocol):
    loss: str
    """What `Learnt.curve` measures."""
    queries: str
    """The query selection that it uses unless `choice` is set."""
    batched: bool
    """Whether labels are gathered and fitted only on the paper's schedule (equation 14)."""

    def learn(self, dataset: PreferenceDataset, settings: Learning, previous: Tree) -> Learnt:
        """`previous` is the last fit's tree, or a flat one. Some clip of `dataset` has a step that is not absorbing."""
