"""Settings of the environment, and of the steps that teach, train, fit, collect and evaluate."""

from dataclasses import dataclass, field
from typing import Any

from pbrl_tui.settings.declare import Seeded, Settings, setting
from pbrl_tui.settings.learning import Learning

MAX_LABELS = 100_000
MAX_HORIZON = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Environment(Settings):
    id: str
    """A Gymnasium id, `module:Id`, `module:factory`, `file.py`, `file.py:name`, `dmc:task` or `metaworld:task`."""
    args: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for the environment itself."""
    folder: str = "."
    """Where to look for the module or file that `id` names."""
    horizon: int | None = setting(
        None, "The most steps in an episode: the environment's own limit, or else 500.", low=1, high=MAX_HORIZON
    )
    names: tuple[str, ...] = setting((), "Names for the observation's values, then optionally the action's.")
    info: tuple[str, ...] = setting((), "Keys of `info` to use as features, each named info_KEY.")
    copies: int | None = setting(
        None, "Copies of the environment to train with: 5, or 1 where two would disturb each other.", low=1, high=256
    )
    timeout: int = setting(
        60, "Seconds that a reset, step or frame may take before it counts as hung.", low=1, high=10**6
    )


@dataclass(frozen=True, kw_only=True)
class Training(Seeded):
    steps: int | None = setting(
        None,
        "Steps to train for, the first few thousand always taken at random; by default, until it stops helping.",
        low=0,
        high=10**9,
    )
    start: str | None = setting(
        None, "The policy that the agent starts from: a run's, or your own as module:name.", source="policy"
    )
    gamma: float = setting(0.99, "The agent's discount.", low=0, high=0.9999)
    learning_rate: float = setting(2e-3, "The agent's learning rate.", low=1e-8, high=1)
    width: int = setting(64, "Units in each of the agent's two hidden layers.", low=1, high=4096)
    updates: int = setting(1, "Gradient steps for every 10 environment steps; every 5 for DQN.", low=1, high=256)
    buffer: int = setting(500_000, "Transitions that the replay buffer holds.", low=64, high=10**7)
    evaluation: int = setting(100, "Episodes on which the finished agent is scored.", low=0, high=100_000)
    gauges: tuple[str, ...] = setting(
        (), "The features to show under a clip; by default those that the rules use, then those that differ most."
    )
    tensorboard: bool = setting(False, "Also write metrics for TensorBoard, into the run folder.")

    @property
    def effective_horizon(self) -> int:
        """Σ γᵗ = 1 / (1 - γ): the steps of an absorbing state that count for the agent."""
        return round(1 / (1 - self.gamma))


@dataclass(frozen=True, kw_only=True)
class Train(Training):
    reward: str | None = setting(
        None, "The rules to train on; without them, the environment's own reward.", source="rules"
    )


@dataclass(frozen=True, kw_only=True)
class Teach(Training, Learning):
    teacher: str = setting(
        "human",
        "Who labels the pairs: you, a simulated teacher or, from Python, a function.",
        choices=("human", "oracle", "noisy", "mistake", "myopic", "skip", "equal", "function"),
    )
    labels: int = setting(100, "How many pairs to label.", low=1, high=MAX_LABELS)
    from_: str | None = setting(None, "Recorded episodes to label, in place of an agent's.", source="episodes")
    truth: str | None = setting(
        None, "Rules that a simulated teacher judges by, and that score the agent.", source="rules"
    )
    clip: int | None = setting(
        None, "Steps in a clip: whole episodes up to 500 steps, else 200.", low=1, high=MAX_HORIZON
    )
    choice: str | None = setting(
        None,
        "How pairs are chosen: informative for smooth, optimistic for paper.",
        choices=("informative", "optimistic", "random"),
    )
    rater: str | None = setting(None, "The name stored with your labels: your login name.")
    batch_episodes: int = setting(10, "paper: new episodes between batches of labels, f_l.", low=2, high=100_000)
    label_episodes: int = setting(100, "paper: episodes over which the labels are spread, n_max.", low=2, high=100_000)
    refit_every: int | None = setting(
        None, "paper: labels between refits, f_u; one refit a batch.", low=1, high=MAX_LABELS
    )
    external: bool = setting(False, "Whether a trainer of your own makes the episodes. LiveReward sets this.")
    idle: float = setting(1800.0, "Seconds to wait for a label before saving and exiting.", low=0.1)


@dataclass(frozen=True, kw_only=True)
class Fit(Learning):
    episodes: str | None = setting(None, "The episodes that the labels speak of.", source="episodes")
    labels: tuple[str, ...] = setting((), "The labels to learn from; a list pools them.", source="labels")


@dataclass(frozen=True, kw_only=True)
class Collect(Training):
    policy: str = setting(
        "random",
        "Who acts: random, a pilot that learns the true reward as it goes, a run's agent, or module:name.",
        choices=("random", "pilot"),
        source="policy",
    )
    episodes: int = setting(100, "How many episodes to record.", low=1, high=100_000)
    truth: str | None = setting(None, "Rules that stand for the true reward.", source="rules")


@dataclass(frozen=True, kw_only=True)
class Evaluate(Seeded):
    agent: str | None = setting(
        None, "Who is scored: a run's agent, module:name, or random.", choices=("random",), source="policy"
    )
    episodes: int = setting(100, "How many fresh episodes to play.", low=1, high=100_000)
    reward: str | None = setting(None, "Rules to score by; without them, the environment's own reward.", source="rules")
