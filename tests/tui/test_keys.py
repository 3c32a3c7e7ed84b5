import asyncio
from types import SimpleNamespace

import pytest
from textual.events import Key

from pbrl_tui.tui.terminal.keys import RepeatFilter


def passed(presses, once=("left", "right")):
    """The times of the presses that get through, on a clock of the test's own."""
    through, timers = [], []

    async def deliver(key):
        through.append(key.time)

    def set_timer(delay, callback):
        timers[:] = [(now + delay, callback)]
        return SimpleNamespace(stop=timers.clear)

    keys = RepeatFilter(deliver, set_timer)
    for now, name in [*presses, (1e9, "end")]:
        if timers and timers[0][0] <= now:
            asyncio.run(timers[0][1]())
        key = Key(name, None)
        key.time = now
        asyncio.run(keys.feed(key, once=name in once))
    return through[:-1]


@pytest.mark.parametrize(("delay", "period"), [(0.25, 0.03), (0.5, 0.083), (0.66, 0.04)])
def test_a_held_key_counts_once(delay, period):
    assert passed([(0, "left"), *((delay + period * i, "left") for i in range(30))]) == [0]


def test_repeats_that_a_link_has_bunched_count_once():
    times = [0, 0.5, 0.501, 0.502, 0.7, 0.701, 0.95, 0.951]
    assert passed([(time, "left") for time in times]) == [0]


def test_quick_taps_all_count_and_keep_their_order():
    presses = [(0, "left"), (0.15, "left"), (0.3, "left"), (0.31, "right"), (0.32, "left")]
    assert passed(presses) == [time for time, _ in presses]


def test_a_key_counts_again_once_released():
    assert passed([(0, "left"), (0.5, "left"), (0.53, "left"), (1.2, "left")]) == [0, 1.2]


def test_other_keys_repeat():
    assert len(passed([(0.03 * i, "comma") for i in range(5)])) == 5
