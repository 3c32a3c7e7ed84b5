"""What a run has come to, as the one object that `--json` prints."""

from pbrl_tui.engine.session import Summary
from pbrl_tui.explain.outcome import outcome, taught_by_person
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.edits import current
from pbrl_tui.store.run import RULES, Run


def summarise(run: Run) -> Summary:
    """What a run has come to so far."""
    status, version = run.status(), current(run)
    summary: Summary = {"run": str(run.folder), "kind": run.kind, "env": run.environment and run.environment.id}
    summary |= {"state": status.state, "steps": status.step}
    if run.kind in ("teach", "fit"):
        summary["labels"] = run.labels.used
    if run.kind == "coach":
        summary["cues"] = len(CueLog(run).cues())
    if version:
        summary |= {"rules": len(version.rules.rules), "rules_file": str(run.folder / RULES)}
    if status.state == "finished":
        caveats = outcome(run).caveats
        summary |= run.meta.summary | {"warnings": [each._asdict() for each in caveats]}
        if caveats:
            summary["note"] = " ".join(each.message for each in caveats)
    return summary


def brief(run: Run) -> dict[str, object]:
    """A run's result as cells of a table: its leading score, that of random actions, their measure, and warnings."""
    found = outcome(run)
    score = found.taught or (None if taught_by_person(run) else found.true)
    return {
        "score": score and score.mean,
        "random": score and score.random,
        "by": score and ("rules" if score is found.taught else "true"),
        "warnings": ", ".join(each.code for each in found.caveats),
    }
