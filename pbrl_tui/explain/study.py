"""Every view of a run, each computed when it is first asked for."""

from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from pbrl_dsl import RewardError
from pbrl_tui.errors import InputError
from pbrl_tui.explain import history, support
from pbrl_tui.explain.evidence import Evidence, RuleScores
from pbrl_tui.explain.outcome import outcome, taught_by_person
from pbrl_tui.explain.raters import Rater, describe_labels
from pbrl_tui.explain.terms import TermSupport, term_support
from pbrl_tui.explain.tree import Branch, diagram
from pbrl_tui.reward.editing.constraints import mentioned
from pbrl_tui.reward.validation import HeldOut, cross_validate, learner_for
from pbrl_tui.settings import Learning
from pbrl_tui.store import edits
from pbrl_tui.store.actions import action_names
from pbrl_tui.store.run import Run
from pbrl_tui.store.trust import trusted_learner


class Study:
    """A run at one moment. Raises `RunError` if its rules give a reward that is not finite.

    Views of the rules need `scores`, which is None for a run that has no rules: a coached one, or a baseline.
    """

    def __init__(self, run: Run, *, reveal: bool = False, defer: bool = False) -> None:
        """`reveal` shows the true reward even of a run that a person teaches. `defer` leaves out `cross_validate`."""
        self.run = run
        last = edits.current(run)
        self.versions = [*run.versions.all()[: last.revision - 1], last] if last else []
        self.problem = edits.problem(run)
        self.evidence = Evidence(run, reveal=reveal or not taught_by_person(run))
        self.scores = RuleScores(self.evidence, last.rules) if last else None
        self.outcome = outcome(run)
        self.held_out: HeldOut | None = None
        """None until `cross_validate` has run, and where no rules are learnt."""
        self.raters: list[Rater] = []
        if not defer:
            self.cross_validate()

    def cross_validate(self) -> None:
        """Refit without each fold of the labels, for `agreement` and for the doubts about features. This is slow."""
        if self.scores and self.run.kind in edits.LEARNERS and not self.versions[-1].restored:
            with suppress(InputError, RewardError):  # rules that cannot be fitted have no agreement
                settings, constraints = self.run.settings_as(Learning), self.versions[-1].constraints
                learner = learner_for(settings, constraints, action_names(self.run), trusted_learner(self.run))
                held_out = cross_validate(self.evidence.steps, self.evidence.labels, learner)
                self.raters = describe_labels(self.evidence.labels, held_out.hits).raters
                self.importances = support.with_held_out(self.scores, self.importances, held_out)
                self.held_out = held_out

    @property
    def agreement(self) -> float | None:
        """The share of held-out labels that the rules predict, once that is known."""
        return self.held_out.agreement if self.held_out else None

    @cached_property
    def rules(self) -> list[support.RuleSupport]:
        return support.rule_support(self.scores) if self.scores else []

    @cached_property
    def terms(self) -> list[TermSupport]:
        return term_support(self.scores) if self.scores else []

    @cached_property
    def diagram(self) -> Branch:
        return diagram(self.scores) if self.scores else Branch("")

    @cached_property
    def importances(self) -> list[support.Importance]:
        return support.importances(self.scores) if self.scores else []

    @cached_property
    def suspects(self) -> list[support.Suspect]:
        return support.suspects(self.scores, self.rules) if self.scores else []

    @cached_property
    def contradicted(self) -> list[support.ScoredLabel]:
        """The labels that the rules contradict, by the widest margin first."""
        if (scores := self.scores) is None:
            return []
        worst = support.by_disagreement(scores)[: scores.contradicted]
        return [support.scored_label(scores, label) for label in worst.tolist()]

    @cached_property
    def axes(self) -> list[str]:
        """The features that a map can show, the most important first. Empty if there is nothing to map."""
        if self.scores is None or not len(self.evidence.steps):
            return []
        rules, first = self.scores.rules, [each.feature for each in self.importances]
        names = [*first, *mentioned(rules.rules), *rules.derived, *self.evidence.steps.features]
        return [name for name in dict.fromkeys(names) if name in self.scores.columns]

    @cached_property
    def timeline(self) -> list[history.Snapshot]:
        return history.timeline(self.evidence, self.versions)

    @cached_property
    def lineages(self) -> list[history.Lineage]:
        """Between neighbours in the `timeline`."""
        return [history.lineage(old, new) for old, new in pairwise(self.timeline)]
