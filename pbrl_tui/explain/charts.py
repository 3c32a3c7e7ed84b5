"""The figures of a run, after Bewley and Lecue's figures 2 to 6."""

from collections.abc import Iterator

import numpy as np

from pbrl_tui.explain.coaching import coaching_charts
from pbrl_tui.explain.evidence import RuleScores, Scores
from pbrl_tui.explain.figures import Bars, Figure, Heat, Plot, binned, learning_curve, series
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.words import percent
from pbrl_tui.reward.learners import learner_named

MAX_COLUMNS = 200


def charts(study: Study) -> list[Figure]:
    """Every figure for which the run has the data."""
    if study.run.kind == "coach":
        return list(coaching_charts(study.run, reveal=study.evidence.reveal))
    found: list[Figure] = []
    scores, truth = study.scores, study.evidence.truth
    if study.importances:
        found.append(_importance(study))
    if scores and len(scores.returns):
        found += [learning_curve("Learning curve", "the rules as they stand now", scores.returns), *_by_rule(scores)]
    if truth:
        found.append(learning_curve("True return", "the true reward", truth.returns))
        found += _against_truth(scores, truth) if scores else []
    return [*found, *_history(study)]


def correlation(a: Scores, b: Scores) -> float | None:
    """Pearson's, of the episodes' returns."""
    varies = all(np.ptp(each.returns) > each.tolerance for each in (a, b))
    return float(np.corrcoef(a.returns, b.returns)[0, 1]) if varies else None


def _importance(study: Study) -> Bars:
    names, shares = [each.feature for each in study.importances], [each.share for each in study.importances]
    flagged = [each.feature for each in study.importances if each.doubt]
    note = "How much the reward changes when a feature is scrambled."
    note += " The labels do not show that a flagged one matters." * bool(flagged)
    return Bars("Feature importance", note, "share", names, shares, flagged)


def _by_rule(scores: RuleScores) -> Iterator[Heat]:
    episodes = len(scores.returns)
    earned, time = (binned(each[:episodes], MAX_COLUMNS).T for each in (scores.earned, scores.time))
    span = (0, episodes - 1)
    note = "The learning curve, split by rule: each column sums to an episode's return."
    yield Heat("Return by rule", note, "episode", "rule", span, earned, signed=True)
    yield Heat("Time in each rule", "The steps that each episode spent in each rule.", "episode", "rule", span, time)


def _against_truth(scores: RuleScores, truth: Scores) -> Iterator[Plot]:
    r = correlation(scores, truth)
    note = "A dot for each episode." + ("" if r is None else f" Correlation {r:.2f}.")
    dots = series("", truth.returns, scores.returns, "dots")
    yield Plot("Learnt against true return", note, "true return", "learnt return", [dots])
    if truth.agreement is not None:
        note = f"{percent(truth.agreement)} of the labels agree with the true reward."
        preference, wrong = truth.evidence.dataset.preference, truth.verdicts < 0
        sides = {"agrees": ~wrong, "disagrees": wrong}
        drawn = [
            series(name, truth.differences[each], preference[each], "dots")
            for name, each in sides.items()
            if each.any()
        ]
        yield Plot("Labels against the truth", note, "true return, left less right", "preference for left", drawn)


def _history(study: Study) -> Iterator[Figure]:
    fits = {each.revision: fit for each in study.versions if (fit := each.record) and fit.get("loss") is not None}
    if fits and len((last := fits[max(fits)])["curve"]) > 1:
        curve = series("", range(1, len(last["curve"]) + 1), last["curve"])
        kept = series("kept", [len(last["tree"]["leaves"])] * 2, [curve.ys.min(), curve.ys.max()])
        note = f"{learner_named(last['learner']).loss}, for each size of tree at revision {max(fits)}."
        yield Plot("Pruning curve", note, "leaves", "loss", [curve, kept])
    if len(study.timeline) > 1:
        revisions = [each.version.revision for each in study.timeline]
        sizes = series("rules", revisions, [len(each.version.rules.rules) for each in study.timeline])
        splits = series("splits", revisions[1:], [len(each.splits) for each in study.lineages], "dots")
        merges = series("merges", revisions[1:], [len(each.merges) for each in study.lineages], "dots")
        note = "The rules in each version, and how many rules had just split or come of a merger."
        yield Plot("Tree size", note, "revision", "count", [sizes, splits, merges])
    if len(fits) > 1:
        losses = series("", list(fits), [fit["loss"] for fit in fits.values()])
        yield Plot("Loss", f"{learner_named(last['learner']).loss}, for each version.", "revision", "loss", [losses])
