"""Which pairs of clips to ask about."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from pbrl_tui.data.arrays import Floats, Ints, Mask
from pbrl_tui.data.feedback import Clip
from pbrl_tui.data.steps import Steps
from pbrl_tui.reward.learners import FitResult
from pbrl_tui.reward.paper import pair_probabilities
from pbrl_tui.reward.smooth.differences import Pairs

Pair = tuple[Clip, Clip]
SHORTLIST = 2000
"""Only about this many of the best pairs are weighed again after the first is chosen."""
RECENT, MAX_SHOWN = 15, 4
"""A clip's priority halves each time that it is in so many recent pairs. After this many, it is a last resort."""
FOCUS = 1.5
"""A clip matters e to this power times more for each standard deviation by which it may be better."""


def choose(
    how: str,
    fitted: FitResult | None,
    steps: Steps,
    candidates: Sequence[Clip],
    asked: Sequence[Pair],
    count: int,
    rng: np.random.Generator,
    *,
    fresh_from: int = 0,
    optimism: float = 2.0,
) -> list[Pair]:
    """Up to `count` pairs of `candidates` that have not been `asked`: informative, optimistic or random ones.

    `steps` may have grown since the fit. Episodes from `fresh_from` on are the newest batch.
    """
    clips = list(dict.fromkeys(candidates))
    number = {clip: index for index, clip in enumerate(clips)}
    unasked = ~np.eye(len(clips), dtype=bool)
    for left, right in asked:
        if left in number and right in number:
            unasked[number[left], number[right]] = unasked[number[right], number[left]] = False
    count = min(count, int(unasked.sum()) // 2)
    if count <= 0:
        return []
    shown = {clip for pair in asked for clip in pair}
    seen = np.array([clip in shown for clip in clips])
    fresh = np.array([clip.episode >= fresh_from for clip in clips])

    if how == "random":
        allowed = np.triu(unasked)
        pairs = np.argwhere(allowed)[np.argsort(-rng.random(allowed.shape)[allowed], kind="stable")[:count]].tolist()
    elif how == "optimistic":
        returns = fitted.optimistic_returns(steps, clips, optimism) if fitted else np.zeros(len(clips))
        pairs = _optimistic(returns, unasked, seen, fresh, count, rng)
    else:
        with threadpool_limits(1):
            belief = fitted.utilities(steps, clips) if fitted else None
            mean, covariance = belief or (np.zeros(len(clips)), _prior_covariance(steps, clips))
            lately = Counter(clip for pair in asked[-RECENT:] for clip in pair)
            pairs = _informative(mean, covariance, unasked, fresh, np.array([lately[c] for c in clips]), count, rng)
    return [(clips[i], clips[j]) for i, j in pairs]


def _optimistic(
    returns: Floats, unasked: Mask, seen: Mask, fresh: Mask, count: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Section 4.5 of the paper. Where it would halt with pairs unasked, the rule that forbids them gives way."""
    pairs = []
    for _ in range(count):
        allowed = unasked
        for wanted in (fresh[:, None] | fresh, seen[:, None]):
            if (allowed & wanted).any():
                allowed = allowed & wanted
        i, j = divmod(int(rng.choice(allowed.size, p=pair_probabilities(returns, allowed).ravel())), len(returns))
        unasked[i, j] = unasked[j, i] = False
        seen[[i, j]] = True
        pairs.append((i, j))
    return pairs


def _prior_covariance(steps: Steps, clips: Sequence[Clip]) -> Floats:
    """A covariance of utilities that needs no labels: that of a reward linear in each feature and in its magnitude."""
    table = np.column_stack([steps.columns[name] for name in (*steps.features, "ended")])
    table = np.hstack([table, np.abs(table)])
    sums = steps.totals((table - table.mean(axis=0)) / np.maximum(table.std(axis=0), 1e-12), clips)
    sums -= sums.mean(axis=0)
    return np.asarray(sums @ sums.T * (9 * len(sums) / max(np.sum(sums**2), 1e-12)))


def _informative(
    mean: Floats, covariance: Floats, unasked: Mask, fresh: Mask, shown: Ints, count: int, rng: np.random.Generator
) -> list[tuple[int, int]]:
    """Greedy A-optimal design (Cohn, 1996): pairs that most reduce Σ wᵢ Var(uᵢ), for the clips' utilities u ~ N(μ, Σ).

    The weights W favour new clips and those with a high upper confidence bound. A label on aᵀu = uᵢ - uⱼ takes
    τ Σa aᵀΣ from Σ, and so τ aᵀΣWΣa from the sum. With v = aᵀΣa + 1, a probit label has τ ≈ 2/π exp(-(aᵀμ)² / 2v) / v.
    """
    upper = mean + np.sqrt(np.maximum(_centred(covariance, np.full(len(mean), 1 / len(mean))).diagonal(), 0))
    weights = np.exp(FOCUS * (upper - upper.max()) / max(upper.std(), 1e-9))
    weights = weights / weights.sum() + fresh / max(fresh.sum(), 1)
    weights /= weights.sum()
    covariance = _centred(covariance, weights)
    left, right = rng.permutation(np.argwhere(np.triu(unasked))).T  # the order breaks ties
    squared = covariance * weights @ covariance  # ΣWΣ
    pairs = []
    for _ in range(count):
        offers = Pairs(left, right, len(mean))
        variance = np.maximum(offers.variances(covariance), 0) + 1
        precision = 2 / np.pi * np.exp(-0.5 * offers.differences(mean) ** 2 / variance) / variance
        # The model cannot know how it is wrong, so pairs gain besides from being about the clips that matter.
        priority = weights / 2.0**shown * np.where(shown < MAX_SHOWN, 1, 1e-30)
        gains = (precision * offers.variances(squared) + 1e-9) * priority[left] * priority[right]
        best = int(gains.argmax())
        i, j = int(left[best]), int(right[best])
        pairs.append((i, j))
        shown[[i, j]] += 1
        update = np.sqrt(precision[best]) * (covariance[i] - covariance[j])
        cross = covariance @ (weights * update) - update * (update @ (weights * update)) / 2
        squared -= np.outer(update, cross) + np.outer(cross, update)
        covariance -= np.outer(update, update)
        gains[best] = -np.inf
        keep = np.argsort(-gains, kind="stable")[: min(len(gains) - 1, SHORTLIST + 20 * count)]
        left, right = left[keep], right[keep]
    return pairs


def _centred(covariance: Floats, weights: Floats) -> Floats:
    """The covariance of each utility less their weighted mean."""
    shared = covariance @ weights
    return np.asarray(covariance - shared - shared[:, None] + weights @ shared)
