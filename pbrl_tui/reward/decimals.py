"""Numbers as short as the data allows."""

import math


def shortest(low: float, high: float) -> float:
    """The number with the fewest digits in (low, high]; of several, the nearest to the middle."""
    if low < 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    first = -math.floor(math.log10(max(abs(low), abs(high))))
    for places in range(first, first + 17):
        for candidate in (round(middle, places), round(high, places)):
            if low < candidate <= high:
                return float(candidate)
    return float(high)
