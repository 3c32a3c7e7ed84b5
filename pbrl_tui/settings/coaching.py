"""Settings of live coaching."""

from dataclasses import dataclass

from pbrl_tui.settings.declare import Seeded, setting


@dataclass(frozen=True, kw_only=True)
class Coach(Seeded):
    algo: str = setting("eager", "How cues change the policy.", choices=("eager", "deep-coach", "coach", "tamer"))
    teacher: str = setting("human", "Who gives the cues.", choices=("human", "oracle", "mistake"))
    cues: int = setting(100, "Stop after this many cues.", low=1, high=100_000)
    steps: int | None = setting(None, "Stop after this many steps.", low=1, high=10**7)
