"""What a run has come to, as the one object that `--json` prints."""

from pbrl_tui.engine.session import Summary
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.run import RULES, Run


def summarise(run: Run) -> Summary:
    """What a run has come to so far."""
    status, version = run.status(), run.versions.latest()
    summary: Summary = {"run": str(run.folder), "kind": run.kind, "env": run.environment and run.environment.id}
    summary |= {"state": status.state, "steps": status.step}
    if run.kind in ("teach", "fit"):
        summary["labels"] = run.labels.used
    if run.kind == "coach":
        summary["cues"] = len(CueLog(run).cues())
    if version:
        summary |= {"rules": len(version.rules.rules), "rules_file": str(run.folder / RULES)}
    if status.state == "finished":
        summary |= run.get("summary", {})
        if run.kind == "teach" and (note := _shortfall(run)):
            summary["note"] = note
    return summary


def _shortfall(run: Run) -> str:
    """Why a finished run has less to show than was asked of it, if it has."""
    version, notes = run.versions.latest(), []
    if run.labels.used < run.settings.labels:
        notes.append(f"The pairs ran out after {run.labels.used} labels.")
    if version and version.author == "learner" and len(version.rules.rules) == 1:
        tied = all(label.preference == 0.5 for label in run.labels.current())
        notes.append(f"{'No label chose a side' if tied else 'The labels show no pattern'}, so the reward is flat.")
    return " ".join(notes)
