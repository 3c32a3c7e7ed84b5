"""An agent that acts, takes feedback and learns, with all that it does going into the run folder."""

import numpy as np

from pbrl_tui.agents.coach.eager import Eager
from pbrl_tui.agents.coach.extractor import FeatureExtractor
from pbrl_tui.agents.coach.learner import Learner
from pbrl_tui.agents.rl.collector import FIRST_TRAINING_SEED
from pbrl_tui.data.feedback import Cue
from pbrl_tui.engine.session import Session
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.settings import Coach
from pbrl_tui.settings.coaching import MAX_STEPS
from pbrl_tui.store.cues import CoachedStep, CueLog, Outcome

_CANDIDATES = 128  # steps that a cue may be meant for: four seconds at the fastest pace


class CoachingSession:
    """Picks up where the run left off. Time is counted in frames: one for each step, and one as an episode begins."""

    def __init__(self, session: Session, extractor: FeatureExtractor, recorder: RemoteRecorder) -> None:
        self.settings = session.run.settings_as(Coach)
        self.extractor, self.recorder = extractor, recorder
        self.renders = session.renders
        self._session, self._log = session, CueLog(session.run)
        self.steps = self._log.steps()
        self.learner = _learner(self.settings.algo)(
            self.settings, self.steps, extractor.size, extractor.actions.choices
        )
        self.learner.cues, self.learner.undone = self._log.cues(), self._log.undone()
        self.learner.reversals = extractor.reversals
        self.learner.state = self._log.state() or self.learner.state
        self.episode, self.clock = (self.steps[-1].episode, self.steps[-1].seconds) if self.steps else (0, 0.0)
        self.frame, self.ended = 0, False
        self._unsaved: list[Outcome] = []
        self._returns: list[tuple[int, float]] = []
        self._begin()
        for step in self.steps:
            if step.episode == self.episode and not self.ended:
                self.ended = recorder.step(extractor.actions.decode(step.action)) is not None

    @property
    def cues(self) -> list[Cue]:
        return self.learner.cues

    @property
    def spent(self) -> bool:
        """Whether the run has had all its cues, or all its steps."""
        return len(self.cues) >= self.settings.cues or len(self.steps) >= (self.settings.steps or MAX_STEPS)

    def advance(self, seconds: float) -> None:
        """Go on to the next frame, `seconds` after the last."""
        self.clock += seconds
        if self.ended:
            self.episode += 1
            self._begin()
            return
        if self.steps:
            self.learner.on_step(np.random.default_rng([self.settings.seed, len(self.steps)]))
        features = self.extractor.encode(self.recorder.observation)
        probabilities = self.learner.probabilities(features)
        action = int(probabilities.argmax())
        self.ended = self.recorder.step(self.extractor.actions.decode(action)) is not None
        self.frame += 1
        self.steps.append(CoachedStep(self.episode, self.clock, action, features, probabilities))
        measures = {key: round(value, 4) for key, value in self.recorder.measures.items()}
        self._unsaved.append(Outcome(self.recorder.rewards[-1], measures))
        if self.ended:
            self._returns.append((len(self.steps), sum(self.recorder.rewards)))

    def cue(self, sign: int, seen: int, reaction: float | None) -> Cue:
        """Learn from a key pressed `reaction` seconds after step `seen` appeared, and store it.

        With no `reaction`, the picture was paused, and the cue is meant for that very step.
        """
        shares = [1.0]
        if reaction is not None:
            onsets = np.array([step.seconds for step in self.steps[max(seen + 1 - _CANDIDATES, 0) : seen + 1]])
            shares = np.trim_zeros(self.learner.credit(reaction + onsets[-1] - onsets).tolist(), "f")
        cue, before = Cue(sign, seen, tuple(shares)), dict(self.learner.state)
        self.learner.on_feedback(cue)
        with self._session.run.database.transaction():
            self._log.add(cue, before)
            self.save()
        return cue

    def rewind(self, keep: int) -> None:
        """Go back to the policy and optimiser as they last stood with only the first `keep` cues."""
        self.learner.state = self._log.state(keep) or self.learner.state
        del self.cues[keep:]
        with self._session.run.database.transaction():
            self._log.undo(keep, len(self.steps))
            self.save()
        self.learner.undone = self._log.undone()

    def save(self) -> None:
        first = len(self.steps) - len(self._unsaved)
        with self._session.run.database.transaction():
            self._log.save(first, self.steps[first:], self._unsaved, self.learner.state)
            for step, earned in self._returns:
                self._session.record("return", step, earned)
        self._unsaved, self._returns = [], []

    def _begin(self) -> None:
        seeds = np.random.default_rng([self.settings.seed, self.episode, 2])
        self.recorder.reset(int(seeds.integers(FIRST_TRAINING_SEED, 2**31)))
        self.frame += 1
        self.ended = False


def _learner(algo: str) -> type[Learner]:
    if algo == "eager":
        return Eager
    from pbrl_tui.agents.coach import published  # torch takes over a second to load

    return {"deep-coach": published.DeepCoach, "coach": published.LinearCoach, "tamer": published.DeepTamer}[algo]
