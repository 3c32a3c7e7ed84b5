"""Video through a real pty, on links that are slow, stalled or mute."""

import time

import numpy as np
import pytest
from projection import number_on, read_log, save_clip
from terminal import Terminal


@pytest.fixture
def clip(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (1, 8, 3, 40, 3), np.uint8)
    return save_clip(tmp_path / "clip.npz", noise)


def settled(terminal):
    """Wait until the output has stopped, and return its length."""

    def quiet():
        before = len(terminal.output)
        time.sleep(1)
        return len(terminal.output) == before and before

    return terminal.wait(quiet)


def test_on_a_slow_link_frames_are_dropped_and_keys_go_to_the_frame_on_screen(clip):
    with Terminal(clip, rate=256_000, trip=0.08) as terminal:
        arrived = []

        def note_the_frame():
            if number := number_on(terminal):
                arrived.append(number)

        terminal.on_query = note_the_frame
        terminal.wait(lambda: len(arrived) > 3)
        truth = []
        for _ in range(25):
            time.sleep(0.07)
            with terminal.lock:
                truth.append(arrived[-1])
                terminal.press("k")
        terminal.wait(lambda: len(read_log(clip, "key")) == len(truth))
        assert read_log(clip, "key") == [[number, True] for number in truth]
        assert max(np.diff(arrived)) > 1

        terminal.stalled = True
        time.sleep(0.2)
        stalled_at, count = read_log(clip, "shown")[-1][0], len(arrived)
        terminal.wait(lambda: read_log(clip, "shown")[-1][0] > stalled_at + 30)
        terminal.stalled = False
        terminal.wait(lambda: arrived[-1] > stalled_at + 30)
        assert len({number for number in arrived[count:] if number <= stalled_at + 30}) < 8

        terminal.press("space")
        [[last]] = terminal.wait(lambda: read_log(clip, "paused"))
        terminal.wait(lambda: number_on(terminal) == last)
        settled(terminal)


def test_a_mute_terminal_still_plays_and_a_toast_stays_whole(tmp_path):
    stripes = np.zeros((1, 2, 72, 160, 3), np.uint8)
    stripes[0, 1, -16:, 40:] = 255
    with Terminal(save_clip(tmp_path / "clip.npz", stripes), answers=False) as terminal:
        terminal.wait("Timing is a guess")
        terminal.press("t")
        terminal.wait("a toast")
        first = terminal.wait(lambda: number_on(terminal))
        terminal.wait(lambda: (number_on(terminal) or 0) > first + 5)
        assert "a toast" in terminal.text
        terminal.press("q")
        assert terminal.exit_status() == 0
