"""What an edit would do, before it is saved."""

from typing import NamedTuple

import numpy as np

from pbrl_dsl import Diagnostic, Rules, SourceError, Span
from pbrl_dsl.parser import parse
from pbrl_dsl.rules import check_rules
from pbrl_tui.errors import RunError
from pbrl_tui.explain.evidence import Reading
from pbrl_tui.explain.support import by_disagreement, mentioned
from pbrl_tui.reward.steps import Ints
from pbrl_tui.store.edits import foresee
from pbrl_tui.store.run import RULES


class Effect(NamedTuple):
    after: Reading
    """By the rules that would train: pins made, and moved first."""
    notes: list[str]
    features: list[str]
    """Those that its new and changed rules name."""
    changed: float
    """The share of recorded steps whose reward changes."""
    broken: Ints
    """The labels that it newly contradicts, by the widest margin first."""
    mended: int
    """How many it no longer contradicts."""


class Preview(NamedTuple):
    diagnostics: list[Diagnostic]
    effect: Effect | None
    """None if there is an error."""


def preview(before: Reading, text: str) -> Preview:
    evidence, run = before.evidence, before.evidence.run
    try:
        source = parse(text, RULES)
        found = check_rules(source, run.features.names)
        if any(each.severity == "error" for each in found):
            return Preview(found, None)
        saved = Rules(source)
        saved.require(run.features.columns)
        merged = foresee(run, saved)
        after = Reading(evidence, saved if merged.text == text else Rules.parse(merged.text, RULES))
    except SourceError as error:
        return Preview(error.diagnostics, None)
    except RunError as error:
        return Preview([Diagnostic("not-finite", Span(1, 1, 1), str(error))], None)
    weights = evidence.sums.weights
    changed = float(weights[after.reward != before.reward].sum() / max(weights.sum(), 1))
    order = by_disagreement(after)
    broken = order[(after.verdicts[order] < 0) & (before.verdicts[order] >= 0)]
    mended = int(np.sum((before.verdicts < 0) & (after.verdicts >= 0)))
    old = {(rule.when, rule.then) for rule in before.rules.rules}
    features = mentioned(rule for rule in after.rules.rules if (rule.when, rule.then) not in old)
    return Preview(found, Effect(after, merged.notes, features, changed, broken, mended))
