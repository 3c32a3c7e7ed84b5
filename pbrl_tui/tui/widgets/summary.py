"""What a run has learnt so far, worked out for the panels beside the clips."""

from dataclasses import dataclass, replace

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.recording import Recording, rewards
from pbrl_tui.engine.preferences.schedule import query_selection
from pbrl_tui.errors import RunError
from pbrl_tui.explain.figures import binned
from pbrl_tui.reward.progress import LabelProgress, progress
from pbrl_tui.settings import Teach
from pbrl_tui.store.labels import Pair
from pbrl_tui.store.run import Run

_MAX_EPISODES = 400
_MAX_STEPS = 100_000
_POINTS = 40


@dataclass(frozen=True)
class Summary:
    rules: Rules | None
    progress: LabelProgress
    latest: Pair | None
    """The newest labelled pair."""
    newest_episode: int | None
    """The latest that has a film, where the run keeps films; otherwise the latest of all."""
    curve: tuple[list[float], list[float]]
    """Steps, and the mean return of the episodes around each."""


class SummaryReader:
    """Works from an even sample of the episodes, so that a long run costs no more to watch than a short one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._sample: dict[int, Episode] = {}
        self._stride = 1

    def read(self, *, true_reward: bool) -> Summary:
        version, labelled = self._run.versions.latest(), self._run.labels.labelled()
        rules = version.rules if version and (version.labels or version.author == "person") else None
        history = [(pair.predicted, pair.preference) for pair in labelled if pair.preference is not None]
        newest = max(self._run.episodes.filmed() or range(len(self._run.episodes))[-1:], default=None)
        settings = self._run.settings
        hard = isinstance(settings, Teach) and query_selection(settings) == "informative"
        curve = self._curve(None if true_reward else rules) if rules or true_reward else ([], [])
        return Summary(rules, progress(history, hard=hard), labelled[-1] if labelled else None, newest, curve)

    def _curve(self, rules: Rules | None) -> tuple[list[float], list[float]]:
        """By `rules`, or else by the true reward."""
        run, ended_at = self._run, self._run.episodes.ended_at()
        if not any(ended_at):
            return [], []
        while len(ended_at) > self._stride * max(min(_MAX_EPISODES, _MAX_STEPS * len(ended_at) // max(ended_at)), 8):
            self._stride *= 2
        numbers = range(0, len(ended_at), self._stride)
        self._sample = {n: self._sample.get(n) or replace(run.episodes[n], film=()) for n in numbers}
        recording = Recording(run.features, run.horizon, list(self._sample.values()))
        steps = recording.steps()
        try:
            earned = rewards(rules, steps)[1] if rules else recording.true_rewards(run.truth)
        except RunError:  # the engine meets the same step, and reports it
            earned = None
        if earned is None:
            return [], []
        points = np.column_stack([ended_at[:: self._stride], steps.totals(earned)])
        means = binned(points, min(-(-len(points) // 4), _POINTS))
        return means[:, 0].tolist(), means[:, 1].tolist()
