"""The default learner: after each cue, refit the policy to everything that the coach has and has not said.

Deep COACH takes a small step for each cue, so a coach must repeat a correction until it takes. Here π(a|s) is read as
the chance that the coach accepts a in s, and the policy is the most probable one under a Gaussian prior, given that

- a cue is right about the step that it was meant for, but for the odd slip;
- which step that was is uncertain, as reaction times vary;
- a step that passed in silence was probably fine.
"""

import numpy as np
from scipy.optimize import minimize

from pbrl_tui.agents.coach.learner import Learner
from pbrl_tui.agents.coach.network import log_softmax
from pbrl_tui.store.cues import Array, Cue, State

PRIOR = 1.0
"""The standard deviation of each weight, before any cue."""
SLIP = 0.1
NOTICED = 0.35
"""The chance that a wrong action draws a cue."""
SILENCE = 0.3
"""The weight of a silent step beside that of a cue. Neighbouring steps are alike, and people look away."""
REACTION_SPREAD = 0.3
SILENT_STEPS, ITERATIONS = 500, 25


class Eager(Learner):
    def initial(self, inputs: int, rng: np.random.Generator) -> State:
        return {"layer0": np.zeros((inputs + 1, self.actions), dtype=np.float32)}

    def credit(self, ages: Array) -> Array:
        """In proportion to the chance of each age as a reaction time: log-normal, with its median at `delay`."""
        logs = np.log(np.maximum(ages, 1e-3) / self.settings.delay)
        shares = np.exp(log_softmax(-0.5 * (logs / REACTION_SPREAD) ** 2 - logs))
        shares[shares < 0.02 * shares.max()] = 0
        return shares / shares.sum()

    def hear(self, cue: Cue) -> None:
        super().hear(cue)
        credited = [
            (i, step, share)
            for i, each in enumerate(self.cues)
            for step, share in zip(each.steps, each.credit, strict=True)
            if share
        ]
        owners, steps, shares = map(np.array, zip(*credited, strict=True))
        good = np.array([each.sign > 0 for each in self.cues])
        features, taken, _ = self.recall([*steps, *self.silent()])
        inputs = np.hstack([features, np.ones((len(features), 1), np.float32)])

        def cost(flat: Array) -> tuple[float, Array]:
            policy = np.exp(log_softmax(inputs @ flat.reshape(-1, self.actions).astype(np.float32)))
            accepted = (policy * taken).sum(axis=1)
            evidence, slope = log_likelihood(accepted, owners, shares, good)
            gradient = inputs.T @ ((slope * accepted).astype(np.float32)[:, None] * (taken - policy))
            return flat @ flat / (2 * PRIOR**2) - evidence, flat / PRIOR**2 - gradient.ravel()

        start = self.state["layer0"].ravel().astype(float)
        best = minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS, "ftol": 1e-5})
        self.state["layer0"] = best.x.reshape(-1, self.actions).astype(np.float32)

    def tick(self, rng: np.random.Generator) -> None:
        """All the learning is done as a cue arrives."""

    def silent(self) -> list[int]:
        return []


def log_likelihood(accepted: Array, owners: Array, shares: Array, good: Array) -> tuple[float, Array]:
    cued, silent = accepted[: len(shares)], accepted[len(shares) :]
    praised = SLIP + (1 - 2 * SLIP) * np.bincount(owners, shares * cued)
    heard, unheard = np.where(good, praised, 1 - praised), 1 - NOTICED * (1 - silent)
    slopes = ((1 - 2 * SLIP) * np.where(good, 1, -1) / heard)[owners] * shares, SILENCE * NOTICED / unheard
    return np.log(heard).sum() + SILENCE * np.log(unheard).sum(), np.concatenate(slopes)
