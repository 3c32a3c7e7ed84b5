"""A script's `export` and `report` lines."""

from pathlib import Path

from pbrl_dsl.script import plan
from pbrl_tui.experiments.results import Results
from pbrl_tui.store.export import export_run, exporting, rules_at
from pbrl_tui.store.run import Run


def export(action: plan.Export, source: Path, results: Results, *, force: bool) -> None:
    """`source` is a run, a rules file, or the script's own folder."""
    if action.part == "report":
        from pbrl_tui.report import write_report

        if isinstance(action.source, plan.Results):
            results.save(source)
        action.path.parent.mkdir(parents=True, exist_ok=True)
        write_report(source, action.path)
    elif action.part == "episodes":
        export_run(Run(source), episodes=action.path, force=force)
    elif action.part == "minari":
        export_run(Run(source), minari=str(action.path))
    elif action.part == "labels":
        export_run(Run(source), labels=action.path, force=force)
    else:
        with exporting(action.path, force=force) as file:
            if isinstance(action.source, plan.Inline):
                file.write(action.source.text)
            else:
                file.write(results.table_csv() if action.part == "results" else rules_at(source).text)
