"""How the reward changed from version to version. Rules are told apart by the recorded steps that they decide."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pbrl_dsl import RewardError
from pbrl_tui.data.arrays import Floats, Ints
from pbrl_tui.explain.evidence import Evidence, RuleScores
from pbrl_tui.explain.figures import Plot, Series
from pbrl_tui.explain.words import listing
from pbrl_tui.store.versions import Version

SAMPLE = 4000
MAX_VERSIONS = 40
"""A figure over time shows this many of the learner's versions, evenly spread, and all of a person's."""
MOSTLY = 0.8


class Snapshot(NamedTuple):
    """A version, applied to a sample of the recorded steps."""

    version: Version
    fired: Ints
    reward: Floats


class Lineage(NamedTuple):
    """From one version to another. Rules count from 1."""

    flows: Floats
    """(old rules, new rules) the share of the steps that went from each to each."""
    splits: dict[int, list[int]]
    """The new rules that each old one was divided into."""
    merges: dict[int, list[int]]
    """The old rules that each new one was made from."""

    def lines(self) -> list[str]:
        splits = [f"Rule {old} split into {listing(new)}." for old, new in self.splits.items()]
        return splits + [f"Rules {listing(old)} merged into {new}." for new, old in self.merges.items()]


def snapshot(evidence: Evidence, version: Version, rows: Ints | None = None) -> Snapshot | None:
    """None if the version gives no finite reward on steps that were recorded after its time."""
    rules, rows = version.rules, _sample(np.arange(len(evidence.steps))) if rows is None else rows
    try:
        columns = {name: evidence.steps.columns[name][rows] for name in ("ended", *rules.needs)}
        return Snapshot(version, *rules.evaluate(columns))
    except RewardError:
        return None


def timeline(evidence: Evidence, versions: Sequence[Version], rows: Ints | None = None) -> list[Snapshot]:
    spread = np.linspace(0, len(versions) - 1, MAX_VERSIONS).round()
    shown = [each for i, each in enumerate(versions) if i in spread or each.author == "person"]
    return [found for each in shown[-2 * MAX_VERSIONS :] if (found := snapshot(evidence, each, rows))]


def lineage(old: Snapshot, new: Snapshot) -> Lineage:
    flows = np.zeros((len(old.version.rules.rules) + 1, len(new.version.rules.rules) + 1))
    np.add.at(flows, (old.fired, new.fired), 1 / max(len(old.fired), 1))
    flows = flows[:-1, :-1]  # without the absorbing states that no rule matches

    def parts(shares: Floats) -> dict[int, list[int]]:
        within = shares > MOSTLY * shares.sum(axis=0)
        return {i + 1: (np.flatnonzero(row) + 1).tolist() for i, row in enumerate(within) if row.sum() > 1}

    return Lineage(flows, parts(flows), parts(flows.T))


def estimate(scores: RuleScores, versions: Sequence[Version], rule: int) -> Plot:
    """What each version paid for the steps that a rule, counted from 0, decides now."""
    rows = _sample(np.flatnonzero(scores.index == rule))
    points = []
    for each in timeline(scores.evidence, versions, rows) if len(rows) else ():
        spreads = np.array([*(rule.spread or 0.0 for rule in each.version.rules.rules), 0.0])[each.fired]
        points.append((each.version.revision, each.reward.mean(), np.sqrt(each.reward.var() + np.mean(spreads**2))))
    revisions, means, spread = np.array(points).reshape(-1, 3).T
    note = "What each version paid for this rule's steps, with one standard deviation to either side."
    line = Series("", revisions, means, "line", spread)
    return Plot(f"Rule {rule + 1} over time", note, "revision", "reward", [line])


def _sample(rows: Ints) -> Ints:
    return rows if len(rows) <= SAMPLE else np.sort(np.random.default_rng(0).choice(rows, SAMPLE, replace=False))
