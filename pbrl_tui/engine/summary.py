"""What a run has come to, as the one object that `--json` prints."""

from typing import NotRequired, TypedDict, cast

from pbrl_tui.explain.outcome import has_own_aim, outcome
from pbrl_tui.store.cues import CueLog
from pbrl_tui.store.edits import current
from pbrl_tui.store.meta import State
from pbrl_tui.store.run import RULES, Run


class Summary(TypedDict):
    """A finished run also has its measures, each a number or None, under the names that docs/results.md gives."""

    run: str
    kind: str
    env: str | None
    state: State
    steps: int
    labels: NotRequired[int]
    cues: NotRequired[int]
    rules: NotRequired[int]
    rules_file: NotRequired[str]
    fidelity: NotRequired[float]
    warnings: NotRequired[list[dict[str, str]]]
    note: NotRequired[str]


def summarise(run: Run) -> Summary:
    """What a run has come to so far."""
    status, version = run.status(), current(run)
    env = run.environment.id if run.environment else None
    summary = Summary(run=str(run.folder), kind=run.kind, env=env, state=status.state, steps=status.step)
    if run.kind in ("teach", "fit"):
        summary["labels"] = run.labels.used
    if run.kind == "coach":
        summary["cues"] = len(CueLog(run).cues())
    if version:
        summary |= {"rules": len(version.rules.rules), "rules_file": str(run.folder / RULES)}
    if (learnt := run.versions.latest("learner")) and (fidelity := (learnt.record or {}).get("fidelity")) is not None:
        summary["fidelity"] = round(fidelity, 4)
    if status.state == "finished":
        caveats = outcome(run).caveats
        summary |= cast(Summary, run.meta.summary | {"warnings": [each._asdict() for each in caveats]})
        if caveats:
            summary["note"] = " ".join(each.message for each in caveats)
    return summary


def brief(run: Run) -> dict[str, object]:
    """A run's result as cells of a table: its leading score, that of random actions, their measure, and warnings."""
    found = outcome(run)
    score = found.taught or (None if has_own_aim(run) else found.true)
    return {
        "score": score and score.mean,
        "random": score and score.random,
        "by": score and ("rules" if score is found.taught else "true"),
        "warnings": ", ".join(each.code for each in found.caveats),
    }
