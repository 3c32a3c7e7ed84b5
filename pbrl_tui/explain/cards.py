"""An episode's report card: where it spent its steps and what it earned there, in plain words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.support import wins_and_losses
from pbrl_tui.explain.words import count, figure, percent

MAX_LINES = 6


class Card(NamedTuple):
    episode: int
    headline: str
    lines: list[str]
    terms: list[float]
    """What each term of the formulas paid."""


def report_card(scores: RuleScores, episode: int) -> Card:
    evidence, returns = scores.evidence, scores.returns
    time, earned = scores.time[episode], scores.earned[episode]
    place = int(np.sum(returns > returns[episode] + scores.tolerance)) + 1
    earnt = f"earned {figure(returns[episode])}: place {place:,} of {len(returns):,}"
    headline = f"Episode {evidence.name(episode)} {earnt}."
    if evidence.truth:
        headline += f" Its true return is {figure(evidence.truth.returns[episode])}."

    visited = [rule for rule in np.argsort(-np.abs(earned - scores.mean_reward * time)).tolist() if time[rule]]
    lines = []
    for rule in visited[:MAX_LINES]:
        where = scores.rules.rules[rule]
        spent = f"It spent {count(int(time[rule]), 'step')} ({percent(time[rule] / time.sum())}) in rule {rule + 1}"
        condition = f"where {where.when}" if where.condition else "where no other rule applies"
        verb = "lost" if earned[rule] < 0 else "gained"
        if len(time) > 1 or where.constant is not None:
            lines.append(f"{spent}, {condition}, and {verb} {figure(abs(earned[rule]))}.")
        lines += _terms(scores, episode, rule)
    if others := visited[MAX_LINES:]:
        lines.append(f"{count(len(others), 'other rule')} gave it {figure(earned[others].sum())} in all.")
    episodes = slice(len(returns))
    rates = scores.earned[episodes].sum(axis=0) / np.maximum(scores.time[episodes].sum(axis=0), 1)
    if not time[best := int(rates.argmax())] and rates[best] > max(scores.mean_reward, 0):
        lines.append(f"It never reached rule {best + 1}, which pays the most.")
    if absorbing_steps := int(evidence.steps.absorbing_steps[episode]):
        taken = count(int(evidence.steps.lengths[episode]), "step")
        lines.append(f"It ended after {taken}, and spent {absorbing_steps:,} in the absorbing state.")
    if evidence.pairs:
        won, lost = (int(each[episode]) for each in wins_and_losses(scores))
        lines.append(f"It won {count(won, 'label')} and lost {lost}." if won + lost else "No label ranks it.")
    return Card(episode, headline, lines, scores.term_earned[episode].tolist())


def _terms(scores: RuleScores, episode: int, rule: int) -> Iterator[str]:
    """What each term of a rule paid, the furthest from its mean first."""
    rows = scores.evidence.rows(episode)
    excess = scores.evidence.dataset.weights[rows] @ scores.term_deviations[rows]
    for i in np.argsort(-np.abs(excess), kind="stable").tolist():
        at, term = scores.terms[i]
        if at == rule and term.weight:
            usual = f", {figure(abs(excess[i]))} {'more' if excess[i] > 0 else 'less'} than usual" * bool(excess[i])
            kind = "term" if term.factor else "constant"
            yield f"The {kind} {term.text} gave it {figure(scores.term_earned[episode, i])}{usual}."
