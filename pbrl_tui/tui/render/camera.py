"""Frames an environment's pictures for a small pane: whole, or close up on whatever moves."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from pbrl_tui.envs.frames import Frame
from pbrl_tui.envs.known import known
from pbrl_tui.envs.robots.camera import View
from pbrl_tui.tui.render import RenderRequest

Point = NDArray[np.float64]

ZOOM = 3.0
_WHOLE = (0, 0, 1, 1)
_DARKEST = 18
_DEAD_ZONE = 0.2  # how far, as a share of the view, the subject may stray from the middle before the camera follows
_INSET = 0.28
_STRIDE = 4  # motion is looked for in every fourth pixel


def fit(height: float, width: float, rows: int, columns: int) -> tuple[int, int]:
    """The most rows and columns that show a picture undistorted. A cell is twice as high as it is wide."""
    scale = min(2 * rows / height, columns / width)
    return max(1, round(scale * height / 2)), max(1, round(scale * width))


def sample(image: Image.Image, rows: int, columns: int) -> Image.Image:
    """`image` as two by two samples a cell, each the average of its area."""
    return image.resize((2 * columns, 2 * rows), Image.Resampling.BOX)


def view(request: RenderRequest) -> View:
    """What a MuJoCo task is asked to draw: square pixels, four by eight of them to a cell."""
    return View(4 * request.columns, 8 * request.rows, request.turn, request.tilt, own=request.other)


def scene(pictures: Iterable[Frame], request: RenderRequest) -> Iterator[Frame]:
    """A MuJoCo task's pictures. Flat colours are picked, not averaged: blends read worse and cost more to send."""
    return _fixed(pictures, request.rows, request.columns) if request.other else (each[2::4, 1::2] for each in pictures)


def film(pictures: Iterable[Frame], request: RenderRequest, environment: str) -> Iterator[Frame]:
    """Any other task's pictures."""
    task, size = known(environment), (request.rows, request.columns)
    crop = _WHOLE if task.close == request.other else task.crop
    framed = _fixed(pictures, *size, crop) if crop else _tracking(iter(pictures), *size)
    return map(_darkened, framed) if task.white else framed


def _darkened(picture: Frame) -> Frame:
    """Light turned to dark and dark to light, with each hue kept."""
    wide = picture.astype(np.int32)
    flipped = wide + (255 - wide.max(axis=2) - wide.min(axis=2))[..., None]
    return np.asarray(_DARKEST + flipped * (255 - _DARKEST) // 255, np.uint8)


def _fixed(pictures: Iterable[Frame], rows: int, columns: int, crop: Sequence[float] = _WHOLE) -> Iterator[Frame]:
    for picture in pictures:
        left, top, right, bottom = np.rint(np.multiply(crop, picture.shape[1::-1] * 2)).astype(int)
        image = Image.fromarray(picture[top:bottom, left:right])
        yield np.asarray(sample(image, *fit(image.height, image.width, rows, columns)))


def _tracking(pictures: Iterator[Frame], rows: int, columns: int) -> Iterator[Frame]:
    """Fill the pane with the subject's surroundings, under an inset of the whole scene with the subject's trail.

    The view widens for good when what moves no longer fits in it.
    """
    opening = list(islice(pictures, 4))
    if not opening:
        return
    whole = np.array(opening[0].shape[1::-1], dtype=np.float64)
    pane = np.array([columns, 2 * rows])
    # A large pane needs less zoom to show the same detail.
    view = pane * min(whole[0] / max(ZOOM * min(1, 50 / columns), 1.5) / columns, *(whole / pane))
    subject = centre = _motion(opening[0], opening[-1], whole / 2)[1]
    inset_size = fit(whole[1], whole[0], round(rows * _INSET), round(columns * _INSET))
    trail: list[tuple[float, ...]] = []
    before, on_left = opening[0], False
    for picture in chain(opening, pictures):
        low, middle, high = _motion(before, picture, subject)
        subject = subject + 0.4 * (middle - subject)
        view = view * max(1, *((high - low) / view))
        centre = np.clip(centre, subject - _DEAD_ZONE * view, subject + _DEAD_ZONE * view)
        centre = np.clip(centre, high - view / 2, low + view / 2)
        margin = np.minimum(view, whole) / 2
        centre, pitch = np.clip(centre, margin, whole - margin), view / (2 * columns, 2 * rows)
        # Moving by whole samples keeps edges from shimmering, which is both ugly and costly to send.
        corner = (centre - view / 2) // pitch * pitch
        left, top, right, bottom = np.r_[corner.astype(int), corner.astype(int) + view].astype(int).tolist()
        image = sample(Image.fromarray(picture).crop((left, top, right, bottom)), rows, columns)
        inset = sample(Image.fromarray(picture[::_STRIDE, ::_STRIDE]), *inset_size)
        trail.append(tuple(np.clip(subject / whole * inset.size, 0, np.subtract(inset.size, 1))))
        inset = Image.blend(inset, Image.new("RGB", inset.size, "#808080"), 0.35)
        pen = ImageDraw.Draw(inset)
        pen.point(trail, "#5f87af")
        pen.point(trail[-1], "#ffd700")
        on_left = (subject[0] - left) / view[0] > (_INSET if on_left else 1 - _INSET)  # it keeps off the subject
        image.paste(inset, (0 if on_left else image.width - inset.width, 0))
        before = picture
        yield np.asarray(image)


def _motion(before: Frame, after: Frame, otherwise: Point) -> Point:
    """The top left, the middle and the bottom right, as x and y, of what changed between two pictures."""
    change = np.abs(before[::_STRIDE, ::_STRIDE, 1].astype(np.int16) - after[::_STRIDE, ::_STRIDE, 1])
    change += np.abs(before[::_STRIDE, ::_STRIDE, 2].astype(np.int16) - after[::_STRIDE, ::_STRIDE, 2])
    changed = change > 60
    if not changed.any():
        return np.tile(otherwise, (3, 1))
    middle = np.median(np.argwhere(changed), axis=0)
    neighbours = sliding_window_view(np.pad(changed, 1), (3, 3)).sum(axis=(2, 3)) - changed
    solid = np.r_[np.argwhere(changed & (neighbours >= 2)), [middle]]  # not specks, such as sparks
    return np.asarray(np.array([solid.min(axis=0), middle, solid.max(axis=0)])[:, ::-1] * _STRIDE, np.float64)
