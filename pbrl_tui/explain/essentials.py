"""What `pbrl explain` says: as data, and as text."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pbrl_dsl import Rules
from pbrl_tui.explain.cards import Card, report_card
from pbrl_tui.explain.charts import correlation, cue_counts
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.tree import outline
from pbrl_tui.explain.words import count, listing, percent
from pbrl_tui.reward.text import legend, potentials
from pbrl_tui.store.edits import LEARNERS, unheeded

FORMAT = 1
MAX_LISTED = 5


def essentials(study: Study) -> dict[str, Any]:
    run, scores, truth = study.run, study.scores, study.evidence.truth
    return {
        "format": FORMAT,
        "run": str(run.folder),
        "kind": run.kind,
        "env": run.environment and run.environment.id,
        "state": run.status().state,
        "episodes": study.evidence.steps.episodes,
        "labels": len(study.evidence.pairs),
        "cues": cue_counts(run),
        "summary": run.meta.summary,
        "warnings": [each._asdict() for each in study.outcome.caveats],
        "revision": len(study.versions) or None,
        "problem": study.problem,
        "rules": [rule._asdict() for rule in study.rules],
        "terms": [term._asdict() for term in study.terms],
        "features": features(study),
        "form": list(study.versions[-1].constraints.form) if scores else [],
        "ignored": list(scores.rules.ignored) if scores else [],
        "importance": [each._asdict() for each in study.importances],
        "agreement": study.agreement,
        "raters": [asdict(each) for each in study.raters],
        "truth": truth and {"correlation": scores and correlation(scores, truth), "agreement": truth.agreement},
        "contradicted": [each._asdict() for each in study.contradicted],
        "suspects": [each._asdict() for each in study.suspects],
        "cards": [card._asdict() for card in cards(study)],
    }


def features(study: Study) -> list[dict[str, str]]:
    """The derived features, each with who defined it."""
    if not study.scores:
        return []
    learnt = study.versions[-1].constraints.learnt
    return [
        {"name": name, "formula": str(formula), "author": "learner" if name in learnt else "person"}
        for name, formula in study.scores.rules.derived.items()
    ]


def cards(study: Study) -> list[Card]:
    """The report cards of the best-looking episode, the best-looking suspect, and the last episode."""
    if not (study.scores and len(returns := study.scores.returns)):
        return []
    episodes = [int(returns.argmax()), *(each.episode for each in study.suspects[:1]), len(returns) - 1]
    return [report_card(study.scores, episode) for episode in dict.fromkeys(episodes)]


def overview(study: Study) -> list[str]:
    """The run in a few sentences."""
    run, scores, truth = study.run, study.scores, study.evidence.truth
    facts = [count(study.evidence.steps.episodes, "episode")] if run.kind != "coach" else []
    facts += [count(len(study.evidence.pairs), "label")] if run.kind in LEARNERS else []
    facts += [f"{cues['good']:,} good and {count(cues['bad'], 'bad cue')}"] if (cues := cue_counts(run)) else []
    facts += [f"{count(len(study.rules), 'rule')} at revision {len(study.versions)}"] if scores else ["no rules"]
    task = f" on {run.environment.id}" if run.environment else ""
    lines = [f"A {run.kind} run{task}, {run.status().state}: {', '.join(facts)}."]
    lines += study.outcome.scores(reveal=study.evidence.reveal)
    if study.agreement is not None:
        lines.append(f"The rules predict {percent(study.agreement)} of held-out labels.")
    lines += [
        f"{each.name or 'An unnamed rater'} agrees with the other raters on {percent(each.with_others)} "
        f"of {count(each.shared, 'shared label')}."
        for each in study.raters[:MAX_LISTED]
        if each.shared
    ]
    if truth and truth.agreement is not None:
        lines.append(f"The true reward agrees with {percent(truth.agreement)} of the labels.")
    if scores and truth and (r := correlation(scores, truth)) is not None:
        lines.append(f"Learnt and true returns have a correlation of {r:.2f}.")
    lines += _definitions(study, scores.rules) if scores else []
    if scores and scores.rules.ignored:
        lines.append(f"Ignored: {', '.join(scores.rules.ignored)}.")
    if not run.live and (warning := unheeded(run)):
        lines.append(warning)
    return lines


def _definitions(study: Study, rules: Rules) -> Iterator[str]:
    shaping = {name for pair in potentials(rules).items() for name in pair}
    for name, formula, author in (each.values() for each in features(study) if each["name"] not in shaping):
        yield f"{'The learner' if author == 'learner' else 'You'} defined {name} as {formula}."
    yield from (f"The feature {line}." for line in legend(rules))
    if form := study.versions[-1].constraints.form:
        yield f"The rules follow your form: {'; '.join(' '.join(rule.split()) for rule in form)}."


def doubts(study: Study) -> list[str]:
    """Everything that is flagged: features, then terms and rules, then episodes."""
    found = [each.doubt for each in study.importances if each.doubt]
    found += [f"Little evidence backs the term {term.text}. {term.doubt}" for term in study.terms if term.doubt]
    if weak := [rule.number for rule in study.rules if rule.doubt]:
        found.append(f"Little evidence backs {_some('rule', weak)}.")
    alike: dict[str, list[str]] = {}
    for suspect in study.suspects:
        alike.setdefault(suspect.doubt, []).append(suspect.name)
    return found + _few([f"The rules like {_some('episode', each)}. {doubt}" for doubt, each in alike.items()], "doubt")


def _some(noun: str, names: Sequence[object]) -> str:
    more = [f"{len(names) - 2 * MAX_LISTED:,} more"] * (len(names) > 2 * MAX_LISTED)
    return f"{noun}{'s' * (len(names) > 1)} {listing([*names[: 2 * MAX_LISTED], *more])}"


def as_text(study: Study) -> str:
    sections = {
        "reward.pbrl has errors, so the last good version stands": (study.problem or "").splitlines(),
        "Rules": list(_table(study)) if study.scores else [],
        "Feature importance": [", ".join(f"{i.feature} {percent(i.share)}" for i in study.importances)],
        "Worth a look": doubts(study),
        "Labels that the rules contradict": _few([str(label) for label in study.contradicted], "label"),
        **{card.headline: card.lines for card in cards(study)[:1]},
    }
    parts = ["\n  ".join([title, *lines]) for title, lines in sections.items() if any(lines)]
    return "\n\n".join(["\n".join([*overview(study), *study.outcome.warnings]), *parts])


def _few(lines: list[str], noun: str) -> list[str]:
    more = len(lines) - MAX_LISTED
    return lines[:MAX_LISTED] + [f"And {count(more, f'more {noun}')}."] * (more > 0)


def _table(study: Study) -> Iterator[str]:
    judged = bool(study.evidence.pairs)
    rows = [["", "rule", "reward", "steps", "variation" * bool(study.terms), "support" * judged, ""]]
    for lines, branch in outline(study.diagram):
        cells = [""] * 6
        if branch.term is not None:
            term = study.terms[branch.term]
            cells[3:] = [percent(term.share or None), str(term.supporting) * bool(judged and term.share), term.flag]
        elif branch.rule is not None:
            rule = study.rules[branch.rule]
            cells = [str(rule.number), rule.pays, percent(rule.share), "", str(rule.supporting) * judged, rule.flag]
        rows.append([lines + branch.test, *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for test, *figures, flag in rows:
        yield "  ".join([test.ljust(widths[0]), *filter(None, map(str.rjust, figures, widths[1:])), flag]).rstrip()
