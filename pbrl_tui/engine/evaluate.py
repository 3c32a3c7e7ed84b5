"""Scores an agent on fresh episodes."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.agents.policy import Policy
from pbrl_tui.agents.rl.collector import FIRST_TRAINING_SEED
from pbrl_tui.agents.start import GivenPolicy
from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.recording import Recording, rewards
from pbrl_tui.engine.session import Summary
from pbrl_tui.engine.start import given_policy
from pbrl_tui.envs.copies import Copies
from pbrl_tui.envs.probe import add_recorders, probe
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment, Evaluate
from pbrl_tui.store.export import rules_at

SIDE_BY_SIDE = 15
_SEED_BLOCK, _SEED_PRIME = 100_000, 16_661_807
"""166.618 blocks: wrapping round by the golden ratio keeps the blocks of different seeds far apart."""


def evaluate(settings: Evaluate, environment: Environment) -> Summary:
    if settings.agent is None:
        raise InputError("evaluate needs an agent: a run, or random.")
    task, profile, *_ = probe(environment)
    rules = rules_at(Path(settings.reward)) if settings.reward else None
    if rules:
        task.features = task.features.spelt(rules.needs)
        rules.require(task.features.columns)
    agent = agent_for(task, settings.agent)
    with closing(Copies(task, profile)) as copies:
        return score(task, rollouts(copies, agent, fresh_seeds(settings.seed, settings.episodes)), rules)


def agent_for(task: Task, agent: str) -> Policy | GivenPolicy | None:
    """None for `random`."""
    return None if agent == "random" else given_policy(task, agent)


def fresh_seeds(seed: int, count: int) -> range:
    """Episode seeds that neither training nor validation uses. Each `seed` has a block of its own."""
    first = seed * _SEED_BLOCK % _SEED_PRIME
    return range(first, first + count)


def validation_seeds(count: int) -> range:
    """Episode seeds on which policies are compared under the rules."""
    return range(FIRST_TRAINING_SEED - count, FIRST_TRAINING_SEED)


def rollouts(copies: Copies, policy: Policy | GivenPolicy | None, seeds: Sequence[int]) -> list[Episode]:
    """An episode for each seed. With no policy, the actions are uniformly random.

    Unless copies can share a process, this takes over the ones that are there, and so ends their episodes.
    """
    spare = (SIDE_BY_SIDE if copies.together else 1) if copies.profile.sharing == "process" else 0
    episodes = [episode for share in copies.map(_play, seeds, policy=policy, spare=spare) for episode in share]
    copies.task.observe(episodes)
    return episodes


def returns(task: Task, episodes: Sequence[Episode], rules: Rules | None) -> Floats:
    """Each episode's return by `rules`, absorbing states included, or else by the environment's own reward."""
    if rules is None:
        return np.array([episode.own_return for episode in episodes])
    steps = Recording(task.features, task.horizon, episodes).steps()
    return steps.totals(rewards(rules, steps)[1])


def score(task: Task, episodes: Sequence[Episode], truth: Rules | None, learnt: Rules | None = None) -> Summary:
    """The mean return by the true reward and, if there are any, by the `learnt` rules."""
    if not episodes:
        return {}
    figures = {"length": np.mean([len(episode) for episode in episodes])}
    for name, rules in {"return": truth, **({"rules_return": learnt} if learnt else {})}.items():
        earned = returns(task, episodes, rules)
        figures |= {name: earned.mean(), f"{name}_sd": earned.std()}
    if any(episode.success is not None for episode in episodes):
        figures["success"] = np.mean([bool(episode.success) for episode in episodes])
    return {name: round(float(value), 4) if np.isfinite(value) else None for name, value in figures.items()}


def score_beside_random(
    copies: Copies, policy: Policy, seeds: Sequence[int], truth: Rules | None, learnt: Rules | None = None
) -> Summary:
    """A policy's score, and that of random actions on the same seeds."""
    played = [rollouts(copies, each, seeds) for each in (policy, None)]
    own, random = (score(copies.task, episodes, truth, learnt) for episodes in played)
    return own | {f"random_{name}": value for name, value in random.items()} | {"evaluation": len(seeds)}


def _play(
    recorders: list[EpisodeRecorder], seeds: Sequence[int], policy: Policy | GivenPolicy | None, spare: int
) -> list[Episode]:
    """Play several episodes at a time: on `spare` new copies, or else on this worker's own."""
    task, own = recorders[0].task, len(recorders)
    add_recorders(recorders, task, min(spare, len(seeds)))
    idle, queue = recorders[own:] or recorders[:], list(enumerate(seeds))[::-1]
    episodes: dict[int, Episode] = {}
    busy: dict[int, EpisodeRecorder] = {}
    rngs = {number: np.random.default_rng([seed, 1]) for number, seed in queue if policy is None}
    while queue or busy:
        while queue and idle:
            number, seed = queue.pop()
            busy[number] = idle.pop()
            busy[number].filming = False
            busy[number].reset(seed)
        actions = (
            policy.act([r.observation for r in busy.values()])
            if policy
            else [task.random_action(rngs[n]) for n in busy]
        )
        for (number, recorder), action in zip(list(busy.items()), actions, strict=True):
            if episode := recorder.step(action):
                episodes[number] = episode
                idle.append(busy.pop(number))
    while len(recorders) > own:
        recorders.pop().close()
    return [episodes[number] for number in range(len(seeds))]
