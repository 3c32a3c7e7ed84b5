"""What all learnt rules need before a person reads them: a steady scale, short numbers, and evidence."""

import numpy as np

from pbrl_tui.data.arrays import Floats
from pbrl_tui.reward.dataset import PreferenceDataset
from pbrl_tui.reward.rule_list import LearntRule, RuleList, Term


def sums(rules: RuleList, dataset: PreferenceDataset) -> Floats:
    """(clips, terms) what each weight multiplies in each clip's return. For a tree, this is the paper's Nᵀ."""
    return np.column_stack([dataset.totals(each) for each in rules.design(dataset.columns)])


def scale(rules: RuleList, dataset: PreferenceDataset, episodes: int) -> tuple[float, float]:
    """The origin and unit that standardise the rewards of the first `episodes`, and change no pair's order.

    Where episodes terminate, absorbing states are worth 0 on average, and the labels decide the other steps.
    """
    early = dataset.episode < episodes
    rewards, ended = rules.rewards(dataset.columns)[early], dataset.ended[early]
    if ended.all():
        return 0.0, 1.0
    absorbing = ended.any() and any(rule.box.ended for rule in rules.rules)
    uneven = np.abs(dataset.differences(dataset.totals())).max(initial=0) > 0.5
    origin = 0.0 if uneven else float(rewards[ended if absorbing else ~ended].mean())  # uneven clips fix it themselves
    unit = float(np.sqrt(np.mean((rewards[~ended] - origin) ** 2) + (rewards[ended].var() if absorbing else 0)))
    return origin, unit if unit > 1e-12 else 1.0


def shortened(rules: RuleList, dataset: PreferenceDataset) -> RuleList:
    """With the fewest digits, from two up, that keep the labelled pairs' return differences within 0.5%."""
    differences = dataset.differences(sums(rules, dataset))
    exact = differences @ [term.weight for term in rules.terms]
    means = [means for means, _ in _moments(rules, dataset)]

    def rounded(terms: tuple[Term, ...], means: Floats, digits: int) -> tuple[Term, ...]:
        *slopes, constant = terms
        short = [t._replace(weight=_significant(t.weight, digits), spread=_significant(t.spread, 1)) for t in slopes]
        lost = sum((a.weight - b.weight) * mean for a, b, mean in zip(slopes, short, means, strict=False))
        value = round(float(constant.weight + lost), digits) + 0.0
        return *short, Term(value, round(_significant(constant.spread, 2), digits))

    for digits in range(2, 9):
        each = zip(rules.rules, means, strict=True)
        short = RuleList(tuple(rule._replace(terms=rounded(rule.terms, mean, digits)) for rule, mean in each))
        if np.linalg.norm(differences @ [term.weight for term in short.terms] - exact) <= 0.005 * np.linalg.norm(exact):
            break
    return short


def with_evidence(rules: RuleList, dataset: PreferenceDataset, steps: float) -> RuleList:
    """With each rule's share of all the `steps` and its labels, and its terms in order of their shares.

    A term's share is its variance within its rule, over the sum of all those and of the variance between the rules.
    """
    index = rules.deciding(dataset.columns)
    inside = [index == number for number in range(len(rules.rules))]
    sizes, levels, variances = np.array([dataset.weights @ rows for rows in inside]), [], []
    for rule, size, (means, deviations) in zip(rules.rules, sizes, _moments(rules, dataset), strict=True):
        weights = np.array([term.weight for term in rule.terms])
        levels.append(weights @ means)
        variances.append(size * (weights * deviations) ** 2)
    total = sum(map(np.sum, variances)) + sizes @ (levels - sizes @ levels / max(sizes.sum(), 1)) ** 2
    found = []
    for rule, rows, size, each in zip(rules.rules, inside, sizes, variances, strict=True):
        terms = [term._replace(share=part / (total or 1)) for term, part in zip(rule.terms, each, strict=True)]
        terms.sort(key=lambda term: (not term.factor, -term.share))
        labels = np.sum(np.abs(dataset.differences(dataset.totals(rows=rows))) > 0.5)
        found.append(LearntRule(rule.box, tuple(terms), float(size / max(steps, 1)), int(labels)))
    return RuleList(tuple(found))


def _moments(rules: RuleList, dataset: PreferenceDataset) -> list[tuple[Floats, Floats]]:
    """For each rule, the mean and standard deviation of each term's factor over the rows that the rule decides."""
    index, moments = rules.deciding(dataset.columns), []
    for number, rule in enumerate(rules.rules):
        table = np.array([term.read(dataset.columns)[index == number] for term in rule.terms])
        size = np.abs(table).max(axis=1, initial=1e-300, keepdims=True)  # squares could overflow
        table = table / size if table.size else np.zeros_like(size)
        moments.append((table.mean(axis=1) * size[:, 0], table.std(axis=1) * size[:, 0]))
    return moments


def _significant(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")
