import numpy as np
import pyte
import pytest
from PIL import Image
from rich.color import Color

from pbrl_tui.tui.render import RenderRequest, camera
from pbrl_tui.tui.terminal.video import cells
from pbrl_tui.tui.terminal.video.palette import palette, sgr
from pbrl_tui.tui.theme import TEXT

QUADRANTS = " ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█"
TRUECOLOR = palette("truecolor", False)


def quarters(glyph, ink, paper):
    return [ink if QUADRANTS.index(glyph) >> bit & 1 else paper for bit in range(4)]


def text(caption):
    return "".join(piece for piece, _ in caption)


@pytest.mark.parametrize("pattern", range(16))
def test_a_cell_of_two_colours_is_drawn_exactly(pattern):
    wanted = quarters(QUADRANTS[pattern], (255, 0, 0), (0, 0, 255))
    [[(point, ink, paper)]] = cells.quadrants(np.array(wanted, np.uint8).reshape(2, 2, 3), TRUECOLOR).tolist()
    assert quarters(chr(point), tuple(ink.to_bytes(3)), tuple(paper.to_bytes(3))) == wanted


@pytest.mark.parametrize("system", ["truecolor", "256", "standard"])
def test_changed_cells_replay_to_the_same_picture(system):
    colours, rng = palette(system, False), np.random.default_rng(0)
    screen = pyte.Screen(20, 8)
    stream = pyte.Stream(screen)

    def as_pyte_names(code):
        scratch = pyte.Screen(1, 1)
        pyte.Stream(scratch).feed(f"\x1b[{sgr(colours, foreground=True)(code)}mx")
        return scratch.buffer[0][0].fg

    paints = rng.integers(0, 256, (4, 3), np.uint8)
    samples, before = paints[rng.integers(0, 4, (10, 24))], np.zeros((5, 12, 3), np.int32)
    for _ in range(12):
        y, x = rng.integers(0, 9, 2)
        samples[y : y + 4, x : x + 9] = paints[rng.integers(4)]
        samples[rng.random((10, 24)) < 0.05] = paints[rng.integers(4)]
        grid = cells.quadrants(samples, colours)
        stream.feed(cells.escapes(grid, (grid != before).any(axis=2), 3, 2, colours) + "\x1b[m")
        before = grid
        for y, x in np.ndindex(5, 12):
            (point, ink, paper), cell = grid[y, x].tolist(), screen.buffer[y + 2][x + 3]
            shown = quarters(cell.data, cell.fg, cell.bg.replace("bfight", "bright"))
            assert shown == quarters(chr(point), as_pyte_names(ink), as_pyte_names(paper))
    assert cells.escapes(grid, np.zeros((5, 12), bool), 3, 2, colours) == ""


def test_a_dull_green_stays_green_in_256_colours_and_turns_grey_without_colour():
    dull = np.array([60, 110, 70], np.float32)
    red, green, blue = Color.from_ansi(int(palette("256", False).quantise(dull))).get_truecolor()
    assert green > max(red, blue)
    assert len(set(Color.from_ansi(int(palette("256", True).quantise(dull))).get_truecolor())) == 1


def test_a_caption_cannot_drive_the_terminal_or_shift_its_row():
    [row] = cells.blank(1, 8, TRUECOLOR)
    cells.write(row, [("a\x1b[2J語", TEXT), ("too long", TEXT)], TRUECOLOR)
    assert "".join(map(chr, row[:, 0])) == "a\ufffd[2J?to"


def test_the_close_view_keeps_a_small_moving_thing_large_and_in_sight():
    pictures = np.zeros((60, 400, 600, 3), np.uint8)
    for step, picture in enumerate(pictures):
        picture[100 + 4 * step :, 60 + 8 * step :][:30, :30] = (0, 255, 0)

    def sizes(close):
        film = camera.film(pictures, RenderRequest(0, 0, 60, 1, 16, 38, close), "Anything-v0")
        return np.array([(frame[..., 1].astype(int) - frame[..., 0] > 128).sum() for frame in film])

    assert sizes(True).min() > 3 * sizes(False).max() > 0


def test_a_picture_keeps_its_proportions():
    assert camera.fit(400, 600, 19, 38) == (13, 38)
    assert camera.sample(Image.new("RGB", (500, 500)), *camera.fit(500, 500, 16, 38)).size == (64, 32)
