"""`train`: an agent learns given rules, or the environment's own reward. It asks for no labels."""

from pbrl_tui.engine.session import Session, Summary
from pbrl_tui.engine.trainer import Trainer

LEAST_STEPS = 50_000


def train(session: Session) -> Summary:
    with Trainer(session, own_reward=session.run.settings.reward is None) as trainer:
        return trainer.finish(LEAST_STEPS)
