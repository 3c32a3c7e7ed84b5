"""`fit`: learn a run's rules from the episodes and labels that it holds."""

from dataclasses import asdict

from pbrl_tui.data.steps import Steps
from pbrl_tui.engine.session import Session, Summary
from pbrl_tui.reward import learners
from pbrl_tui.settings import Learning
from pbrl_tui.store.actions import action_names
from pbrl_tui.store.edits import adopt, constraints_of, publish
from pbrl_tui.store.export import constraints_at
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_learner
from pbrl_tui.store.versions import Version


def fit(session: Session) -> Summary:
    session.report("Learning rules")
    refit(session.run, session.run.episodes.recording().steps(), step=0)
    return {}


def learn(run: Run, steps: Steps) -> learners.FitResult:
    """Fit the labels as they stand, under the person's constraints."""
    settings = run.settings_as(Learning)
    given = settings.rules and not len(run.versions) and constraints_at(run.folder / settings.rules)
    learnt = run.versions.latest("learner")
    return learners.fit(
        steps,
        run.labels.current(),
        settings,
        constraints=given or constraints_of(run),
        actions=action_names(run),
        previous=learnt.record if learnt else None,
        learner=trusted_learner(run),
    )


def refit(run: Run, steps: Steps, step: int) -> learners.FitResult:
    """Learn, and make the result the run's reward. If a person saves an edit meanwhile, learn again around it."""
    while True:
        adopt(run)
        revision, edition, labels = len(run.versions) + 1, run.labels.edition, len(run.labels.labelled())
        fitted = learn(run, steps)
        text = fitted.text(env=run.environment.id if run.environment else None, horizon=run.horizon, revision=revision)
        record = fitted.record | {"constraints": asdict(fitted.constraints)}
        if publish(run, Version(revision, text, "learner", step, labels, steps.episodes, edition, record)):
            return fitted
