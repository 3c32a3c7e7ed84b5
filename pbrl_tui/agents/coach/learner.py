"""What the four ways of learning from cues have in common."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_softmax

from pbrl_tui.agents.policy import forward
from pbrl_tui.data.arrays import Array
from pbrl_tui.data.feedback import Cue
from pbrl_tui.settings import Coach
from pbrl_tui.store.cues import CoachedStep, State, layers


class Learner:
    """Reads a growing list of steps, takes feedback, and keeps a policy: by default a linear one.

    `state` holds the weights and the optimiser's moments. Its arrays are replaced, never changed, so a shallow copy is
    a checkpoint. The replay buffer follows from the steps and the cues.
    """

    def __init__(self, settings: Coach, steps: Sequence[CoachedStep], inputs: int, actions: int) -> None:
        self.settings, self.steps, self.actions = settings, steps, actions
        self.cues: list[Cue] = []
        self.undone: list[range] = []
        """Steps on which the coach gave cues and took them back."""
        self.reversals: Array | None = None
        """As in `FeatureExtractor`."""
        self.state = self.initial(inputs, np.random.default_rng(settings.seed))

    def initial(self, inputs: int, rng: np.random.Generator) -> State:
        """The untrained policy."""
        return {"layer0": np.zeros((inputs + 1, self.actions), dtype=np.float32)}

    def probabilities(self, features: Array) -> Array:
        """π(·|s). The agent takes the likeliest action."""
        return np.asarray(np.exp(log_softmax(forward(layers(self.state), features), axis=-1)))

    def credit(self, ages: Array) -> Array:
        """Share a cue among steps that came on screen `ages` seconds before it, oldest first.

        This is the paper's delay d, in seconds: all goes to the step whose age is nearest to it.
        """
        return np.eye(1, len(ages), int(np.abs(ages - self.settings.delay).argmin())).ravel()

    def on_feedback(self, cue: Cue) -> None:
        self.cues.append(cue)

    def on_step(self, rng: np.random.Generator) -> None:
        """Learn between one step and the next."""

    def batch(self, steps: Sequence[int]) -> tuple[Array, Array, Array]:
        """The features, one-hot actions and action probabilities of `steps`, a row each."""
        chosen = [self.steps[number] for number in steps]
        return (
            np.array([step.features for step in chosen]),
            np.eye(self.actions, dtype=np.float32)[[step.action for step in chosen]],
            np.array([step.probabilities for step in chosen]),
        )
