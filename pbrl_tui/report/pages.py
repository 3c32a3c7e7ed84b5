"""What a report holds, section by section."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from pathlib import Path

import numpy as np

from pbrl_tui.errors import InputError, PbrlError
from pbrl_tui.explain import essentials, words
from pbrl_tui.explain.charts import charts
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.figures import Figure
from pbrl_tui.explain.history import estimate
from pbrl_tui.explain.maps import path, reward_map
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.support import NOTICEABLE
from pbrl_tui.explain.sweeps import RESULTS, cell_runs, read_results, setting, sweep_charts
from pbrl_tui.explain.terms import TermSupport
from pbrl_tui.report import drawing
from pbrl_tui.report.clip import film
from pbrl_tui.report.markup import Html, code, document, figure, items, table, tag
from pbrl_tui.store.files import write_text
from pbrl_tui.store.run import Run, is_run

MAP_CELLS = 120
LAST_EPISODES = 10
MAX_LABELS = 10
MAX_RUNS = 4


def write_report(folder: Path, out: Path, *, reveal: bool = False) -> None:
    """Write a page about the run, or the script's results, in `folder`. It replaces no file but another page."""
    if out.exists() and not (out.is_file() and (out.suffix.lower() in (".html", ".htm") or not out.stat().st_size)):
        raise InputError(f"{out} exists, and is not an HTML file. Choose another name.")
    is_script = not is_run(folder) and (folder / RESULTS).is_file()
    page = document(folder.resolve().name, _script(folder, reveal) if is_script else _run(Run(folder), reveal))
    with suppress(OSError):  # writing the file reports it
        out.parent.mkdir(parents=True, exist_ok=True)
    write_text(out, page)


def _run(run: Run, reveal: bool) -> Iterator[Html]:
    study = Study(run, reveal=reveal)
    yield tag("p", " ".join(essentials.overview(study)))
    if study.problem:
        yield tag("pre", f"reward.pbrl has errors, so the last good version stands.\n{study.problem}", class_="problem")
    if doubts := study.outcome.warnings + essentials.doubts(study):
        yield items(doubts, class_="doubts")
    if study.scores:
        yield from _rules(study, study.scores)
    yield tag("h2", "Behaviour")
    try:
        webp, title, note = film(study)
        clip = figure(webp, "webp", title, note)
    except PbrlError as reason:
        clip = tag("p", f"There is no clip. {reason}")
    yield tag("div", clip, *_maps(study), class_="figures")
    for card in essentials.cards(study):
        yield from (tag("h3", card.headline), items(card.lines))
    if figures := [*charts(study), *_estimates(study)]:
        yield from (tag("h2", "Learning"), tag("div", *map(_chart, figures), class_="figures"))
    if len(study.timeline) > 1 and any(len(each.version.rules.rules) > 1 for each in study.timeline):
        note = "Each version's rules, ranked by reward. Lines follow the recorded steps from rule to rule."
        yield figure(drawing.ancestry(study), "svg+xml", "Splits and merges", note, wide=True)
    if study.contradicted:
        yield tag("h2", f"Labels that the rules contradict: {len(study.contradicted):,}")
        rows = (
            [d.left, d.right, words.choice(d.preference), *map(words.figure, (d.left_return, d.right_return)), d.rater]
            for d in study.contradicted[:MAX_LABELS]
        )
        yield table(("Left", "Right", "Label", "Left's return", "Right's return", "Rater"), rows)


def _rules(study: Study, scores: RuleScores) -> Iterator[Html]:
    yield tag("h2", "Rules")
    note = "Each leaf is a rule, with its mean, its spread and its share of the recorded steps."
    yield figure(drawing.tree(study), "svg+xml", "The tree", note, wide=True)
    rows = []
    for rule in study.rules:
        figures = rule.pays, words.percent(rule.share), str(rule.supporting), str(rule.opposing)
        rows.append([str(rule.number), tag("code", rule.when), *figures, rule.doubt or "Pinned." * rule.pinned])
    yield table(("Rule", "When", "Reward", "Steps", "Labels for", "Labels against", ""), rows)
    if rows := [_term_row(term) for term in study.terms if term.share or term.pinned]:
        yield table(("Rule", "Term", "±", "Variation", "Labels for", "Labels against", "Labels decided", ""), rows)
    yield tag("details", tag("summary", "reward.pbrl"), code(scores.rules.text))


def _term_row(term: TermSupport) -> list[str]:
    figures = words.figure(term.spread), words.percent(term.share), term.supporting, term.opposing, term.decisive
    return [str(term.rule), tag("code", term.text), *map(str, figures), term.doubt or "Pinned." * term.pinned]


def _maps(study: Study) -> Iterator[Html]:
    if scores := study.scores:
        shown = study.axes[: 3 if sum(each.share >= NOTICEABLE for each in study.importances) > 2 else 2]
        for x, y in combinations(shown * (2 if len(shown) == 1 else 1), 2):
            drawn = reward_map(scores, x, y, MAP_CELLS, MAP_CELLS)
            if np.isfinite(drawn.values).all():
                paths = [path(scores, episode, x, y) for episode in range(len(scores.returns))[-LAST_EPISODES:]]
                note = "Averaged over the other features. Numbers are rules, and lines the last episodes."
                yield figure(drawing.rectangles(drawn, paths), "svg+xml", f"The reward: {drawn.title}", note)


def _estimates(study: Study) -> list[Figure]:
    """Of the rules that pay the most and the least."""
    fired = sorted((rule.mean, rule.number - 1) for rule in study.rules if rule.share and rule.mean is not None)
    if not (study.scores and fired and len(study.versions) > 1):
        return []
    return [estimate(study.scores, study.versions, rule) for _, rule in dict.fromkeys((fired[-1], fired[0]))]


def _chart(chart: Figure) -> Html:
    return figure(drawing.chart(chart), "svg+xml", chart.title, chart.note)


def _script(folder: Path, reveal: bool) -> Iterator[Html]:
    results = read_results(folder)
    cells, rows = results["cells"], results["table"]
    failures = [f"{setting(cell['where'])} failed: {cell['error']}" for cell in cells if cell["error"]]
    unmet = [
        f"Not met for {setting(each['where'])}: {each['text']}, as {each['detail']}."
        for each in results["expectations"]
        if not each["met"]
    ]
    met = len(results["expectations"]) - len(unmet)
    yield tag("p", f"A script's results: {words.count(len(cells), 'cell')}, {words.count(met, 'expectation')} met.")
    if doubts := failures + unmet + results.get("warnings", []):
        yield items(doubts, class_="doubts")
    if rows:
        yield tag("h2", "Results")
        yield tag("div", *map(_chart, sweep_charts(folder, results, reveal=reveal)), class_="figures")
        body = []
        for row in sorted(rows, key=lambda row: (row["measure"] not in results["headline"], row["measure"])):
            mean, low, high = (words.figure(row[key]) for key in ("mean", "low", "high"))
            seeds = str(row["n"]), str(row["failed"])
            body.append([setting(row["where"]), row["measure"], mean, low and f"{low} to {high}", *seeds])
        yield table(("Setting", "Measure", "Mean", "95% interval", "Seeds", "Failed"), body)
    yield from (tag("h2", "Script"), code(results["script"]))
    first_cell = next(filter(None, (cell_runs(folder, cell) for cell in cells)), [])
    for each in list(dict.fromkeys([*first_cell, *filter(is_run, sorted(folder.iterdir()))]))[:MAX_RUNS]:
        yield tag("article", tag("h1", str(each.relative_to(folder))), *_run(Run(each), reveal))
