"""Teachers who judge a clip by how much better things stand at its end than at its start.

No sum over states says that. So `smooth` learns the merit of a state, and lets the tree test each step's change in it.
"""

from itertools import count

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward.dataset import Axis, PreferenceDataset
from pbrl_tui.reward.smooth.model import Model
from pbrl_tui.reward.text import change_in

MIN_LABELS = 30
MIN_SUPPORT, SUPPORT_PER_TERM = 4.0, 0.25
"""The nats of evidence that merit must add to the model. Among many terms, some fit by chance."""
MIN_SHARE = 1 / 3
"""And its part in the gaps between clips, by root mean square. A lesser one only patches what the model gets wrong."""
MIN_SCORE = 1.5
"""A term stays if its weight is this many standard deviations from 0."""
MAX_TERMS = 10


def find(model: Model, dataset: PreferenceDataset, steps: Steps) -> list[str]:
    """The lines that define merit and progress; or none, if the labels have no use for them.

    `model` was fitted to `dataset`, which holds all of `steps`. Progress has a standard deviation of about 1.
    """
    terms = [axis for axis in dataset.axes if axis.level is None and f"next.{axis.feature}" in steps.columns]
    if not terms or len(dataset.left) < MIN_LABELS:
        return []
    terms += [term._replace(absolute=True) for term in terms if term.straddles(steps.columns)]
    sums = np.column_stack([dataset.totals(_change(term, steps)) for term in terms])
    posterior, last = model.with_terms(sums), slice(-len(terms), None)
    if posterior.joint_bayes_factor(last) < max(MIN_SUPPORT, SUPPORT_PER_TERM * len(terms)):
        return []
    surest = sparse(posterior.mean[last], posterior.covariance[last, last])
    theirs = dataset.differences(sums[:, list(surest)] @ np.array(list(surest.values())))
    gaps = dataset.differences(np.c_[model.features, sums] @ posterior.mean)
    if np.linalg.norm(theirs) <= MIN_SHARE * np.linalg.norm(gaps):
        return []
    weights = {terms[at]: weight for at, weight in surest.items()}
    parts = {term: weight * _change(term, steps) for term, weight in weights.items()}
    unit = np.std(sum(parts.values()))
    largest_first = sorted(parts, key=lambda term: -parts[term].std())
    formula = " + ".join(f"{float(f'{weights[term] / unit:.2g}'):g} * {term.name}" for term in largest_first)
    merit, progress = _names(steps)
    return [f"feature {merit} = {formula.replace(' + -', ' - ')}", f"feature {progress} = {change_in(merit)}"]


def sparse(mean: Floats, covariance: Floats) -> dict[int, float]:
    """The weights that are left, by place, when the most doubtful is set to 0 time after time.

    Each time, the others take up what it explained.
    """
    left = list(range(len(mean)))
    while left:
        variances = np.maximum(covariance[left, left], 1e-300)
        scores = np.abs(mean[left]) / np.sqrt(variances)
        if scores.min() >= MIN_SCORE and len(left) <= MAX_TERMS:
            break
        weakest = left.pop(place := int(scores.argmin()))
        slopes = covariance[weakest] / variances[place]
        mean, covariance = mean - slopes * mean[weakest], covariance - np.outer(slopes, covariance[weakest])
    return {at: float(mean[at]) for at in left}


def _change(term: Axis, steps: Steps) -> Floats:
    """(rows,) what each step does to `term`. A step that terminates is judged by its ending instead."""
    after = term._replace(feature=f"next.{term.feature}")
    terminates = np.append(steps.columns["ended"][1:], 0) > 0
    return np.where(terminates, 0.0, after.read(steps.columns) - term.read(steps.columns))


def _names(steps: Steps) -> tuple[str, str]:
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    pairs = ((f"merit{suffix}", f"progress{suffix}") for suffix in suffixes)
    return next(pair for pair in pairs if steps.columns.keys().isdisjoint(pair))
