"""A replay buffer whose rewards follow the rules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.buffers import NStepReplayBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from pbrl_dsl import RewardError, Rules
from pbrl_tui.agents.policy import Standardiser
from pbrl_tui.agents.rl.collector import Transitions
from pbrl_tui.data.absorbing import absorbing_return
from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.features import Features
from pbrl_tui.errors import RunError

MAX_DEVIATIONS = 10
_ROUNDING = 1e-6  # as near as float32 can tell
_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts", "rows")


class RelabellingBuffer(NStepReplayBuffer):
    """Keeps each step's features, in the environment's own units, so that new rules can score it again.

    `rewards` holds just what the rules give. Batches are shifted and scaled when drawn, absorbing states too,
    which changes no policy's rank but lets one set of hyperparameters serve rewards of any size.
    """

    def __init__(self, *args: Any, features: Features, spread: float, **kwargs: Any) -> None:
        """`spread` is the standard deviation that a step's reward has in a batch."""
        super().__init__(*args, **kwargs)
        self.features, self._spread = features, spread
        self.rows = np.zeros((self.buffer_size, self.n_envs, len(features.columns)))
        self.rules: Rules | None = None
        self.flat = True
        """Whether every step so far has earned the same, which leaves nothing to aim for."""
        self._shift, self._scale = 0.0, 1.0

    def store(self, step: Transitions, standardise: Standardiser) -> None:
        at = self.pos
        self.observations[at], self.next_observations[at] = standardise(step.inputs), standardise(step.next_inputs)
        self.actions[at] = step.outputs.reshape(self.n_envs, -1)
        self.dones[at], self.timeouts[at] = step.ended, step.ended & ~step.terminated
        self.rows[at] = step.rows
        self.rewards[at] = self._score(self.rules, step.rows, step.terminated) if self.rules else step.own_rewards
        self.full, self.pos = self.full or at + 1 == self.buffer_size, (at + 1) % self.buffer_size
        per_step = np.where(step.terminated, 1 - self.gamma, 1) * self.rewards[at]
        reach = _ROUNDING * abs(self._shift) if self.flat else MAX_DEVIATIONS * self._scale
        if np.abs(per_step - self._shift).max() > reach:  # such as a sparse reward, met for the first time
            self._normalise()

    def cut(self, copies: NDArray[np.bool_]) -> None:
        """Let no multi-step return run on past the latest step of these copies."""
        self.timeouts[self.pos - 1, copies & (self.dones[self.pos - 1] == 0)] = 1

    def relabel(self, rules: Rules | None) -> None:
        """Score every stored step, and every later one, by `rules`. None keeps the environment's own reward."""
        size = self.size()
        terminated = (self.dones[:size] > self.timeouts[:size]).ravel()
        if rules:
            rows = self.rows[:size].reshape(-1, len(self.features.columns))
            self.rewards[:size] = self._score(rules, rows, terminated).reshape(size, -1)
        self.rules = rules
        self._normalise()

    def _normalise(self) -> None:
        """Choose the shift and scale so that no stored reward lies more than `MAX_DEVIATIONS` scales from the shift."""
        size = self.size()
        every = self.rewards[:size].ravel().astype(np.float64)
        every[(self.dones[:size] > self.timeouts[:size]).ravel()] *= 1 - self.gamma  # an ending, as a reward per step
        self.flat = bool(np.ptp(every) <= _ROUNDING * np.abs(every).max())
        self._shift = float(every.mean())
        self._scale = 1.0 if self.flat else float(max(every.std(), np.ptp(every) / MAX_DEVIATIONS))

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        batch = super().sample(batch_size)
        assert batch.discounts is not None
        steps = (1 - (1 - batch.dones) * batch.discounts) / (1 - self.gamma)  # that the summed reward covers
        return batch._replace(rewards=(batch.rewards - self._shift * steps) * (self._spread / self._scale))

    def state(self) -> dict[str, Any]:
        size = self.size()
        return {"position": self.pos} | {name: getattr(self, name)[:size] for name in _ARRAYS}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        size, copies = min(len(state["rows"]), self.buffer_size), np.arange(self.n_envs) % state["rows"].shape[1]
        for name in _ARRAYS:  # the number of copies may have changed
            getattr(self, name)[:size] = state[name][:size, copies]
        self.full = size == self.buffer_size
        self.pos = int(state["position"]) % size if self.full else size
        self.cut(np.ones(self.n_envs, bool))  # the episodes under way will not go on

    def _score(self, rules: Rules, rows: Floats, terminated: NDArray[np.bool_]) -> Floats:
        """A step that terminates also earns all the absorbing states after it."""
        try:
            rewards = rules.evaluate(self.features.named(rows))[1]
            if terminated.any():
                rewards[terminated] += absorbing_return(rules, self.features, rows[terminated], self.gamma)
        except RewardError as error:
            raise RunError(f"By step {(self.size() + 1) * self.n_envs:,} of training: {error}") from error
        return rewards
