"""Finds out what an environment does, by trying it as training will use it."""

import signal
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.episodes import Episode
from pbrl_tui.envs import load
from pbrl_tui.envs.faults import described
from pbrl_tui.envs.frames import NoPicture
from pbrl_tui.envs.profile import Profile
from pbrl_tui.envs.recorder import EpisodeRecorder, missing_info, read_info
from pbrl_tui.envs.task import DEFAULT_HORIZON, Task
from pbrl_tui.envs.worker import Poll, Worker
from pbrl_tui.errors import PbrlError
from pbrl_tui.settings import Environment

DEFAULT_COPIES = 5
TRIAL_STEPS, TRIAL_SECONDS = 1000, 1.0
SEARCH_STEPS, SEARCH_SECONDS = 5000, 5.0
"""How long to look for a time limit that is not declared, or for a key of `info` that has not appeared."""
TRACE_STEPS, TRACE_SECONDS = 200, 0.3
SWAP_TRIALS = 12
MAKE_SECONDS = 600


class Trial(NamedTuple):
    task: Task
    profile: Profile
    episodes: list[Episode]
    numbers_in_info: list[str]
    stray: str
    """An observed value that lay outside the bounds of its `Box`, if any did."""


class Rendering(NamedTuple):
    problem: str | None = None
    """Why there is no video: empty if the environment simply does not draw, and None if there is video."""
    shape: tuple[int, ...] = ()
    seconds: float = 0.0


def probe(environment: Environment, poll: Poll | None = None) -> Trial:
    """Raises the cause, with its fix, if the environment cannot be taught. With `copies=1`, no two copies coexist."""
    with closing(Worker(environment, poll)) as first:
        trial = first.call(_trial, environment)
        task, profile = trial.task, trial.profile
        steps = profile.affordable(TRACE_STEPS, TRACE_SECONDS)
        alone = first.call(_trace, 1, steps)
        if environment.copies == 1:
            repeatable = first.call(_trace, 1, steps) == alone
            return trial._replace(profile=replace(profile, repeatable=repeatable, reason="copies=1 is set"))
        with closing(Worker(environment, poll)) as second:
            try:
                second.call(add_recorders, task, 1)
                profile = replace(profile, repeatable=second.call(_trace, 1, steps) == alone)
                disturbed = _disturbs(first, second, task, profile.repeatable, min(steps, 10))
            except PbrlError as error:
                profile = replace(profile, reason=f"a second copy fails: {error.args[0].rstrip('.')}")
                return trial._replace(profile=profile)
        if disturbed:
            return trial._replace(profile=replace(profile, reason="copies drive one and the same world"))
        reason = "episodes do not repeat, so it cannot be told whether copies disturb each other"
        if profile.repeatable:
            try:
                reason = "" if first.call(_traces_in_company, 1, steps) == [alone] * 2 else "copies disturb each other"
            except PbrlError as error:
                reason = f"a second copy in one process fails: {error.args[0].rstrip('.')}"
    return trial._replace(profile=replace(profile, sharing="machine" if reason else "process", reason=reason))


def describe(environment: Environment, poll: Poll | None = None) -> Task:
    """What an environment says of itself, without taking a step in it."""
    with closing(Worker(environment, poll)) as worker:
        return worker.call(_described, environment)


def probe_rendering(task: Task, poll: Poll | None = None) -> Rendering:
    try:
        with closing(Worker(task.environment, poll)) as worker:
            return worker.call(_rendering, task)
    except PbrlError as error:
        return Rendering(str(error.args[0]))


def try_rendering(recorder: EpisodeRecorder) -> Rendering:
    """Draw the first few steps of an episode."""
    rng, seconds = np.random.default_rng(0), 0.0
    try:
        recorder.reset(0)
        for _ in range(10):
            frame, started = recorder.frame(), time.perf_counter()
            if (frame != frame[0, 0]).any():
                recorder.frame()
                return Rendering(None, frame.shape, time.perf_counter() - started)
            if recorder.step(recorder.task.random_action(rng)):
                break
    except NoPicture:
        return Rendering("")
    except PbrlError as error:
        cause = error.__cause__
        return Rendering(
            "" if isinstance(cause, NotImplementedError) else f"Drawing fails: {described(cause or error)}."
        )
    return Rendering(f"{recorder.task.id} draws only blank frames.", frame.shape, seconds)


def add_recorders(
    recorders: list[EpisodeRecorder], task: Task, count: int, *, render: bool = False, film: bool = False
) -> None:
    signal.alarm(max(task.environment.timeout, MAKE_SECONDS))
    try:
        recorders += (EpisodeRecorder(task, render=render, film=film) for _ in range(count))
    finally:
        signal.alarm(0)


def _described(recorders: list[EpisodeRecorder], environment: Environment) -> Task:
    signal.alarm(max(environment.timeout, MAKE_SECONDS))
    env = load.make(load.locate(environment))
    recorders.append(EpisodeRecorder(task := Task(environment, env), env))
    signal.alarm(0)
    return task


def _rendering(recorders: list[EpisodeRecorder], task: Task) -> Rendering:
    add_recorders(recorders, task, 1, render=True)
    return try_rendering(recorders[0])


