"""Several copies of a task, stepped together. Nothing here needs torch, so the first episodes come quickly."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pbrl_tui.agents.policy import Policy, Singles
from pbrl_tui.envs.episode import Episode
from pbrl_tui.envs.spaces import Actions, Floats
from pbrl_tui.envs.task import Player, Task

COPIES = 5
STRIDE = 10 * COPIES
"""Steps between an agent's bouts of learning."""
WANDER_CHANCE = np.array([0, 0, 0.01, 0.04, 0.25])
"""Each copy's chance, at each step, of starting to wander: some show the policy as it is, and some explore."""
WANDER_STEPS = np.array([1, 50, 50, 50, 1])
"""The longest that each holds a random action. Machines need it held, but on a grid that only turns on the spot."""
FIRST_TRAINING_SEED = 2**24
"""Evaluation uses lower seeds, so its episodes are fresh."""


class Transitions(NamedTuple):
    """One step of each copy."""

    inputs: Singles
    outputs: NDArray[Any]
    next_inputs: Singles
    """At an episode's end this is its final observation, not the next episode's first."""
    rows: Floats
    terminated: NDArray[np.bool_]
    ended: NDArray[np.bool_]
    own_rewards: Floats
    """The environment's reward for a declared baseline; otherwise zero."""


class Arena:
    def __init__(self, task: Task, rng: np.random.Generator, *, own_reward: bool, film: bool = False) -> None:
        """With `film`, episodes are filmed as they are played, until `film` is told otherwise."""
        self.task, self._rng, self._own_reward = task, rng, own_reward
        self.finished: list[Episode] = []
        """Episodes that have ended, for the caller to take."""
        self._players = [Player(task, film=film) for _ in range(COPIES)]
        self.inputs = np.array([self._restart(player) for player in self._players])

    def step(self, outputs: NDArray[Any]) -> Transitions:
        inputs, task = self.inputs, self.task
        episodes = [p.step(task.actions.decode(output)) for p, output in zip(self._players, outputs, strict=True)]
        step = Transitions(
            inputs,
            outputs,
            np.array([task.observations.encode(player.observation) for player in self._players]),
            np.array([player.rows[-1] for player in self._players]),
            np.array([episode is not None and episode.terminated for episode in episodes]),
            np.array([episode is not None for episode in episodes]),
            np.array([player.rewards[-1] if self._own_reward else 0.0 for player in self._players]),
        )
        self.inputs = step.next_inputs.copy()
        for i, episode in enumerate(episodes):
            if episode:
                self.finished.append(episode)
                self.inputs[i] = self._restart(self._players[i])
        return step

    def film(self, copies: int) -> None:
        """From their next episodes on, film only this many of the copies."""
        for player in self._players[copies:]:
            player.filming = False

    def close(self) -> None:
        for player in self._players:
            player.close()

    def _restart(self, player: Player) -> Singles:
        player.reset(int(self._rng.integers(FIRST_TRAINING_SEED, 2**31)))
        return self.task.observations.encode(player.observation)


class Wanderer:
    """Exploration that goes somewhere: now and then a random action, held for a heavy-tailed number of steps.

    This is the εz-greedy rule of Dabney, Ostrovski and Barreto. Fresh noise at every step would cancel itself out.
    """

    def __init__(self, actions: Actions, rng: np.random.Generator, horizon: int) -> None:
        self._actions, self._rng, self._longest = actions, rng, np.minimum(1 + horizon // 4, WANDER_STEPS)
        self._held = self._draw()
        self._left = np.zeros(COPIES, int)

    def alone(self) -> NDArray[Any]:
        """Random outputs for every copy."""
        return self.disturb(self._held, 1.0)

    def disturb(self, outputs: NDArray[Any], chance: float | Floats = WANDER_CHANCE) -> NDArray[Any]:
        """`outputs`, but for the copies that are wandering. Each of the others starts to with its `chance`."""
        starting = (self._left <= 0) & (self._rng.random(COPIES) < chance)
        if starting.any():
            self._held[starting] = self._draw()[starting]
            self._left[starting] = np.minimum(self._rng.zipf(1.7, COPIES), self._longest)[starting]
        wandering = self._left > 0
        self._left -= 1
        disturbed = outputs.copy()
        disturbed[wandering] = self._held[wandering]
        return disturbed

    def _draw(self) -> NDArray[Any]:
        if self._actions.choices:
            return self._rng.integers(self._actions.choices, size=COPIES)
        return self._rng.uniform(-1.3, 1.3, (COPIES, len(self._actions.low))).clip(-1, 1)  # the extremes matter most


def play(players: Sequence[Player], act: Callable[[list[Any]], Sequence[Any]], seeds: Sequence[int]) -> list[Episode]:
    """One episode for each seed, several at a time. `act` turns observations into actions."""
    episodes: dict[int, Episode] = {}
    busy: dict[int, Player] = {}
    idle, queue = list(players), list(enumerate(seeds))[::-1]
    while queue or busy:
        while queue and idle:
            number, seed = queue.pop()
            busy[number] = idle.pop()
            busy[number].reset(seed)
        actions = act([player.observation for player in busy.values()])
        for (number, player), action in zip(list(busy.items()), actions, strict=True):
            if episode := player.step(action):
                episodes[number] = episode
                idle.append(busy.pop(number))
    return [episodes[number] for number in range(len(seeds))]


def greedy(policy: Policy) -> Callable[[list[Any]], list[Any]]:
    """`policy` as `play` takes it."""

    def act(observations: list[Any]) -> list[Any]:
        inputs = policy.standardise(np.array([policy.observations.encode(each) for each in observations]))
        return [policy.actions.decode(output) for output in policy.outputs(inputs)]

    return act
