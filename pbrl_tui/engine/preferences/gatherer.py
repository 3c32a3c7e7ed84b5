"""Chooses pairs of clips, queues them for the teacher, and collects the answers."""

from functools import lru_cache

import numpy as np

from pbrl_tui.data.feedback import Clip
from pbrl_tui.data.recording import rewards
from pbrl_tui.data.steps import Steps
from pbrl_tui.engine.fit import learn
from pbrl_tui.engine.preferences.schedule import query_selection
from pbrl_tui.engine.session import Session
from pbrl_tui.errors import InputError
from pbrl_tui.reward.learners import FitResult
from pbrl_tui.reward.queries import choose
from pbrl_tui.settings import Teach
from pbrl_tui.store.queue import leases
from pbrl_tui.teachers import function, simulated

MAX_WHOLE_EPISODE = 500
DEFAULT_CLIP = 200
MIN_EPISODES = 4
"""A person is offered pairs as soon as a slow warm-up has made this many."""
NEWEST_CANDIDATES = 100
OTHER_CANDIDATES = 200
MAX_SKIPS = 4
"""A simulated teacher that cannot tell is shown at most this many more pairs for each label of the budget."""


class PreferenceGatherer:
    def __init__(self, session: Session, *, filmed_only: bool = False) -> None:
        """With `filmed_only`, episodes that cannot be shown are never offered."""
        self._run, self._filmed_only = session.run, filmed_only
        self._judge = session.judge
        self._settings = session.run.settings_as(Teach)
        self.fit: FitResult | None = None
        """The latest, which guides the choice of pairs."""
        self._batch_start = self._batch_end = 0
        self._steps = lru_cache(1)(lambda *_: self._run.episodes.recording().steps())

    @property
    def _clip(self) -> int | None:
        return self._settings.clip or (DEFAULT_CLIP if self._run.horizon > MAX_WHOLE_EPISODE else None)

    @property
    def ahead(self) -> int:
        """How many pairs to keep ready, so that no person waits for one."""
        return 2 + 2 * max(len(leases(self._run)), 1) if self._settings.needs_person else 0

    def start_batch(self) -> None:
        """The episodes since the last batch are the newest, which pairs should involve."""
        if len(self._run.episodes) > self._batch_end:
            self._batch_start, self._batch_end = self._batch_end, len(self._run.episodes)

    def poll(self, labels: int) -> bool:
        """Queue pairs, and take any answers that are ready. False if no pair is left to show."""
        waiting = self.queue_queries(labels)
        if self._settings.teacher == "function":
            self._ask_function()
        elif not self._settings.needs_person:  # people answer at their screens, in their own time
            simulated.answer(self._run, self._settings.teacher, self._settings.seed)
        return waiting

    def queue_queries(self, labels: int = 0) -> bool:
        """Queue pairs enough to reach `labels` labels, or to keep a person busy. False if nothing waits even so."""
        log, budget = self._run.labels, self._settings.labels
        with self._run.database.snapshot():
            used, waiting = log.used, len(log.waiting())
        wanted = min(self.ahead or labels - used, budget - used) - waiting
        if wanted <= 0 or (not labels and len(self._run.episodes) < MIN_EPISODES):
            return waiting > 0
        asked = [(pair.left, pair.right) for pair in log.offered()]
        if not self._clip:  # whole episodes may have been cut to one length
            asked = [(Clip(left.episode), Clip(right.episode)) for left, right in asked]
        if not self.ahead and len(asked) >= (1 + MAX_SKIPS) * budget:
            return False
        steps, rng = self.steps(), np.random.default_rng([self._settings.seed, len(asked)])
        candidates = self._candidates(steps, rng)
        if self.fit is None and len(self._run.versions):  # a resumed run
            self.fit = learn(self._run, steps)
        how, optimism = query_selection(self._settings), self._settings.optimism
        pairs = choose(
            how, self.fit, steps, candidates, asked, wanted, rng, fresh_from=self._batch_start, optimism=optimism
        )
        if not pairs and self._batch_start:  # the newest batch is used up
            self._batch_start = 0
            return self.queue_queries(labels)
        version = self._run.versions.latest()
        learnt = rewards(version.rules, steps)[1] if version and version.labels else None
        with self._run.database.transaction():
            for pair in pairs:
                left, right = equally_long(steps, *(pair if rng.random() < 0.5 else pair[::-1]))
                lead = None if learnt is None else np.subtract(*steps.totals(learnt, [left, right])).round(9)
                log.offer(left, right, None if lead is None else float(1 + np.sign(lead)) / 2)
        return bool(waiting or pairs)

    def steps(self) -> Steps:
        return self._steps(len(self._run.episodes), self._run.horizon)

    def _ask_function(self) -> None:
        if self._judge:
            function.answer(self._run, self._judge, self.steps())
        elif self._run.labels.waiting():
            raise InputError("This run's teacher is a Python function. Give it as teacher= to pbrl_tui.teach.")

    def _candidates(self, steps: Steps, rng: np.random.Generator) -> list[Clip]:
        """The newest clips and a sample of the rest. Clips tile each episode, so one can be compared more than once."""
        episodes = self._run.episodes.filmed() if self._filmed_only else range(steps.episodes)
        clips = [Clip(episode) for episode in episodes]
        if length := self._clip:
            taken, absorbing_steps = steps.lengths.tolist(), steps.absorbing_steps.tolist()
            most = self._settings.effective_horizon
            clips = [
                Clip(e, start, length) for e in episodes for start in starts(taken[e], absorbing_steps[e], length, most)
            ]
        newest = 0 if self._settings.from_ else NEWEST_CANDIDATES
        older = max(len(clips) - newest, 0)
        sample = rng.permutation(older)[: NEWEST_CANDIDATES + OTHER_CANDIDATES - newest]
        return [clips[i] for i in np.sort(sample)] + clips[older:]


def equally_long(steps: Steps, left: Clip, right: Clip) -> tuple[Clip, Clip]:
    """Two whole episodes are cut to the shorter, so that neither gains or loses by where the other was truncated."""
    shorter, longer = sorted(
        int(steps.lengths[clip.episode] + steps.absorbing_steps[clip.episode]) for clip in (left, right)
    )
    if left.length or shorter == longer:
        return left, right
    return Clip(left.episode, 0, shorter), Clip(right.episode, 0, shorter)


def starts(taken: int, absorbing_steps: int, length: int, max_absorbing: int = 100) -> list[int]:
    """Where an episode's clips start. Each ending gets as many absorbing steps, so that endings compare."""
    end = taken + min(absorbing_steps, length // 2, max_absorbing)
    found = range(end - length, -1, -length)[::-1]
    return sorted({0, *found}) if taken >= length or not found else list(found)
