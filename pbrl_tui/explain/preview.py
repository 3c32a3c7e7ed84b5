"""What an edit would do, before it is saved."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pbrl_dsl import Diagnostic, RewardError, Rules, SourceError
from pbrl_tui.data.arrays import Ints
from pbrl_tui.errors import PbrlError
from pbrl_tui.explain.evidence import Evidence, RuleScores
from pbrl_tui.explain.support import by_disagreement
from pbrl_tui.reward import learners
from pbrl_tui.reward.editing.constraints import Constraints, mentioned
from pbrl_tui.settings import Learning
from pbrl_tui.store.actions import action_names
from pbrl_tui.store.edits import validate
from pbrl_tui.store.trust import trusted_learner


class Preview(NamedTuple):
    after: RuleScores
    """By the rules that would train: its pins first, and merged with any later revision."""
    notes: list[str]
    features: list[str]
    """Those that its new and changed rules name."""
    changed: float
    """The share of recorded steps whose reward changes."""
    broken: Ints
    """The labels that it newly contradicts, by the widest margin first."""
    mended: int
    """How many it no longer contradicts."""
    warnings: Sequence[Diagnostic]
    constraints: Constraints


def preview(before: RuleScores, text: str) -> Preview | SourceError:
    evidence, run = before.evidence, before.evidence.run
    latest = run.versions.latest()
    assert latest
    try:
        edit = validate(run, text, latest, evidence.steps)
    except SourceError as error:
        return error
    after = RuleScores(evidence, edit.rules)
    weights = evidence.dataset.weights
    changed = float(weights[after.reward != before.reward].sum() / max(weights.sum(), 1))
    order = by_disagreement(after)
    broken = order[(after.verdicts[order] < 0) & (before.verdicts[order] >= 0)]
    mended = int(np.sum((before.verdicts < 0) & (after.verdicts >= 0)))
    old = {(rule.when, rule.then) for rule in before.rules.rules}
    features = mentioned(rule for rule in after.rules.rules if (rule.when, rule.then) not in old)
    return Preview(after, edit.notes, features, changed, broken, mended, edit.warnings, edit.constraints)


def refit_preview(evidence: Evidence, constraints: Constraints) -> RuleScores | str:
    """The rules that the engine will learn from the same labels under these constraints, or why it will fail. Slow."""
    run, learnt = evidence.run, evidence.run.versions.latest("learner")
    try:
        fitted = learners.fit(
            evidence.steps,
            evidence.labels,
            run.settings_as(Learning),
            constraints=constraints,
            actions=action_names(run),
            previous=learnt.record if learnt else None,
            learner=trusted_learner(run),
        )
        return RuleScores(evidence, Rules.parse(fitted.text()))
    except (PbrlError, RewardError, SourceError) as error:
        return str(error)
