"""The teacher's side of `teach`: offers pairs, waits for their labels, and keeps the rules up to date with them."""

import time
from collections.abc import Callable

import numpy as np

from pbrl_tui.data.feedback import Clip
from pbrl_tui.data.recording import rewards
from pbrl_tui.data.steps import Steps
from pbrl_tui.engine.fit import learn, refit
from pbrl_tui.engine.session import Session, Stopped
from pbrl_tui.reward.learners import FitResult
from pbrl_tui.reward.queries import choose
from pbrl_tui.reward.smooth.distil import effective_horizon
from pbrl_tui.settings import Teach
from pbrl_tui.store.edits import current, needs_refit
from pbrl_tui.teachers.teacher import teacher_of

MAX_WHOLE_EPISODE = 500
DEFAULT_CLIP = 200
NEWEST_CANDIDATES = 100
OTHER_CANDIDATES = 200
MAX_SKIPS = 4
"""A simulated teacher that cannot tell is shown at most this many more pairs for each label of the budget."""
POLL = 0.1


class PreferenceGatherer:
    def __init__(self, session: Session, *, filmed_only: bool = False) -> None:
        """With `filmed_only`, episodes that cannot be shown are never offered."""
        self._session, self._run, self._filmed_only = session, session.run, filmed_only
        self._settings = session.run.settings_as(Teach)
        self.teacher = teacher_of(self._run)
        self.fresh_from = 0
        """The first episode of the newest batch."""
        self.step = 0
        self._fitted: FitResult | None = None
        self._steps: Steps | None = None
        self._steps_of = (0, 0)
        """The number of episodes and the horizon that `_steps` was made for."""

    @property
    def _clip(self) -> int | None:
        return self._settings.clip or (DEFAULT_CLIP if self._run.horizon > MAX_WHOLE_EPISODE else None)

    def offer(self, labels: int = 0) -> bool:
        """Queue pairs enough to reach `labels` labels, or to keep a person busy. False if nothing waits even so."""
        log, budget = self._run.labels, self._settings.labels
        with self._run.database.snapshot():
            used, waiting = log.used, len(log.waiting())
        wanted = min(self.teacher.ahead or labels - used, budget - used) - waiting
        if wanted <= 0:
            return waiting > 0
        asked = [(pair.left, pair.right) for pair in log.offered()]
        if not self._clip:  # whole episodes may have been cut to one length
            asked = [(Clip(left.episode), Clip(right.episode)) for left, right in asked]
        if not self.teacher.ahead and len(asked) >= (1 + MAX_SKIPS) * budget:
            return False
        steps, rng = self._current_steps(), np.random.default_rng([self._settings.seed, len(asked)])
        candidates = self._candidates(steps, rng)
        if self._fitted is None and len(self._run.versions):  # a resumed run
            self._fitted = learn(self._run, steps)
        how, optimism = self._settings.pair_choice, self._settings.optimism
        pairs = choose(
            how, self._fitted, steps, candidates, asked, wanted, rng, fresh_from=self.fresh_from, optimism=optimism
        )
        if not pairs and self.fresh_from:  # the newest batch is used up
            self.fresh_from = 0
            return self.offer(labels)
        version = self._run.versions.latest()
        learnt = rewards(version.rules, steps)[1] if version and version.labels else None
        with self._run.database.transaction():
            for pair in pairs:
                left, right = equally_long(steps, *(pair if rng.random() < 0.5 else pair[::-1]))
                lead = None if learnt is None else np.subtract(*steps.totals(learnt, [left, right])).round(9)
                log.offer(left, right, None if lead is None else float(1 + np.sign(lead)) / 2)
        return bool(waiting or pairs)

    def ask(self, labels: int, while_waiting: Callable[[], None]) -> None:
        """Return once there are this many labels, or no pair is left to show."""
        log = self._run.labels
        edition, heard = log.edition, time.monotonic()
        while log.used < labels and self.offer(labels):
            self.teacher.answer()
            self._session.check()
            if log.edition != edition:
                edition, heard = log.edition, time.monotonic()
                if self.teacher.ahead and self._settings.learner != "paper":  # there is time to spare
                    self.refit()
                continue
            if time.monotonic() > heard + self._settings.idle:
                raise Stopped("No label came for a long time, so the engine saved the run and left.")
            self._session.report("Waiting for your labels", self.step, state="waiting")
            while_waiting()
            self.attend()
            time.sleep(POLL if time.monotonic() < heard + 30 else 5 * POLL)

    def attend(self) -> None:
        """Keep a person in pairs, and answer their edits and second thoughts."""
        self.offer()
        latest, over = current(self._run), self._run.labels.used >= self._settings.labels
        if latest and (latest.author == "person" or over):
            self.refit()

    def refit(self) -> None:
        """Learn the rules again, unless they already rest on the labels as they stand."""
        if needs_refit(self._run):
            self._fitted = refit(self._run, self._current_steps(), self.step)

    def _current_steps(self) -> Steps:
        now = len(self._run.episodes), self._run.horizon
        if self._steps is None or self._steps_of != now:
            self._steps, self._steps_of = self._run.episodes.recording().steps(), now
        return self._steps

    def _candidates(self, steps: Steps, rng: np.random.Generator) -> list[Clip]:
        """The newest clips and a sample of the rest. Clips tile each episode, so one can be compared more than once."""
        episodes = self._run.episodes.filmed() if self._filmed_only else range(steps.episodes)
        clips = [Clip(episode) for episode in episodes]
        if length := self._clip:
            taken, absorbing_steps = steps.lengths.tolist(), steps.absorbing_steps.tolist()
            gamma = self._settings.gamma
            clips = [
                Clip(e, start, length)
                for e in episodes
                for start in starts(taken[e], absorbing_steps[e], length, gamma)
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


def starts(taken: int, absorbing_steps: int, length: int, gamma: float = 0.99) -> list[int]:
    """Where an episode's clips start. Every ending is followed by the same rest, so that endings can be compared."""
    end = taken + min(absorbing_steps, length // 2, effective_horizon(gamma))
    found = range(end - length, -1, -length)[::-1]
    return sorted({0, *found}) if taken >= length or not found else list(found)
