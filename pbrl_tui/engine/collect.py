"""`collect`: record episodes, to be labelled later."""

from contextlib import closing

import numpy as np

from pbrl_tui.agents.rl.collector import FIRST_TRAINING_SEED
from pbrl_tui.engine.evaluate import agent_for, rollouts, score
from pbrl_tui.engine.session import Session, Summary
from pbrl_tui.engine.train import min_steps
from pbrl_tui.engine.trainer import Trainer
from pbrl_tui.settings import Collect
from pbrl_tui.store.trust import trusted_code


def collect(session: Session) -> Summary:
    run, task = session.run, session.task
    settings = run.settings_as(Collect)
    if len(run.episodes):
        return dict(run.meta.summary)
    if settings.policy == "pilot":
        with Trainer(session, min_steps(run.horizon), own_reward=True, store=False, film=session.must_film) as trainer:
            list(trainer.finish())
            summary = trainer.summary()
            list(trainer.advance(0, settings.episodes))
        spread = np.linspace(0, len(trainer.unstored) - 1, settings.episodes).round().astype(int)
        episodes, steps = zip(*(trainer.unstored[i] for i in spread), strict=True)
    else:
        session.report("Playing episodes")
        seeds = np.random.default_rng(settings.seed).integers(FIRST_TRAINING_SEED, 2**31, settings.episodes)
        with closing(session.copies()) as copies:
            episodes = tuple(rollouts(copies, agent_for(task, trusted_code(run, "policy")), seeds.tolist()))
        steps, summary = tuple(np.cumsum([len(episode) for episode in episodes])), score(task, episodes, run.truth)
    run.meta.horizon = task.horizon
    run.episodes.add(episodes, steps)
    return summary | {"episodes": len(episodes)}
