"""Deep COACH and its two baselines, as Arumugam et al. (2019) ran them."""

import numpy as np

from pbrl_tui.agents.coach.learner import Learner
from pbrl_tui.agents.coach.network import adam, backward, forward, glorot, log_softmax, rmsprop
from pbrl_tui.data.arrays import Array
from pbrl_tui.data.feedback import Cue
from pbrl_tui.store.cues import State

HIDDEN = (30, 30)
GAINS = (0.1, 1.0, 0.01)
"""The paper says only that weights start random. Small ones keep the policy near uniform, so cues can move it."""


class DeepCoach(Learner):
    """Algorithm 1."""

    def initial(self, inputs: int, rng: np.random.Generator) -> State:
        return glorot((inputs, *HIDDEN, self.actions), GAINS, rng)

    def window(self, index: int) -> range:
        """Window `index` of the eligibility replay: the last L steps since the previous cue's, up to this cue's."""
        last = self.cues[index].step
        first = min(self.cues[index - 1].step + 1, last) if index else 0
        return range(first, last + 1)[-self.settings.window :]

    def tick(self, rng: np.random.Generator) -> None:
        minibatch = rng.integers(len(self.cues), size=self.settings.minibatch).tolist() if self.cues else []
        rmsprop(self.state, self.direction(minibatch), self.settings.learning_rate)

    def direction(self, minibatch: list[int]) -> State:
        """The mean eligibility trace of the windows in `minibatch`, plus the entropy term at the latest step.

        Unrolled, equation 6 weights the gradient of each step's log π by F λ^age π/p, so one backward pass serves all.
        """
        steps: list[int] = []
        weights: list[float] = []
        for index in minibatch:
            window, sign = self.window(index), self.cues[index].sign
            steps += window
            weights += [sign * self.settings.decay ** (window[-1] - step) / len(minibatch) for step in window]
        features, taken, behaviour = self.recall([*steps, len(self.steps) - 1])
        activity = forward(self.state, features)
        log_policy = log_softmax(activity[-1])
        policy = np.exp(log_policy)

        ratios = (policy * taken).sum(axis=1) / (behaviour * taken).sum(axis=1)
        slope = (np.array([*weights, 0], dtype=policy.dtype) * ratios)[:, None] * (taken - policy)
        entropy = -policy[-1] @ log_policy[-1]
        slope[-1] = -self.settings.entropy * policy[-1] * (log_policy[-1] + entropy)
        return backward(self.state, activity, slope)


class LinearCoach(Learner):
    """COACH (MacGlashan et al., 2017): a linear policy, one eligibility trace (equation 5), and plain ascent."""

    def initial(self, inputs: int, rng: np.random.Generator) -> State:
        # Zero, since steps of this size would take thousands of cues to overturn a random start.
        return {"layer0": np.zeros((inputs + 1, self.actions), dtype=np.float32)}

    def hear(self, cue: Cue) -> None:
        super().hear(cue)
        steps = range(cue.step + 1)[-200:]  # older terms of the trace have decayed to nothing
        features, taken, behaviour = self.recall(steps)
        decay = self.settings.decay ** np.arange(len(steps), dtype=np.float32)[::-1, None]
        trace = backward(self.state, forward(self.state, features), decay * (taken - behaviour))
        self.state["layer0"] = self.state["layer0"] + self.settings.learning_rate * cue.sign * trace["layer0"]

    def tick(self, rng: np.random.Generator) -> None:
        """Without a cue, nothing changes."""


class DeepTamer(Learner):
    """Deep TAMER (Warnell et al., 2018): predict the cue that each action would earn, and take the best."""

    SOONEST, LATEST = 0.2, 2.0
    REPLAY_EVERY = 10

    def initial(self, inputs: int, rng: np.random.Generator) -> State:
        return glorot((inputs, *HIDDEN, self.actions), GAINS, rng)

    def credit(self, ages: Array) -> Array:
        """Each step's share of the span from 2 s to 0.2 s before the cue."""
        on_screen: Array = -np.diff(np.clip([*ages, 0], self.SOONEST, self.LATEST))
        return on_screen / on_screen.sum() if on_screen.any() else super().credit(ages)

    def hear(self, cue: Cue) -> None:
        super().hear(cue)
        self._regress([cue])

    def tick(self, rng: np.random.Generator) -> None:
        if self.cues and len(self.steps) % self.REPLAY_EVERY == 0:
            self._regress([self.cues[index] for index in rng.integers(len(self.cues), size=self.settings.minibatch)])

    def _regress(self, cues: list[Cue]) -> None:
        """One step down the squared error between predicted and given cues, weighted by credit."""
        features, taken, _ = self.recall([step for cue in cues for step in cue.steps])
        signs, shares = np.array([(cue.sign, share) for cue in cues for share in cue.credit], dtype=np.float32).T
        activity = forward(self.state, features)
        slope = 2 * shares[:, None] * taken * (signs[:, None] - activity[-1]) / len(cues)
        adam(self.state, backward(self.state, activity, slope), self.settings.learning_rate)
