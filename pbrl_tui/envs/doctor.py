"""Tries an environment out, and says what will work, what will not, and how to fix it."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from pbrl_tui.envs import load
from pbrl_tui.envs.task import Player, Task, read_info
from pbrl_tui.errors import PbrlError
from pbrl_tui.settings import Environment

TRIAL_STEPS = 2000
TRIAL_SECONDS = 2.0
SLOW_STEP = 0.005
SLOW_FRAME = 0.02

_CONTRACT = (
    "Make reset(seed=) return (observation, info), and step() return (observation, reward, terminated, truncated, "
    "info) for any action in the action space."
)


class Finding(NamedTuple):
    """A note is something that pbrl works around. A problem stops it."""

    level: Literal["ok", "note", "problem"]
    topic: str
    text: str
    fix: str = ""


def examine(environment: Environment) -> Iterator[Finding]:
    task = Task(environment)
    yield Finding("ok", "environment", task.id)
    yield from _spaces(task)
    try:
        trial = _trial(task)
        yield from _features(task)
        yield from trial
        yield _rendering(task)
        yield _repeatability(task)
    except PbrlError as error:
        cause, _, fix = (str(error), "", "") if error.__cause__ else str(error).partition(". ")
        yield Finding("problem", "stepping", cause, fix or _CONTRACT)


def _spaces(task: Task) -> Iterator[Finding]:
    with closing(task.make()) as env:
        yield Finding("ok", "observations", _brief(env.observation_space))
        yield Finding("ok", "actions", _brief(env.action_space))
        limit = load.time_limit(env)
    if limit or task.environment.horizon:
        yield Finding("ok", "horizon", f"{task.horizon:,} steps")
    else:
        text = f"there is no time limit, so episodes stop after {task.horizon:,} steps"
        yield Finding("note", "horizon", text, "Choose another with --set horizon=N.")


def _features(task: Task) -> Iterator[Finding]:
    names, observed = _listed(task.features.names), task.features.observed
    if any(part.image for part in task.observations.parts) and not task.environment.info:
        fix = "Put what matters in each step's info, and add --set info=KEY,..."
        yield Finding("note", "features", f"images are not features, so rules can speak only of {names}", fix)
    elif any(re.fullmatch(r"obs(_\d+)*", name) for name in observed):
        fix = f"Name the observed values, {len(observed)} in all, with --set names=A,B,..."
        yield Finding("note", "features", f"{names} say nothing to a reader", fix)
    else:
        yield Finding("ok", "features", names)
    if spare := [key for key in _numbers_in_info(task) if key not in task.environment.info]:
        yield Finding("ok", "info", f"could be features too, with --set info=KEY,...: {_listed(spare)}")


def _numbers_in_info(task: Task) -> Iterator[str]:
    with closing(task.make()) as env:
        env.reset(seed=0)
        info = env.step(task.random_action(np.random.default_rng(0)))[-1]
    for key in info:
        try:
            read_info(info, (key,))
        except PbrlError:
            continue
        yield str(key)


def _trial(task: Task) -> list[Finding]:
    """Play at random for a moment."""
    rng, seeds, ended = np.random.default_rng(0), count(), []
    with closing(Player(task)) as player:
        player.reset(next(seeds))
        started, steps = time.perf_counter(), 0
        while steps < TRIAL_STEPS and time.perf_counter() < started + TRIAL_SECONDS:
            steps += 1
            if episode := player.step(task.random_action(rng)):
                ended.append(episode)
                player.reset(next(seeds))
        pace = (time.perf_counter() - started) / steps
    text = f"{1 / pace:,.0f} steps a second; 100,000 take {_duration(1e5 * pace)}"
    fix = "Turn off any drawing or sleeping in step(), or label recorded episodes with `pbrl teach --from`."
    findings = [Finding("ok", "speed", text) if pace < SLOW_STEP else Finding("note", "speed", text, fix)]
    if early := [len(episode) for episode in ended if episode.terminated]:
        text = f"{len(early)} of {len(ended)} random episodes terminated, after {np.mean(early):.0f} steps on average"
        findings.insert(0, Finding("ok", "endings", text))
    return findings


def _rendering(task: Task) -> Finding:
    try:
        with closing(task.make(render=True)) as env:
            env.reset(seed=0)
            frame = np.asarray(env.render() if env.render_mode != "human" else None)
            started = time.perf_counter()
            if frame.ndim == 3:
                env.render()
            seconds = time.perf_counter() - started
    except NotImplementedError:
        frame = np.empty(0)
    except Exception as error:
        text = f"render() raised {type(error).__name__}: {_brief(error)}, so clips are plots of the features"
        return Finding("note", "rendering", text, "Make it draw with no display. For MuJoCo, install EGL or OSMesa.")
    if frame.ndim != 3:
        fix = 'For video, take render_mode="rgb_array", list it in metadata["render_modes"], and return an RGB array.'
        return Finding("note", "rendering", "there are no RGB frames, so clips are plots of the features", fix)
    text = f"{frame.shape[1]}x{frame.shape[0]}, {seconds * 1000:.1f} ms a frame, shown at {task.fps:g} a second"
    if seconds < SLOW_FRAME:
        return Finding("ok", "rendering", text)
    return Finding(
        "note", "rendering", f"{text}, so clips are slow to load", "Draw smaller frames: 200 pixels will do."
    )


def _repeatability(task: Task) -> Finding:
    if task.repeatable:
        return Finding("ok", "repeatability", "a seed and the actions give the same episode again")
    filmed = "clips are filmed as they happen and " * task.renders
    text = f"a seed and the actions give another episode, so {filmed}runs cannot be repeated"
    fix = "Call super().reset(seed=seed), draw all randomness from self.np_random, and reset all state."
    return Finding("note", "repeatability", text, fix)


def _duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:,.0f} minutes"


def _brief(thing: object) -> str:
    text = " ".join(str(thing).split())
    return text if len(text) <= 160 else f"{text[:157]}..."


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:30]) + f" and {len(names) - 30:,} more" * (len(names) > 30)
