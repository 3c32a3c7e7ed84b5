"""The default learner: after each cue, refit the policy to all that the coach has and has not said.

Deep COACH takes a small step for each cue, so a coach must repeat a correction until it takes. Here π(a|s) is read as
the chance that the coach accepts a in s, and the policy is the MAP estimate under a Gaussian prior, given that

- a cue is right about the step that it was meant for, but for the odd lapse;
- which step that was is uncertain, since reaction times vary;
- a step that passed in silence was probably fine;
- nobody wants an agent that takes a step and takes it back for ever, which is how most untaught policies fail.
"""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

from pbrl_tui.agents.coach.learner import Learner
from pbrl_tui.data.arrays import Array
from pbrl_tui.data.feedback import Cue

PRIOR, BIAS_PRIOR = 3.3, 4.3
"""The standard deviations of each weight and of each action's bias, before any cue."""
LAPSE_RATE = 0.1
"""The chance that a cue has the wrong sign."""
NOTICED = 0.4
"""The chance that a wrong action draws a cue."""
SILENCE_WEIGHT = 0.6
"""The weight of a silent step beside that of a cue. Neighbouring steps are alike, and people look away."""
REACTION_SPREAD = 0.3
"""The standard deviation of the logarithm of a reaction time."""
REVERSAL_WEIGHT = 0.8
"""The weight of each known reversal."""
INVERSE_TEMPERATURE = 2
"""Sharpens π at reversals: it is the best action that oscillates, however small its lead."""
RECENT, MAX_SILENT, ITERATIONS = 3000, 600, 25
"""These keep a refit within a few milliseconds."""


class Eager(Learner):
    def credit(self, ages: Array) -> Array:
        """In proportion to the chance of each age as a reaction time: log-normal, with its median at `delay`."""
        logs = np.log(np.maximum(ages, 1e-3) / self.settings.delay)
        shares: Array = np.exp(log_softmax(-0.5 * (logs / REACTION_SPREAD) ** 2 - logs))
        shares[shares < 0.05 * shares.max()] = 0
        shares /= shares.sum()
        return shares

    def on_feedback(self, cue: Cue) -> None:
        super().on_feedback(cue)
        credited = [
            (index, step, share)
            for index, each in enumerate(self.cues)
            for step, share in zip(each.steps, each.credit, strict=True)
            if share
        ]
        owners, steps, shares = map(np.array, zip(*credited, strict=True))
        signs = np.array([each.sign for each in self.cues])
        features, taken, _ = self.batch([*steps, *self.silent()])
        observed = len(features)
        if self.reversals is not None:
            features = np.vstack([features, *self.reversals[..., :-1]])
            choices = self.reversals[..., -1].ravel().astype(int)
            taken = np.vstack([taken, np.eye(self.actions, dtype=np.float32)[choices]])
        inputs = np.hstack([features, np.ones((len(features), 1), np.float32)])
        inputs /= np.linalg.norm(inputs, axis=1, keepdims=True)  # no argmax changes, but outliers lose their leverage
        inputs[observed:] *= INVERSE_TEMPERATURE
        variance = np.repeat([PRIOR] * features.shape[1] + [BIAS_PRIOR], self.actions) ** 2

        def loss(weights: Array) -> tuple[Any, Any]:
            policy = np.exp(log_softmax(inputs @ weights.reshape(-1, self.actions).astype(np.float32), axis=1))
            chances = (policy * taken).sum(axis=1)
            likelihood, likelihood_gradient = log_likelihood(chances[:observed], signs, owners, shares)
            prior, prior_gradient = log_reversal_prior(chances[observed:])
            errors = np.concatenate([likelihood_gradient, prior_gradient], dtype=np.float32) * chances
            gradient = inputs.T @ (errors[:, None] * (taken - policy))
            return weights @ (weights / variance) / 2 - likelihood - prior, weights / variance - gradient.ravel()

        start = self.state["layer0"].ravel().astype(float)
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS, "ftol": 1e-5})
        self.state["layer0"] = best.x.reshape(-1, self.actions).astype(np.float32)

    def silent(self) -> list[int]:
        """Recent steps that the coach let pass, evenly thinned.

        Not among them: steps too new to have been answered, steps beside a cue, and steps in a loop, of which the coach
        may simply have tired.
        """
        recent = range(len(self.steps))[-RECENT:]
        places = [(self.steps[step].episode, self.steps[step].features.tobytes()) for step in recent]
        visits = Counter(places)
        answered = {step for cue in self.cues for step in (*cue.steps, cue.step - 1, cue.step + 1)}
        newest = self.steps[-1].seconds - 2 * self.settings.delay
        silent = [
            step
            for step, place in zip(recent, places, strict=True)
            if visits[place] == 1
            and step not in answered
            and self.steps[step].seconds <= newest
            and not any(step in span for span in self.undone)
        ]
        return silent[:: 1 + len(silent) // MAX_SILENT]


def log_likelihood(accepted: Array, signs: NDArray[Any], owners: NDArray[Any], shares: Array) -> tuple[float, Array]:
    """The log likelihood of what the coach did, and its gradient in `accepted`.

    With q a step's `accepted` and w its share, a cue F has the probability 1/2 + F (1 - 2 LAPSE_RATE)(Σ w q - 1/2),
    and a silence 1 - NOTICED (1 - q).
    `accepted` is the chance that each step's action was acceptable: first the credited steps, each with its `share` of
    the cue that `owners` names, then the silent ones.
    """
    credited, silent = accepted[: len(shares)], accepted[len(shares) :]
    cues = 0.5 + signs * (1 - 2 * LAPSE_RATE) * (np.bincount(owners, shares * credited) - 0.5)
    silences = 1 - NOTICED * (1 - silent)
    gradients = (signs * (1 - 2 * LAPSE_RATE) / cues)[owners] * shares, SILENCE_WEIGHT * NOTICED / silences
    return np.log(cues).sum() + SILENCE_WEIGHT * np.log(silences).sum(), np.concatenate(gradients)


def log_reversal_prior(chances: Array) -> tuple[float, Array]:
    """Σ log(1 - (1 - LAPSE_RATE) p p′) and its gradient. `chances` holds each reversal's p there, then its p′ back."""
    there, back = chances.reshape(2, -1)
    steady = 1 - (1 - LAPSE_RATE) * there * back
    gradient = -REVERSAL_WEIGHT * (1 - LAPSE_RATE) * np.concatenate([back / steady, there / steady])
    return REVERSAL_WEIGHT * np.log(steady).sum(), gradient
