"""Trains a run's agent on the run's current reward, and keeps the folder up to date as it goes."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from pbrl_dsl import Rules
from pbrl_tui.agents.policy import Policy, Standardiser
from pbrl_tui.agents.rl.collector import RolloutCollector, Transitions
from pbrl_tui.agents.rl.exploration import EzGreedy
from pbrl_tui.data.episodes import Episode
from pbrl_tui.engine.evaluate import fresh_seeds, returns, rollouts, score_beside_random, validation_seeds
from pbrl_tui.engine.session import Session, Stopped, Summary
from pbrl_tui.errors import PbrlError, RunError
from pbrl_tui.settings import Training
from pbrl_tui.store.files import load_arrays, save_arrays
from pbrl_tui.store.run import CHECKPOINT, POLICY

if TYPE_CHECKING:
    from pbrl_tui.agents.rl.agent import Agent

WARM_UP_STEPS = 2000
WARM_UP_EPISODES = 20
FIRST_EPISODES = 4
TEND_EVERY = 0.2
SAVE_EVERY = 5.0
VALIDATION_EPISODES = 15
PATIENCE = 0.25
"""Left to itself, training ends when this last share of it has brought no real gain."""
REAL_GAIN = 0.02
"""As a share of all that the agent has gained over random actions."""
LONGEST = 4
"""Nor does it run to more than this many times its planned length."""
STORED_IN_FULL = 500_000
"""After this many steps a falling share of episodes is stored, so a run never holds more than three times as many."""


class Trainer:
    """A context manager: however the run ends, all that can be saved is."""

    def __init__(self, session: Session, *, own_reward: bool = False, film: bool = False, store: bool = True) -> None:
        """`own_reward` declares a baseline on the true reward. Without `store`, episodes stay in `unstored`."""
        self._session, self._run, self._task = session, session.run, session.task
        self._settings = session.run.settings_as(Training)
        self._baseline = self._run.truth if own_reward else None
        self._own_reward, self._store = own_reward and not self._baseline, store
        checkpoint = self._run.folder / CHECKPOINT
        self._saved: dict[str, Any] = load_arrays(checkpoint) if store and checkpoint.is_file() else {}
        self.step = self._saved_step = int(self._saved.get("step", 0))
        self.planned = 0
        self.on_tend: Callable[[], None] = lambda: None
        """Called a few times a second while the agent trains."""
        self.unstored: list[tuple[Episode, int]] = []
        self._rng = np.random.default_rng([self._settings.seed, self.step, len(self._run.episodes)])
        self._film = film
        self._warm_up: list[Transitions] = []
        self._revision = -1
        self._credit = self._tended = 0.0
        self._save_at = time.monotonic() + SAVE_EVERY

    def __enter__(self) -> Self:
        self._task.observe(self._run.episodes.recording().episodes)
        with ExitStack() as stack:
            stack.enter_context(threadpool_limits(1))
            self.copies = stack.enter_context(closing(self._session.copies(film=self._film)))
            self.collector = RolloutCollector(self.copies, self._rng, own_reward=self._own_reward, film=self._film)
            self._exploration = EzGreedy(self._task.actions, self._rng, self._task.horizon, self.copies.count)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self._flush()
            if kind is None or issubclass(kind, Stopped | PbrlError):
                self.save(policy=kind is not None)
        finally:
            self._close()

    def warm_up(self, episodes: int = 0) -> None:
        """Wander at random, for the first pairs and the first batches, unless a checkpoint has done so."""
        if self._saved or self.step:
            return
        self._session.report("Playing random episodes", self.step, self.planned)
        episodes = episodes or min(
            WARM_UP_EPISODES, max(WARM_UP_EPISODES // 2, 4 * WARM_UP_STEPS // self._task.horizon)
        )
        played, due = 0, time.monotonic() + 1
        while self.step < WARM_UP_STEPS or played < episodes or self.step % self.collector.stride:
            self._warm_up.append(self.collector.step(self._exploration.alone()))
            played += len(self.collector.finished)
            self._count(self.copies.count)
            if time.monotonic() > due:  # a person need not wait for the rest of a slow warm-up
                self._flush()
                self._session.report(f"Playing random episodes: {played} so far", self.step, self.planned)
                self._session.check()
                if played >= FIRST_EPISODES:
                    self.on_tend()
                due = time.monotonic() + TEND_EVERY
        self.collector.filmed = min(self.collector.filmed, 2)
        self._flush()

    @cached_property
    def agent(self) -> "Agent":
        """The first use loads torch."""
        self.warm_up()
        self._session.report("Preparing the agent", self.step, self.planned)
        from pbrl_tui.agents.rl.agent import Agent

        if self._saved:
            self._standardise = Standardiser(self._saved["centre"], self._saved["scale"])
        else:
            self._standardise = Standardiser.of(np.concatenate([step.next_inputs for step in self._warm_up]))
        agent = Agent(self.collector, self._exploration, self._standardise, self._settings, self._rng)
        if self._saved:
            agent.restore(self._saved)
        agent.remember(self._warm_up)
        self._saved, self._warm_up = {}, []
        return agent

    def train(self, until: int, episodes: int = 0) -> None:
        """Train up to step `until`, and on until the run has this many `episodes`."""
        while self.step < until or (episodes and len(self._run.episodes) + len(self.unstored) < episodes):
            self._follow()
            self.agent.advance()
            self._count(self.collector.stride)
            if time.monotonic() > self._tended + TEND_EVERY:
                self._tend()
        self._flush()

    def finish(self, least: int) -> Summary:
        """Train on to `steps`, or else to `least` and then while it helps. Keep the best policy by the last rules."""
        self.warm_up()
        self.collector.filmed = 0
        fixed = self._settings.steps
        self.planned = max(least if fixed is None else fixed, self.step)
        longest = max(least * LONGEST, self.step) if fixed is None else self.planned
        stride = max(self.planned // 25, VALIDATION_EPISODES * self._task.horizon // 2)
        self.train(self.planned // 2)
        basis, best, best_return = (-1, -1), self._kept(), -np.inf
        while True:
            self._tend()
            self._follow()
            policy = self.agent.policy()
            episodes = self._validate(policy)
            while basis != (self._revision, self._task.horizon):  # judge the best policy afresh; allow time to adapt
                basis, gained_at = (self._revision, self._task.horizon), self.step
                floor = self._earned(self._validate(None))
                best_return = mark = self._earned(self._validate(best)) if best else -np.inf
            earned = self._earned(episodes)
            self._session.record("trial_return", self.step, earned)
            if earned >= best_return:
                best, best_return = policy, earned
                best.save(self._run.folder / POLICY)
                self._run.meta.best_step = self.step
            if earned > mark + REAL_GAIN * abs(earned - floor):
                mark, gained_at = earned, self.step
            if fixed is None:
                self.planned = min(max(self.planned, round(gained_at / (1 - PATIENCE))), longest)
            if self.step >= self.planned:
                break
            self.train(min(self.step + stride, self.planned))
        self._session.report("Scoring the agent", self.step, self.step)
        assert best
        seeds = fresh_seeds(self._settings.seed, self._settings.evaluation)
        summary = score_beside_random(self.copies, best, seeds, self._run.truth, self._rules)
        if not self._rules:  # a baseline is taught the true reward
            summary |= {name.replace("return", "rules_return"): v for name, v in summary.items() if "return" in name}
        facts = {"revision": self._revision, "gradient_steps": self.agent.gradient_steps}
        return {"rules_return": round(best_return, 4)} | summary | facts

    def save(self, *, policy: bool = True) -> None:
        """Write a checkpoint, if the agent has learnt anything since the last."""
        started = time.monotonic()
        if self._store and "agent" in vars(self) and self.step != self._saved_step:
            state = {"step": self.step, **asdict(self._standardise), **self.agent.state()}
            save_arrays(self._run.folder / CHECKPOINT, state)
            self._saved_step = self.step
            if policy and self._run.meta.best_step is None:
                self.agent.policy().save(self._run.folder / POLICY)
        self._save_at = time.monotonic() + max(SAVE_EVERY, 30 * (time.monotonic() - started))

    def save_if_due(self) -> None:
        if time.monotonic() > self._save_at:
            self.save()

    def _follow(self) -> None:
        """Bring the agent up to the run's latest reward."""
        if (revision := len(self._run.versions)) != self._revision:
            version = self._run.versions.get(revision)
            self._rules: Rules | None = version.rules if version else self._baseline
            self.agent.follow(self._rules)
            self._revision = revision

    def _validate(self, policy: Policy | None) -> list[Episode]:
        """The episodes on which a policy, or random actions, is compared with others."""
        episodes = rollouts(self.copies, policy, validation_seeds(VALIDATION_EPISODES))
        if self.copies.profile.sharing != "process":
            self.collector.restart()
            self.agent.memory.cut(np.ones(self.copies.count, bool))
        return episodes

    def _earned(self, episodes: list[Episode]) -> float:
        """The mean return by the reward that the agent trains on."""
        return float(returns(self._task, episodes, self._rules).mean())

    def _kept(self) -> Policy | None:
        path = self._run.folder / POLICY
        return Policy.load(path) if self._run.meta.best_step is not None and path.exists() else None

    def _count(self, steps: int) -> None:
        self.step += steps
        self._task.observe(self.collector.finished)
        for episode in self.collector.finished:
            if self._own_reward and not np.isfinite(episode.own_return):
                raise RunError(f"{self._task.id} gave a reward that is NaN or infinite. Mend it, or train on rules.")
            self._credit += min(STORED_IN_FULL / self.step, 1) ** 1.5
            if self._credit >= 1:
                self._credit -= 1
                self.unstored.append((episode, self.step))
        self.collector.finished.clear()

    def _flush(self) -> None:
        if self._task.horizon != self._run.meta.horizon:
            self._run.meta.horizon = self._task.horizon
        if self._store and self.unstored:
            episodes, steps = zip(*self.unstored, strict=True)
            self.unstored = []
            self._run.episodes.add(episodes, steps)

    def _tend(self) -> None:
        with self._run.database.transaction():
            self._flush()
            self._session.report("Training", self.step, max(self.planned, self.step))
        self._session.check()
        self.on_tend()
        self.save_if_due()
        self._tended = time.monotonic()
