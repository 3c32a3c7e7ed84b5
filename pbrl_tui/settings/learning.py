"""Settings of the reward learners."""

from dataclasses import dataclass

from pbrl_tui.settings.declare import Seeded, setting


@dataclass(frozen=True, kw_only=True)
class Learning(Seeded):
    learner: str = setting("smooth", "How rules are learnt from labels.", choices=("smooth", "paper"), code=True)
    max_rules: int | None = setting(None, "The most rules to learn: 12 for smooth, 100 for paper.", low=1, high=1000)
    formulas: bool = setting(True, "smooth: let rules pay formulas. Otherwise each pays a constant, as in a tree.")
    features: tuple[str, ...] = setting((), "The features that the learner may use; all of them if empty.")
    rules: str | None = setting(
        None, "Rules whose derived features, pins and ignores the learner keeps.", source="rules"
    )
    epsilon: float = setting(0.1, "paper: labels are clipped to [ε, 1-ε].", low=0.001, high=0.5)
    alpha: float = setting(0.005, "paper: the cost α of each leaf in the pruning sweep.", low=0)
    regrow: bool = setting(False, "paper: grow each tree from the root, not from the last tree.")
    optimism: float = setting(2.0, "Standard deviations λ that optimistic choice adds to a return.", low=0)
