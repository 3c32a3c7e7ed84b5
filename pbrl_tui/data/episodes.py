"""A recorded episode."""

from dataclasses import dataclass

from pbrl_tui.data.arrays import Floats


@dataclass(frozen=True)
class Episode:
    rows: Floats
    """(steps, columns), in the order of `Features.columns`."""
    terminated: bool = False
    rewards: Floats | None = None
    """(steps,) the environment's own reward: for simulated teachers and evaluation alone."""
    seed: int | None = None
    """The seed that `reset` took, where it is known."""
    film: tuple[bytes, ...] = ()
    """Where the seed does not repeat the episode, perhaps a JPEG of the start and of the state after each step."""
    success: bool | None = None
    """The last step's `info["is_success"]`, where the environment gives one: for evaluation alone."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def own_return(self) -> float:
        """The sum of `rewards`, or NaN if they were not recorded."""
        return float("nan" if self.rewards is None else self.rewards.sum())
