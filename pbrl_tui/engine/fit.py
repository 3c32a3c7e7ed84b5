"""`fit`: learn a run's rules from the episodes and labels that it holds."""

from pbrl_dsl import Rules
from pbrl_tui.engine.session import Session, Summary
from pbrl_tui.reward import learners
from pbrl_tui.reward.steps import Steps
from pbrl_tui.settings import Learning
from pbrl_tui.store.edits import adopt, publish
from pbrl_tui.store.run import Run
from pbrl_tui.store.versions import Version


def fit(session: Session) -> Summary:
    session.report("Learning rules")
    refit(session.run, session.run.episodes.recording().steps(), step=0)
    return {}


def refit(run: Run, steps: Steps, step: int) -> learners.Fitted:
    """Learn from the labels as they stand, keeping whatever a person has pinned, and make that the run's reward."""
    settings: Learning = run.settings
    while True:
        adopt(run)
        latest, learnt = run.versions.latest(), run.versions.latest("learner")
        kept = latest.rules if latest else Rules.load(run.folder / settings.rules) if settings.rules else None
        edition, labels = run.labels.edition, run.labels.current()
        fitted = learners.fit(steps, labels, settings, kept=kept, previous=learnt and learnt.record)
        revision = latest.revision + 1 if latest else 1
        text = fitted.text(env=run.environment and run.environment.id, horizon=run.horizon, revision=revision)
        if publish(run, Version(revision, text, "learner", step, len(labels), steps.episodes, edition, fitted.record)):
            return fitted
