"""What a run's episodes and labels say of the text in an editor that has its reward.pbrl open."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from pbrl_dsl import Diagnostic, RewardError, Rules, SourceError, Span
from pbrl_dsl.diagnostics import source_lines
from pbrl_tui.data.arrays import Floats
from pbrl_tui.errors import PbrlError
from pbrl_tui.explain.evidence import Evidence, RuleScores
from pbrl_tui.explain.preview import preview
from pbrl_tui.explain.terms import term_support
from pbrl_tui.explain.words import percent
from pbrl_tui.store.run import RULES, Run, is_run


@dataclass
class RunNotes:
    errors: list[Diagnostic] = field(default_factory=list)
    edit: tuple[Span, str] | None = None
    """What the text would do to the labels, if it differs from the run's reward."""
    ranges: dict[str, str] = field(default_factory=dict)
    """By feature."""
    shares: dict[int, str] = field(default_factory=dict)
    """By the line of a rule, a term or a derived feature."""


def run_notes(path: Path, text: str) -> RunNotes:
    """Nothing, unless `path` is the reward of a run that can be read."""
    with suppress(PbrlError, RewardError):
        if path.name == RULES and is_run(path.parent):
            return _notes(_open(path.parent), text)
    return RunNotes()


def _notes(run: Run, text: str) -> RunNotes:
    if not (latest := run.versions.latest()) or not len(run.episodes):
        return RunNotes()
    before, ranges = _scores(run, latest.revision, len(run.episodes), run.labels.edition)
    edit = preview(before, text)
    if isinstance(edit, SourceError):
        return RunNotes(errors=edit.diagnostics, ranges=ranges)
    rules, notes = Rules.parse(text), RunNotes(ranges=dict(ranges))
    if rules.has_unknowns:
        return notes
    scores = RuleScores(before.evidence, rules)
    for name, formula in rules.derived.items():
        notes.ranges[name] = notes.shares[formula.span.line] = _range(scores.columns[name])
    weights, shares = before.evidence.dataset.weights, defaultdict(list)
    for index, rule in enumerate(rules.rules):
        shares[rule.line].append(f"{percent(weights[scores.index == index].sum() / weights.sum())} of steps")
    for (_, term), support in zip(scores.terms, term_support(scores), strict=True):
        shares[term.line].append(f"{percent(support.share)} of the variation")
    notes.shares |= {line: ", ".join(parts) for line, parts in shares.items()}
    if edit.changed:
        line = rules.rules[0].line
        first = source_lines(text)[line - 1]
        message = (
            f"This edit changes the reward of {percent(edit.changed)} of steps. "
            f"It contradicts {edit.after.contradicted} of {len(before.evidence.labels)} labels, "
            f"where revision {latest.revision} contradicts {before.contradicted}."
        )
        notes.edit = Span(line, len(first) - len(first.lstrip()) + 1, len(first) + 1), message
    return notes


_open = lru_cache(4)(Run)


@lru_cache(1)
def _scores(run: Run, revision: int, episodes: int, edition: int) -> tuple[RuleScores, dict[str, str]]:
    """A revision's scores, and the ranges of the features. They are read again once any argument has changed."""
    version, evidence = run.versions.get(revision), Evidence(run, reveal=False)
    assert version
    ranges = {name: _range(column) for name, column in evidence.steps.columns.items() if name != "ended"}
    return RuleScores(evidence, version.rules), ranges


def _range(column: Floats) -> str:
    return f"{np.min(column):.3g} to {np.max(column):.3g} in this run"
