"""Numbers and names, as they stand in a sentence."""

from collections.abc import Iterable

PREFERENCES = {1.0: "left", 0.7: "left, slightly", 0.5: "equal", 0.3: "right, slightly", 0.0: "right"}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float | None) -> str:
    """About three significant digits, and no exponent in everyday sizes."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{round(value, 12) + 0.0:.3g}"


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def listing(items: Iterable[object]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def choice(preference: float) -> str:
    return PREFERENCES.get(preference, f"{preference:.0%} left")
