"""Scores an agent on fresh episodes."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from pbrl_dsl import Rules
from pbrl_tui.agents.arena import FIRST_TRAINING_SEED, greedy, play
from pbrl_tui.agents.load import Predictor, load_policy
from pbrl_tui.agents.policy import Policy
from pbrl_tui.engine.session import Summary
from pbrl_tui.envs.episode import Episode
from pbrl_tui.envs.spaces import Floats
from pbrl_tui.envs.task import Player, Task
from pbrl_tui.errors import InputError
from pbrl_tui.settings import Environment, Evaluate
from pbrl_tui.store.export import rules_at
from pbrl_tui.store.recording import Recording, rewards
from pbrl_tui.store.run import Run

SIDE_BY_SIDE = 15


def evaluate(settings: Evaluate, environment: Environment) -> Summary:
    if settings.agent is None:
        raise InputError("evaluate needs an agent: a run, or random.")
    task = Task(environment)
    rules = rules_at(Path(settings.reward)) if settings.reward else None
    if rules:
        rules.require(task.features.columns)
    episodes = rollouts(task, agent_for(task, settings.agent), fresh_seeds(settings.seed, settings.episodes))
    return score(task, episodes, rules)


def agent_for(task: Task, agent: str) -> Predictor | None:
    """The agent of the run in the folder `agent`; None for `random`."""
    if agent == "random":
        return None
    trained = Run(agent).features
    if len(trained.observed) != len(task.features.observed):
        raise InputError(f"The agent in {agent} observes {', '.join(trained.observed)}, which {task.id} does not give.")
    return load_policy(agent)


def fresh_seeds(seed: int, count: int) -> range:
    """Episode seeds that neither training nor the choice of a policy uses."""
    first = seed % 100 * 100_000
    return range(first, first + count)


def trial_seeds(count: int) -> range:
    """Episode seeds on which policies are compared under the rules."""
    return range(FIRST_TRAINING_SEED - count, FIRST_TRAINING_SEED)


def rollouts(task: Task, policy: Predictor | None, seeds: Sequence[int]) -> list[Episode]:
    """An episode for each seed. With no policy, the actions are uniformly random."""
    with ExitStack() as stack:
        players = [stack.enter_context(closing(Player(task))) for _ in seeds[:SIDE_BY_SIDE]]
        return play(players, _actor(task, policy, np.random.default_rng(seeds[:1])), seeds)


def returns(task: Task, episodes: Sequence[Episode], rules: Rules | None) -> Floats:
    """Each episode's return by `rules`, resting steps included, or else by the environment's own reward."""
    if rules is None:
        return np.array([episode.own_return for episode in episodes])
    steps = Recording(task.features, task.horizon, episodes).steps()
    return steps.totals(rewards(rules, steps)[1])


def score(task: Task, episodes: Sequence[Episode], rules: Rules | None) -> Summary:
    if not episodes:
        return {}
    earned = returns(task, episodes, rules)
    figures = {"return": earned.mean(), "return_sd": earned.std(), "length": np.mean([len(e) for e in episodes])}
    if all(episode.success is not None for episode in episodes):
        figures["success"] = np.mean([bool(episode.success) for episode in episodes])
    return {name: round(float(value), 4) if np.isfinite(value) else None for name, value in figures.items()}


def _actor(task: Task, policy: Predictor | None, rng: np.random.Generator) -> Callable[[list[Any]], list[Any]]:
    if isinstance(policy, Policy):
        return greedy(policy)
    return lambda seen: [policy.predict(each)[0] if policy else task.random_action(rng) for each in seen]