def _trial(recorders: list[EpisodeRecorder], environment: Environment) -> Trial:
    """Play at random until an episode is cut, or for long enough to know that they end by themselves."""
    task = _described(recorders, environment)
    recorder, rng, seeds = recorders[0], np.random.default_rng(0), count()
    task.limit = task.declared_limit or SEARCH_STEPS
    episodes: list[Episode] = []
    info: dict[str, Any] = {}
    durations: list[float] = []
    recorder.reset(next(seeds))
    started = time.perf_counter()
    for steps in count(1):
        action, before = task.random_action(rng), time.perf_counter()
        episode = recorder.step(action)
        durations.append(time.perf_counter() - before)
        info |= recorder.info
        if episode:
            episodes.append(episode)
            recorder.reset(next(seeds))
        unseen = [key for key in environment.info if key not in info]
        searching = unseen or not (task.declared_limit or episodes)
        max_steps, max_seconds = (SEARCH_STEPS, SEARCH_SECONDS) if searching else (TRIAL_STEPS, TRIAL_SECONDS)
        late = time.perf_counter() > started + max_seconds and (episodes or not unseen)
        if (
            late
            or (steps >= max_steps and (episodes or not unseen))
            or (episode and not (episode.terminated or unseen))
        ):
            break
    if unseen:
        raise missing_info(unseen[0], info)
    if not task.declared_limit:  # an episode that truncates itself shows the limit
        own = [len(episode) for episode in episodes if not episode.terminated and len(episode) < SEARCH_STEPS]
        task.limit = max([DEFAULT_HORIZON, *own])
    task.observe(episodes)
    rows = np.vstack([*(episode.rows for episode in episodes), *recorder.rows])
    profile = Profile(float(np.median(durations)))
    return Trial(task, profile, episodes, list(_numbers(info)), _stray(recorder, rows))


def _numbers(info: dict[str, Any]) -> Iterator[str]:
    for key in info:
        with suppress(PbrlError):
            read_info(info, (key,))
            yield str(key)


def _stray(recorder: EpisodeRecorder, rows: Floats) -> str:
    task, space = recorder.task, recorder.env.observation_space
    boxes = [(part.pick(space), len(part.names)) for part in task.observations.parts if not part.image]
    low, high = (
        np.concatenate([[], *(np.broadcast_to(np.ravel(getattr(box, side, far)), size) for box, size in boxes)])
        for side, far in (("low", -np.inf), ("high", np.inf))
    )
    values = rows[:, : len(low)]
    for step, i in np.argwhere((values < low - 1e-4) | (values > high + 1e-4))[:1]:
        return f"{task.features.observed[i]} was {values[step, i]:.4g}, outside [{low[i]:.4g}, {high[i]:.4g}]"
    return ""


def _steps(recorder: EpisodeRecorder, seed: int, steps: int) -> Iterator[bytes]:
    """All that the start of an episode of seeded random actions shows, a step at a time."""
    rng, task = np.random.default_rng(seed), recorder.task
    recorder.reset(seed)
    yield b""
    for _ in range(steps):
        ended = recorder.step(task.random_action(rng))
        yield recorder.rows[-1].tobytes() + task.observations.encode(recorder.observation).tobytes()
        if ended:
            return


def _trace(recorders: list[EpisodeRecorder], seed: int, steps: int) -> bytes:
    return b"".join(_steps(recorders[0], seed, steps))


def _traces_in_company(recorders: list[EpisodeRecorder], seed: int, steps: int) -> list[bytes]:
    """The same trace while a second copy in this process is reset and stepped, and again once that is closed."""
    add_recorders(recorders, recorders[0].task, 1)
    others = (step for other in count(seed + 1) for step in _steps(recorders[1], other, 5))
    beside = b"".join(own for own, _ in zip(_steps(recorders[0], seed, steps), others, strict=False))
    with suppress(Exception):
        recorders.pop().close()
    return [beside, _trace(recorders, seed, steps)]


def _random_walk(recorders: list[EpisodeRecorder], seed: int, steps: int, *, reset: bool) -> Floats | None:
    """The observation after some random steps, or None if the episode ended."""
    (recorder,), rng = recorders, np.random.default_rng(seed)
    if reset:
        recorder.reset(seed)
    if any(recorder.step(recorder.task.random_action(rng)) for _ in range(steps)):
        return None
    return recorder.task.observations.encode(recorder.observation).astype(np.float64)


def _disturbs(first: Worker, second: Worker, task: Task, repeatable: bool, steps: int) -> bool:
    """Whether resetting one process's copy moves the other's, as it does where both drive one simulator or robot.

    Where episodes do not repeat, the sign of this is a step that lands nearer to the other copy than to its own start.
    """
    misses = 0
    for seed in range(SWAP_TRIALS):
        before = first.call(_random_walk, seed, min(steps, task.horizon // 3), reset=True)
        other = second.call(_random_walk, seed + SWAP_TRIALS, 0, reset=True)
        after = None if before is None else first.call(_random_walk, seed, 1, reset=False)
        if before is None or other is None or after is None:
            misses += 1
        elif repeatable:
            first.call(_random_walk, seed, min(steps, task.horizon // 3), reset=True)
            if not np.array_equal(first.call(_random_walk, seed, 1, reset=False), after):  # type: ignore[arg-type]
                return True
            misses += 2
        else:
            misses += bool(np.abs(after - before).sum() <= np.abs(after - other).sum())
        if misses > SWAP_TRIALS // 6:
            return False
    return True
