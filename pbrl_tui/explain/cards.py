"""An episode's report card: where it spent its steps and what it earned there, in plain words."""

from typing import NamedTuple

import numpy as np

from pbrl_tui.explain.evidence import Reading
from pbrl_tui.explain.support import record
from pbrl_tui.explain.words import count, figure, percent

MAX_LINES = 6


class Card(NamedTuple):
    episode: int
    headline: str
    lines: list[str]


class Moment(NamedTuple):
    rule: int
    """From 0; -1 for a resting step that no rule matches."""
    reward: float
    so_far: float


def report_card(reading: Reading, episode: int) -> Card:
    evidence, returns = reading.evidence, reading.returns
    time, earned = reading.time[episode], reading.earned[episode]
    place = int(np.sum(returns > returns[episode] + reading.tolerance)) + 1
    headline = (
        f"Episode {evidence.name(episode)} earned {figure(returns[episode])}: place {place:,} of {len(returns):,}."
    )
    if evidence.truth:
        headline += f" Its true return is {figure(evidence.truth.returns[episode])}."

    visited = [rule for rule in np.argsort(-np.abs(earned - reading.usual * time)).tolist() if time[rule]]
    lines = []
    for rule in visited[:MAX_LINES]:
        where = reading.rules.rules[rule]
        spent = f"It spent {count(int(time[rule]), 'step')} ({percent(time[rule] / time.sum())}) in rule {rule + 1}"
        condition = f"where {where.when}" if where.condition else "where no other rule applies"
        lines.append(
            f"{spent}, {condition}, and {'lost' if earned[rule] < 0 else 'gained'} {figure(abs(earned[rule]))}."
        )
    if others := visited[MAX_LINES:]:
        lines.append(f"{count(len(others), 'other rule')} gave it {figure(earned[others].sum())} in all.")
    episodes = slice(len(returns))
    rates = reading.earned[episodes].sum(axis=0) / np.maximum(reading.time[episodes].sum(axis=0), 1)
    if not time[best := int(rates.argmax())] and rates[best] > max(reading.usual, 0):
        lines.append(f"It never reached rule {best + 1}, which pays the most.")
    if absorbing_steps := int(evidence.steps.absorbing_steps[episode]):
        lines.append(
            f"It ended after {count(int(evidence.steps.lengths[episode]), 'step')}, and rested for {absorbing_steps:,}."
        )
    if evidence.pairs:
        won, lost = (int(each[episode]) for each in record(reading))
        lines.append(f"It won {count(won, 'label')} and lost {lost}." if won + lost else "No label ranks it.")
    return Card(episode, headline, lines)


def moment(reading: Reading, episode: int, step: int) -> Moment:
    """The rule that fires at a step, and the return up to and including it. The last frame counts all resting steps."""
    rows = reading.evidence.rows(episode)
    row = min(rows.start + step, rows.stop - 1)
    span = slice(rows.start, row + 1)
    so_far = reading.reward[span] @ reading.evidence.sums.weights[span]
    return Moment(int(reading.index[row]), float(reading.reward[row]), float(so_far))
