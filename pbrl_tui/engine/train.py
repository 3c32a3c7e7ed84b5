"""`train`: an agent learns given rules, or the environment's own reward. It asks for no labels."""

from pbrl_tui.engine.session import Session, Summary
from pbrl_tui.engine.trainer import Trainer
from pbrl_tui.settings import Train


def min_steps(horizon: int) -> int:
    """Left to itself, an agent trains for at least 250 full episodes' worth of steps, within limits."""
    return min(max(250 * horizon, 20_000), 200_000)


def train(session: Session) -> Summary:
    baseline = session.run.settings_as(Train).reward is None
    with Trainer(session, min_steps(session.run.horizon), own_reward=baseline) as trainer:
        list(trainer.finish())
        return trainer.summary()
