"""What an edit would do, before it is saved."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pbrl_dsl import Diagnostic, SourceError
from pbrl_tui.data.arrays import Ints
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.support import by_disagreement
from pbrl_tui.reward.editing.constraints import mentioned
from pbrl_tui.store.edits import validate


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
    return Preview(after, edit.notes, features, changed, broken, mended, edit.warnings)
