"""The figures of a run, after Bewley and Lecue's figures 2 to 6 and, if it is coached, Arumugam et al.'s 4 to 6."""

from collections.abc import Iterator

import numpy as np

from pbrl_tui.explain.evidence import RuleScores, Scores
from pbrl_tui.explain.figures import Bars, Figure, Heat, Plot, binned, learning_curve, series, trend
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.terms import curve
from pbrl_tui.explain.words import percent
from pbrl_tui.reward.learners import learner_named
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.run import Run

MAX_COLUMNS = 200
MAX_CURVES = 8
MAX_LINES = 3
STRETCH = 50
"""Steps over which cues are counted."""
MAX_MEASURES = 6


def charts(study: Study) -> list[Figure]:
    """Every figure for which the run has the data."""
    if study.run.kind == "coach":
        return list(_coaching(study.run, study.evidence.reveal))
    found: list[Figure] = []
    scores, truth = study.scores, study.evidence.truth
    if study.importances:
        names, shares = [each.feature for each in study.importances], [each.share for each in study.importances]
        flagged = [each.feature for each in study.importances if each.doubt]
        note = "How much the reward changes when a feature is scrambled."
        note += " The labels do not show that a flagged one matters." * bool(flagged)
        found.append(Bars("Feature importance", note, "share", names, shares, flagged))
    found += _terms(study, scores) if scores else []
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


def _terms(study: Study, scores: RuleScores) -> Iterator[Figure]:
    varying = sorted((i for i, term in enumerate(study.terms) if term.share), key=lambda i: -study.terms[i].share)
    if not varying:
        return
    several = len({study.terms[i].rule for i in varying}) > 1
    names = {i: f"{study.terms[i].rule}: " * several + study.terms[i].text for i in varying}
    note = "Each term's share of the variation in the reward. The rest lies between the rules."
    flagged = [names[i] for i in varying if study.terms[i].doubt]
    yield Bars("Terms", note, "share", list(names.values()), [study.terms[i].share for i in varying], flagged)
    yield from filter(None, (curve(scores, i) for i in varying[:MAX_CURVES]))
    earned = scores.term_earned[: len(scores.returns)]
    lines = [trend(earned[:, i], 30)._replace(name=names[i]) for i in varying[:MAX_LINES]]
    yield Plot("Return by term", "What the largest terms paid in each episode.", "episode", "return", lines)


def _by_rule(scores: RuleScores) -> Iterator[Heat]:
    if len(scores.rules.rules) == 1:
        return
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
        drawn = [series(name, truth.differences[at], preference[at], "dots") for name, at in sides.items() if at.any()]
        yield Plot("Labels against the truth", note, "true return, left less right", "preference for left", drawn)


def _history(study: Study) -> Iterator[Figure]:
    fits = {each.revision: fit for each in study.versions if (fit := each.record) and fit.get("loss") is not None}
    if fits and len((last := fits[max(fits)])["curve"]) > 1:
        losses = series("", range(1, len(last["curve"]) + 1), last["curve"])
        kept = series("kept", [1 + np.abs(losses.ys - last["loss"]).argmin()] * 2, [losses.ys.min(), losses.ys.max()])
        note = f"{learner_named(last['learner']).loss}, at each size that was tried for revision {max(fits)}."
        yield Plot("Pruning curve", note, "size", "loss", [losses, kept])
    if len(study.timeline) > 1:
        revisions = [each.version.revision for each in study.timeline]
        sizes = series("rules", revisions, [len(each.version.rules.rules) for each in study.timeline])
        splits = series("splits", revisions[1:], [len(each.splits) for each in study.lineages], "dots")
        merges = series("merges", revisions[1:], [len(each.merges) for each in study.lineages], "dots")
        terms = [sum(bool(t.factor) for r in each.version.rules.rules for t in r.terms) for each in study.timeline]
        drawn = [sizes, *[series("terms", revisions, terms)] * any(terms), splits, merges]
        note = "The size of each version, and how many rules had just split or come of a merger."
        yield Plot("Tree size", note, "revision", "count", drawn)
    if len(fits) > 1:
        losses = series("", list(fits), [fit["loss"] for fit in fits.values()])
        yield Plot("Loss", f"{learner_named(last['learner']).loss}, for each version.", "revision", "loss", [losses])


def cue_counts(run: Run) -> dict[str, int] | None:
    if run.kind != "coach":
        return None
    signs = [cue.sign for cue in CueLog(run).cues()]
    return {"good": signs.count(1), "bad": signs.count(-1)}


def _coaching(run: Run, reveal: bool) -> Iterator[Plot]:
    log = CueLog(run)
    if reveal and (returns := [value for _, value in run.metric("return")]):
        yield learning_curve("Return", "the environment's own reward", returns)
    if cues := log.cues():
        stretches = np.array([cue.step // STRETCH for cue in cues])
        good = np.array([cue.sign > 0 for cue in cues])
        starts = STRETCH * np.arange(max(len(log.column("episode")) // STRETCH, stretches.max()) + 1)
        kinds = {"good": good, "bad": ~good}
        drawn = [series(name, starts, np.bincount(stretches, each, len(starts))) for name, each in kinds.items()]
        yield Plot("Cues", f"The coach's cues in every {STRETCH} steps.", "step", "cues", drawn)
    for name, values in list(log.measures().items())[:MAX_MEASURES]:
        note = "As the environment's info gives it."
        yield Plot(name, note, "step", name, [trend(values.astype(np.float64), 400)])
