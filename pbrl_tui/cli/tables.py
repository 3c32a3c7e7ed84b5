"""`fit`, `score` and `export`: rules from tables, tables from rules, and both from a run."""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pbrl_tui.cli.attend import print_rules, results_only
from pbrl_tui.cli.options import Sets, assignments, flag, gather
from pbrl_tui.cli.streams import busy
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment, Learning, declared, values

if TYPE_CHECKING:
    from pbrl_tui.explain.raters import Agreement

commands = typer.Typer()

MAX_RATERS_SHOWN = 20
_HORIZON = declared(Environment)["horizon"]

Episodes = Annotated[Path, typer.Argument(metavar="EPISODES", help="A CSV file, a run folder or a Minari data set.")]
Force = Annotated[bool, typer.Option("--force", help="Replace a file even if it has been edited.")]
Horizon = Annotated[
    str | None,
    typer.Option(
        metavar="N",
        help="The step until which a terminated episode stays in its absorbing state.",
        show_default="the episodes' own, else the rules', else the longest episode",
    ),
]


def _file(what: str) -> Any:
    return typer.Option(metavar="FILE", help=what, show_default=False)


@commands.command()
def fit(
    episodes: Episodes,
    labels: Annotated[
        list[Path] | None,
        typer.Argument(metavar="LABELS...", help="CSV files or run folders to pool. Given only runs, all of theirs."),
    ] = None,
    out: Annotated[Path | None, _file("Where to write the rules, in place of stdout.")] = None,
    run: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep a run, for `pbrl open`.")] = None,
    learner: Annotated[str | None, flag(Learning, "learner")] = None,
    seed: Annotated[str | None, flag(Learning, "seed")] = None,
    horizon: Horizon = None,
    sets: Sets = None,
    force: Force = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one summary object.")] = False,
) -> None:
    """Learn rules from recorded episodes and labels."""
    others = assignments(sets)
    horizon = others.pop("horizon", horizon)
    settings = gather(Learning, {"learner": learner, "seed": seed}, others)

    from pbrl_tui import api
    from pbrl_tui.store.export import check_target, exporting
    from pbrl_tui.store.run import is_run

    if out:
        check_target(out, force=force)
    sources = labels or []
    if all(map(is_run, [episodes, *sources])):
        sources = [episodes, *sources]
    elif not sources:
        raise InputError("Name the labels too: pbrl fit EPISODES LABELS --out RULES.")
    with results_only(), busy("Reading the tables and learning rules"):
        fitted = api.fit(episodes, sources, horizon=horizon, out=run, **values(settings))
    text, steps = fitted.rules.text, fitted.steps
    with results_only(), busy("Testing the learner on held-out labels"):
        agreed = fitted.statistics
    if out:
        with exporting(out, force=force) as file:
            file.write(text)
    if as_json:
        summary = {"episodes": steps.episodes, "steps": int(steps.lengths.sum()), "rules": len(fitted.rules.rules)}
        extras = {"rules_file": out and str(out), "text": None if out else text, "run": run and str(run)}
        known = {name: value for name, value in (extras | {"fidelity": fitted.fidelity}).items() if value is not None}
        print(json.dumps(summary | known | asdict(agreed)))
        return
    print_rules(text)
    places = [f"Rules: {out}"] if out else []
    places += [f"Run: {run}. Open it with `{fitted.run.reopen}`."] if fitted.run else []
    print("", *_described(agreed, fitted.fidelity), *places, sep="\n", file=sys.stderr)


@commands.command()
def score(
    rules: Annotated[Path, typer.Argument(metavar="RULES", help="A rules file or a run folder.")],
    episodes: Episodes,
    per_step: Annotated[bool, typer.Option("--per-step", help="Print each row's rule and reward.")] = False,
    horizon: Horizon = None,
) -> None:
    """Print, as CSV, the return that rules give to each recorded episode."""
    from pbrl_tui.data.recording import rewards
    from pbrl_tui.store.export import rules_at
    from pbrl_tui.store.tables.episodes import episode_ids, read_table
    from pbrl_tui.store.tables.writing import write_rows

    checked = rules_at(rules)
    with busy("Reading the episodes"):
        table = read_table(episodes, checked.horizon, checked.needs)
    recording = table.recording.suited_to(checked)
    recording = replace(recording, horizon=_HORIZON.convert(horizon) or recording.horizon)
    steps, ids = recording.steps(), episode_ids(recording)
    rule, reward = rewards(checked, steps, ids)
    if per_step:
        rows = steps.offsets[table.episode] + table.place
        names = [ids[episode] for episode in table.episode.tolist()]
        cells = zip(names, table.step.tolist(), (rule[rows] + 1).tolist(), reward[rows].tolist(), strict=True)
        write_rows(sys.stdout, ["episode", "step", "rule", "reward"], cells)
    else:
        write_rows(sys.stdout, ["episode", "return"], zip(ids, steps.totals(reward).tolist(), strict=True))


@commands.command()
def export(
    folder: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    rules: Annotated[Path | None, _file("Write the rules.")] = None,
    episodes: Annotated[Path | None, _file("Write the episodes that the latest fit saw, as CSV.")] = None,
    labels: Annotated[Path | None, _file("Write the labels as CSV.")] = None,
    minari: Annotated[str | None, typer.Option(metavar="ID", help="Write the episodes as a Minari data set.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Include the episodes since the latest fit.")] = False,
    force: Force = False,
) -> None:
    """Write a run's rules, episodes or labels for fit, score and train. With no option, print the rules."""
    from pbrl_tui.store.export import export_run, rules_at
    from pbrl_tui.store.run import Run

    run = Run(folder)
    if not (rules or episodes or labels or minari):
        print_rules(rules_at(run.folder).text)
        return
    with busy("Writing"):
        written = export_run(run, rules, episodes, labels, minari, everything=everything, force=force)
    print(*written, sep="\n", file=sys.stderr)


def _described(agreed: "Agreement", fidelity: float | None) -> list[str]:
    from pbrl_tui.engine.results import quality

    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.0%}"

    lines = [f"Labels: {agreed.labels:,}. Ties: {agreed.ties:,}. Pairs decided both ways: {agreed.contradictions:,}."]
    lines += quality(agreed.with_rules, fidelity)
    if agreed.groups > 1:
        lines.append(f"The labels form {agreed.groups:,} unconnected groups of episodes; only features relate them.")
    if len(agreed.raters) > 1:
        raters = sorted(agreed.raters, key=lambda rater: -rater.labels)
        lines.append("labels   ties  with rules  with others  on shared  rater")
        lines += [
            f"{r.labels:6}{r.ties:7}{share(r.with_rules):>12}{share(r.with_others):>13}{r.shared:11}  "
            + (repr(r.name)[1:-1] or "(no name)")
            for r in raters[:MAX_RATERS_SHOWN]
        ]
        if len(raters) > MAX_RATERS_SHOWN:
            lines.append(f"--json lists all {len(raters):,} raters.")
    return lines
