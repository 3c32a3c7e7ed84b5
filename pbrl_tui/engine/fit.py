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


def learn(run: Run, steps: Steps) -> learners.Fitted:
    """Fit the labels as they stand, keeping whatever a person has pinned."""
    settings: Learning = run.settings
    latest, learnt = run.versions.latest(), run.versions.latest("learner")
    kept = latest.rules if latest else Rules.load(run.folder / settings.rules) if settings.rules else None
    return learners.fit(steps, run.labels.current(), settings, kept=kept, previous=learnt.record if learnt else None)


def refit(run: Run, steps: Steps, step: int) -> learners.Fitted:
    """Learn, and make the result the run's reward. If a person saves an edit meanwhile, learn again around it."""
    while True:
        adopt(run)
        revision, edition, labels = len(run.versions) + 1, run.labels.edition, len(run.labels.labelled())
        fitted = learn(run, steps)
        text = fitted.text(env=run.environment.id if run.environment else None, horizon=run.horizon, revision=revision)
        if publish(run, Version(revision, text, "learner", step, labels, steps.episodes, edition, fitted.record)):
            return fitted
