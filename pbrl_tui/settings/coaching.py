"""Settings of live coaching."""

from dataclasses import dataclass

from pbrl_tui.settings.declare import Seeded, setting

MAX_STEPS = 200_000
SLOWEST, FASTEST = 0.25, 32.0


@dataclass(frozen=True, kw_only=True)
class Coach(Seeded):
    algo: str = setting("eager", "How cues change the policy.", choices=("eager", "deep-coach", "coach", "tamer"))
    teacher: str = setting("human", "Who gives the cues.", choices=("human", "oracle", "mistake"))
    cues: int = setting(100, "Stop after this many cues.", low=1, high=10_000)
    steps: int | None = setting(None, "Stop after this many steps.", low=1, high=MAX_STEPS)
    pace: float = setting(2.0, "Steps a second, until you change the speed.", low=SLOWEST, high=FASTEST)
    delay: float = setting(0.5, "Your reaction time in seconds, from seeing an action to the key.", low=0.01, high=2)
    levels: int = setting(3, "Evenly spaced values that each dimension of a Box action may take.", low=2, high=64)
    evaluation: int = setting(50, "Episodes on which the finished policy is scored.", low=0, high=100_000)
    gauges: tuple[str, ...] = setting((), "The features to show under the picture; by default the first that vary.")
    idle: float = setting(1800.0, "Seconds to stay paused before saving and exiting.", low=0.1)
    encoder_frames: int = setting(10_000, "Random-policy frames that the encoder learns from.", low=1, high=100_000)
    encoder_batches: int = setting(3000, "Batches of 32 frames that the encoder trains on.", low=1, high=10**6)
    learning_rate: float = setting(0.00025, "deep-coach, coach, tamer: the learning rate α.", low=1e-8, high=1)
    decay: float = setting(0.35, "deep-coach, coach: the eligibility decay λ.", low=0, high=0.95)
    window: int = setting(10, "deep-coach: the most steps in a window, L.", low=1, high=200)
    minibatch: int = setting(16, "deep-coach, tamer: cues replayed in an update, m.", low=1, high=256)
    entropy: float = setting(1.5, "deep-coach: the weight β of the entropy term.", low=0, high=1000)
