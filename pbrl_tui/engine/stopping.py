"""When training ends."""

from dataclasses import dataclass

PATIENCE = 0.25
MIN_GAIN = 0.02
MAX_EXTENSION = 4


@dataclass
class EarlyStopping:
    """Training goes on until its last `PATIENCE` share has brought no gain in the validation return R.

    A gain is R > R* + `MIN_GAIN` |R - R₀|, where R* is the return at the last gain and R₀ that of random actions.
    """

    planned: int
    """The step at which training will end, unless it gains before then."""
    limit: int
    random_return: float = 0.0
    mark: float = float("-inf")

    def restart(self, step: int, random_return: float, mark: float) -> None:
        """Under a new reward, allow time to adapt, and measure gains from `mark`."""
        self.random_return, self.mark = random_return, mark
        self._extend(step)

    def observe(self, step: int, validation_return: float) -> None:
        if validation_return > self.mark + MIN_GAIN * abs(validation_return - self.random_return):
            self.mark = validation_return
            self._extend(step)

    def _extend(self, step: int) -> None:
        self.planned = min(max(self.planned, round(step / (1 - PATIENCE))), self.limit)
