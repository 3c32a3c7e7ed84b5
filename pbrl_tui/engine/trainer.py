"""Trains a run's agent on the run's current reward, and keeps the folder up to date as it goes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from threadpoolctl import threadpool_limits

from pbrl_dsl import Rules
from pbrl_tui.agents.policy import Policy
from pbrl_tui.agents.rl.collector import RolloutCollector, Transitions
from pbrl_tui.data.episodes import Episode
from pbrl_tui.engine.evaluate import fresh_seeds, returns, rollouts, score_beside_random, validation_seeds
from pbrl_tui.engine.session import Session, Stopped, Summary
from pbrl_tui.engine.stopping import MAX_EXTENSION, EarlyStopping
from pbrl_tui.errors import PbrlError, RunError
from pbrl_tui.settings import Training
from pbrl_tui.store.files import load_arrays, save_arrays
from pbrl_tui.store.run import CHECKPOINT, POLICY

if TYPE_CHECKING:
    from pbrl_tui.agents.rl.agent import Agent

WARM_UP_STEPS = 2000
WARM_UP_EPISODES = (10, 20)
POLL_SECONDS = 0.2
SAVE_SECONDS = 5.0
VALIDATION_EPISODES = 15
STORED_IN_FULL = 500_000
"""After this many steps a falling share of episodes is stored, so a run never holds more than three times as many."""


class Trainer:
    """An `EpisodeSource`, and a context manager: however the run ends, all that can be saved is."""

    def __init__(
        self, session: Session, min_steps: int, *, own_reward: bool = False, film: bool = False, store: bool = True
    ) -> None:
        """`own_reward` declares a baseline on the true reward. Without `store`, episodes stay in `unstored`."""
        self._session, self._run, self._task = session, session.run, session.task
        self._settings = settings = session.run.settings_as(Training)
        self._rules: Rules | None = self._run.truth if own_reward else None
        self._own_reward, self._film, self._store = own_reward and not self._rules, film, store
        checkpoint = self._run.folder / CHECKPOINT
        self._saved = load_arrays(checkpoint) if store and checkpoint.is_file() else {}
        self.step = self._saved_step = int(self._saved.get("step", 0))
        planned = min_steps if settings.steps is None else settings.steps
        self._stopping = EarlyStopping(planned, planned * (MAX_EXTENSION if settings.steps is None else 1))
        self.unstored: list[tuple[Episode, int]] = []
        self._rng = np.random.default_rng([settings.seed, self.step, len(self._run.episodes)])
        self._warm_up: list[Transitions] = []
        self._revision = -1
        self._best_return = -np.inf
        self._credit = self._poll_at = 0.0
        self._save_at = time.monotonic() + SAVE_SECONDS

    def __enter__(self) -> Self:
        self._task.observe(self._run.episodes.recording().episodes)
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))
            self._copies = stack.enter_context(closing(self._session.copies(film=self._film)))
            self._collector = RolloutCollector(
                self._copies, self._rng, own_reward=self._own_reward, film=self._film, start=self._session.start
            )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            self._flush()
            if kind is None or issubclass(kind, Stopped | PbrlError):
                self._save(policy=kind is not None)

    def advance(self, step: int, episodes: int = 0) -> Iterator[None]:
        yield from self._play_first_episodes(episodes)
        while self._has_reward and (self.step < step or len(self._run.episodes) + len(self.unstored) < episodes):
            self._set_reward()
            self._agent.advance()
            self._count(self._collector.stride)
            yield from self._poll("Training")
        self._flush()

    def idle(self) -> None:
        _ = self._agent  # this loads torch
        if time.monotonic() > self._save_at:
            self._save()

    def finish(self) -> Iterator[None]:
        """Train to the planned step and on while that helps, keeping the best policy by the latest rules."""
        yield from self._play_first_episodes()
        self._collector.filmed, stopping, path = 0, self._stopping, self._run.folder / POLICY
        stopping.planned, stopping.limit = max(stopping.planned, self.step), max(stopping.limit, self.step)
        interval = max(stopping.planned // 25, VALIDATION_EPISODES * self._task.horizon // 2)
        yield from self.advance(stopping.planned // 2)
        self._set_reward()
        best = Policy.load(path) if self._run.meta.best_step is not None and path.exists() else None
        judged_by = None
        while True:
            yield from self._poll("Training", now=True)
            self._set_reward()
            policy = self._agent.policy()
            episodes = self._validate(policy)
            while judged_by != (self._revision, self._task.horizon):
                judged_by = self._revision, self._task.horizon
                self._best_return = self._mean_return(self._validate(best)) if best else -np.inf
                stopping.restart(self.step, self._mean_return(self._validate(None)), self._best_return)
            earned = self._mean_return(episodes)
            self._session.record("trial_return", self.step, earned)
            if earned >= self._best_return:
                best, self._best_return = policy, earned
                best.save(path)
                self._run.meta.best_step = self.step
            stopping.observe(self.step, earned)
            if self.step >= stopping.planned:
                return
            yield from self.advance(min(self.step + interval, stopping.planned))

    def summary(self) -> Summary:
        """Score the best policy on fresh episodes."""
        self._session.report("Scoring the agent", self.step, self.step)
        best, seeds = (
            Policy.load(self._run.folder / POLICY),
            fresh_seeds(self._settings.seed, self._settings.evaluation),
        )
        scores = score_beside_random(self._copies, best, seeds, self._run.truth, self._rules)
        if not self._rules:  # a baseline is taught the true reward
            scores |= {name.replace("return", "rules_return"): v for name, v in scores.items() if "return" in name}
        facts = {"revision": self._revision, "gradient_steps": self._agent.gradient_steps}
        return {"rules_return": round(self._best_return, 4)} | scores | facts

    @property
    def _has_reward(self) -> bool:
        return bool(self._own_reward or self._rules or len(self._run.versions))

    @cached_property
    def _agent(self) -> "Agent":
        self._session.report("Preparing the agent", self.step, self._stopping.planned)
        from pbrl_tui.agents.rl.agent import Agent

        agent = Agent(self._collector, self._settings, self._rng, self._warm_up, self._saved)
        if self._collector.start and not self._saved:  # training must beat the starting policy to replace it
            agent.policy().save(self._run.folder / POLICY)
            self._run.meta.best_step = self.step
        self._saved, self._warm_up = {}, []
        return agent

    def _play_first_episodes(self, episodes: int = 0) -> Iterator[None]:
        """Gather the first clips and the first batches, unless a checkpoint holds them."""
        if self.step:
            return
        playing = "Playing the starting policy" if self._collector.start else "Playing random episodes"
        self._session.report(playing, self.step, self._stopping.planned)
        episodes = episodes or int(np.clip(4 * WARM_UP_STEPS // self._task.horizon, *WARM_UP_EPISODES))
        played, self._poll_at = 0, time.monotonic() + 1  # a quick warm-up is over before the first pairs are chosen
        while self.step < WARM_UP_STEPS or played < episodes or self.step % self._collector.stride:
            self._warm_up.append(self._collector.warm_up_step())
            played += len(self._collector.finished)
            self._count(self._copies.count)
            yield from self._poll(f"{playing}: {played} so far")
        self._collector.filmed = min(self._collector.filmed, 2)

    def _set_reward(self) -> None:
        if (revision := len(self._run.versions)) != self._revision:
            version = self._run.versions.get(revision)
            self._rules, self._revision = version.rules if version else self._rules, revision
            self._agent.buffer.relabel(self._rules)

    def _validate(self, policy: Policy | None) -> list[Episode]:
        """The episodes on which a policy, or random actions, is compared with others."""
        episodes = rollouts(self._copies, policy, validation_seeds(VALIDATION_EPISODES))
        if self._copies.profile.sharing != "process":
            self._collector.restart()
            self._agent.buffer.cut(np.ones(self._copies.count, bool))
        return episodes

    def _mean_return(self, episodes: list[Episode]) -> float:
        return float(returns(self._task, episodes, self._rules).mean())

    def _count(self, steps: int) -> None:
        self.step += steps
        self._task.observe(self._collector.finished)
        for episode in self._collector.finished:
            if self._own_reward and not np.isfinite(episode.own_return):
                raise RunError(f"{self._task.id} gave a reward that is NaN or infinite. Mend it, or train on rules.")
            self._credit += min(STORED_IN_FULL / self.step, 1) ** 1.5
            if self._credit >= 1:
                self._credit -= 1
                self.unstored.append((episode, self.step))
        self._collector.finished.clear()

    def _poll(self, message: str, *, now: bool = False) -> Iterator[None]:
        """A few times a second: store what is new, heed a request to stop, and yield."""
        if now or time.monotonic() > self._poll_at:
            with self._run.database.transaction():
                self._flush()
                self._session.report(message, self.step, max(self._stopping.planned, self.step))
            self._session.check()
            yield
            if time.monotonic() > self._save_at:
                self._save()
            self._poll_at = time.monotonic() + POLL_SECONDS

    def _flush(self) -> None:
        if self._task.horizon != self._run.horizon:
            self._run.meta.horizon = self._task.horizon
        if self._store and self.unstored:
            episodes, steps = zip(*self.unstored, strict=True)
            self.unstored = []
            self._run.episodes.add(episodes, steps)

    def _save(self, *, policy: bool = True) -> None:
        """Write a checkpoint, if the agent has learnt anything since the last."""
        started = time.monotonic()
        if self._store and "_agent" in vars(self) and self.step != self._saved_step:
            save_arrays(self._run.folder / CHECKPOINT, {"step": self.step, **self._agent.state()})
            self._saved_step = self.step
            if policy and self._run.meta.best_step is None:
                self._agent.policy().save(self._run.folder / POLICY)
        self._save_at = time.monotonic() + max(SAVE_SECONDS, 30 * (time.monotonic() - started))
