"""A GIF of a run's agent, with each step's reward beneath the picture."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from pbrl_tui.agents.load import Predictor
from pbrl_tui.agents.playback import film_agent, frame_stride, kept_policy, open_environment
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.frames import NoPicture
from pbrl_tui.errors import InputError
from pbrl_tui.explain.step_rewards import StepRewards, has_reward
from pbrl_tui.explain.words import figure
from pbrl_tui.store.files import replacing
from pbrl_tui.store.run import Run

SIDE = 480
MAX_FRAMES = 1500
"""About a minute. Pillow holds every frame until it has written the last."""
_MAX_TERMS = 4
_LINE, _MARGIN, _CHARACTERS = 19, 8, 66
_HOLD = 800  # milliseconds on an episode's last frame


def write_gif(run: Run, out: Path, episodes: int) -> bool:
    """False if the GIF reached its greatest length. No file is ever replaced."""
    if out.suffix.lower() != ".gif":
        raise InputError(f"{out} must end in .gif.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent}.")
    _refuse_existing(out)
    policy = kept_policy(run)
    with open_environment(run, SIDE) as recorder:
        try:
            first, *rest = _frames(run, recorder, policy, episodes)
        except NoPicture as error:
            raise InputError(f"{recorder.task.id} draws no pictures. `pbrl play {run.word}` shows plots.") from error
    with replacing(out) as file:
        first.save(file, "GIF", save_all=True, append_images=rest, loop=0)
        _refuse_existing(out)
    return len(rest) + 2 < MAX_FRAMES


def _refuse_existing(out: Path) -> None:
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} exists already. Delete it, or choose another name.")


def _frames(run: Run, recorder: RemoteRecorder, policy: Predictor, episodes: int) -> Iterator[Image.Image]:
    font, left = ImageFont.load_default(14), MAX_FRAMES
    milliseconds = max(round(100 * frame_stride(run) / run.meta.fps), 2) * 10  # a GIF counts in hundredths
    for seed in range(episodes):
        if left < 2:
            return
        pictures, episode = film_agent(run, recorder, policy, seed, SIDE, left)
        earned = StepRewards(run, episode) if has_reward(run) else None
        left -= len(pictures)
        for step in list(pictures):
            picture, lines = pictures.pop(step), _caption(seed, step, earned)
            frame = Image.new("RGB", (SIDE, picture.height + _LINE * len(lines) + 2 * _MARGIN), "#121212")
            frame.paste(picture, ((SIDE - picture.width) // 2, 0))
            pen = ImageDraw.Draw(frame)
            for row, line in enumerate(lines):
                for left_edge, words in line:
                    pen.text((_MARGIN + left_edge, picture.height + _MARGIN + _LINE * row), words, "#e4e4e4", font)
            frame = frame.quantize(method=Image.Quantize.FASTOCTREE)
            frame.info["duration"] = milliseconds if pictures else _HOLD
            yield frame


def _caption(seed: int, step: int, earned: StepRewards | None) -> list[list[tuple[int, str]]]:
    """Lines of words with their left edges. Every step has as many lines, so that all frames are of one size."""
    lines = [[(0, f"episode {seed + 1}"), (100, f"step {step:,}")]]
    if earned:
        now = earned.at(step)
        lines[0] += [(200, f"reward {figure(now.reward)}"), (340, f"return {figure(now.total)}")]
        lines.append([(0, textwrap.shorten(now.source, _CHARACTERS, placeholder=" ..."))])
        formulas = [rule for rule in earned.rules.rules if rule.constant is None] if earned.rules else []
        room = min(max((len(rule.terms) for rule in formulas), default=0), _MAX_TERMS)
        terms = now.terms
        if len(terms) > room:
            terms = [*terms[: room - 1], (sum(paid for paid, _ in terms[room - 1 :]), "the other terms")]
        lines += [[(16, figure(paid)), (100, text)] for paid, text in terms] + [[]] * (room - len(terms))
    return lines
