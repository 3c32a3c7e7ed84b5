"""What video costs at 80x24 in 256 colours, beside rich-pixels, and how it fares on slow links.

python benchmarks/video.py [--seed N] [--seconds S] [--only frames|links|screens]
"""

import argparse
import asyncio
import io
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
from gymnasium.envs.box2d.lunar_lander import heuristic
from PIL import Image
from rich.console import Console
from rich_pixels import Pixels
from textual.containers import Horizontal
from textual.screen import Screen

from pbrl_tui.data.feedback import Clip
from pbrl_tui.envs.recorder import EpisodeRecorder
from pbrl_tui.envs.replay import frames
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Environment
from pbrl_tui.tui.app import PbrlApp
from pbrl_tui.tui.render import RenderRequest, camera
from pbrl_tui.tui.terminal.video import Video
from pbrl_tui.tui.theme import LEFT, RIGHT
from pbrl_tui.tui.widgets.gauges import Gauges
from pbrl_tui.tui.widgets.tracks import Track

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from projection import number_on, read_log, save_clip
from staged import staged
from terminal import PBRL, Terminal

ROWS, COLUMNS, GAUGES = 19, 38, 2  # one pane of the pair screen
LANDER = "LunarLander-v3"


def landers(seed):
    """Five pairs of a landing and a random fall, at 25 frames a second: whole, and in the default view."""
    task, rng = Task(Environment(id=LANDER)), np.random.default_rng(seed)
    player = EpisodeRecorder(task, render=True)
    policies = (lambda seen: heuristic(player.env, seen), lambda _: task.random_action(rng))
    whole, close, captions, source = ([[], []] for _ in range(4))
    for pair in range(5):
        episodes = [player.play(policy, 100 * seed + 2 * pair + side) for side, policy in enumerate(policies)]
        tracks = [Track.of(Clip(0), episode, task.features) for episode in episodes]
        gauges = Gauges(tracks)
        moments = range(0, min(track.steps for track in tracks), 2)  # only while both move, which costs the most
        for side, colour in enumerate((LEFT, RIGHT)):
            pictures, track = list(frames(player, episodes[side], range(moments.stop))), tracks[side]
            for film, other in ((whole, True), (close, False)):
                request = RenderRequest(0, 0, len(pictures), 1, ROWS - GAUGES - 1, COLUMNS, other)
                film[side] += list(camera.film(pictures, request, LANDER))[::2]
            source[side] += [
                np.asarray(Image.fromarray(p).resize((38, 26), Image.Resampling.BOX)) for p in pictures[::2]
            ]
            captions[side] += [
                [
                    *gauges.gauges(track, moment, GAUGES, COLUMNS, colour, exact=False),
                    gauges.timeline(track, moment, COLUMNS, colour, exact=False),
                ]
                for moment in moments
            ]
    return {
        "two landers, whole": ({"frames": np.array(whole), "sampled": True, "captions": captions}, source),
        "two landers, default view": ({"frames": np.array(close), "sampled": True, "captions": captions}, source),
    }


def room(seed):
    """Random walks with a new step in every frame. Each is short, since a long one soon stares at a blank wall."""
    env, rng = gymnasium.make("RoomGoal-v0", render_mode="rgb_array"), np.random.default_rng(seed)
    env.reset(seed=seed)
    pictures = []
    for step in range(200):
        if any(env.step(rng.integers(env.action_space.n))[2:4]) or step % 5 == 0:
            env.reset()
        pictures.append(env.render())
    source = [np.asarray(Image.fromarray(each).resize((36, 36), Image.Resampling.BOX)) for each in pictures]
    return {"first-person room": ({"frames": np.array([pictures]), "captions": [[[[]]] * len(pictures)]}, [source])}


async def ours(frames, captions, sampled=False):
    """Each frame's bytes, and the CPU seconds a frame from RGB to escape codes."""
    app = PbrlApp(Screen)
    app.console = Console(color_system="256")
    async with app.run_test(size=(2 * COLUMNS, ROWS)) as pilot:
        videos = [Video() for _ in frames]
        await app.screen.mount(Horizontal(*videos))
        await pilot.pause()
        sent, started = np.full(frames.shape[1], len("\x1b[m\x1b[2;1H\x1b[6n")), time.thread_time()
        for at in range(frames.shape[1]):
            for pane, video in enumerate(videos):
                video.show(frames[pane, at], at, captions[pane][at], sampled=sampled)
                sent[at] += len(video.draw()[0].encode())
        return sent, (time.thread_time() - started) / frames.shape[1]


def rich_pixels(source):
    """The same, for frames already shrunk to half blocks, and with none of Textual's own work counted."""
    console = Console(file=io.StringIO(), color_system="256", force_terminal=True, width=80)
    started, moments = time.thread_time(), range(0, len(source[0]), 4)
    for at in moments:
        for pane in source:
            console.print(Pixels.from_image(Image.fromarray(pane[at])))
    return len(console.file.getvalue().encode()) / len(moments), (time.thread_time() - started) / len(moments)


def over_link(film, rate, trip, seconds, rng):
    """Frames a second, each frame's lag, the keys credited exactly, all keys, and the bytes sent while paused."""
    with tempfile.TemporaryDirectory() as folder:
        command = save_clip(Path(folder, "film.npz"), **film)
        with Terminal(command, rate=rate, trip=trip) as terminal:
            terminal.wait(lambda: number_on(terminal))
            time.sleep(5)  # for the first full paint to get through
            arrivals, truth, started = [], [], time.monotonic()
            terminal.on_query = lambda: arrivals.append((number_on(terminal), time.monotonic()))
            while time.monotonic() < started + seconds:
                time.sleep(rng.uniform(0.02, 0.1))
                with terminal.lock:
                    truth.append(number_on(terminal))
                    terminal.press("k")
            terminal.on_query = lambda: None
            terminal.press("space")
            time.sleep(2.5)
            before = len(terminal.output)
            time.sleep(3)
            paused = len(terminal.output) - before
        shown, credited = dict(read_log(command, "shown")), [tag for tag, _ in read_log(command, "key")]
    lags = [arrived - shown[number] for number, arrived in arrivals]
    return len(arrivals) / seconds, lags, sum(a == b for a, b in zip(truth, credited, strict=True)), len(truth), paused


def whole_screen(words, drawn, seconds, keys=()):
    """A real screen on the slow link, once it shows `drawn`: frames a second, and bytes and CPU seconds a frame."""
    with Terminal([PBRL, *words], rate=256_000, trip=0.08) as terminal:
        terminal.wait(drawn)
        terminal.press(*keys)
        time.sleep(1)
        screen, ends = psutil.Process(terminal.pid), []
        terminal.on_query = lambda: ends.append(time.monotonic())
        sent, cpu = len(terminal.output), sum(screen.cpu_times()[:2])
        time.sleep(seconds)
        sent, cpu, gaps = len(terminal.output) - sent, sum(screen.cpu_times()[:2]) - cpu, np.diff(ends)
    return 1 / gaps[gaps < 0.6].mean(), sent / len(gaps), cpu / len(gaps)  # a longer gap is the hold before it loops


def screens(seed, seconds):
    """The pair screen with two landings, and `pbrl play` with a pendulum that has not yet learnt to keep still."""
    with tempfile.TemporaryDirectory() as folder:
        with staged(Path(folder, "pair"), LANDER, pairs=1, policy=heuristic, seed=seed) as run:
            yield "two landings", whole_screen(["open", run.folder], "ended at", seconds)
            yield "their plots", whole_screen(["open", run.folder], "ended at", seconds, "zz")
        rules, agent = Path(folder, "rules.pbrl"), Path(folder, "agent")
        rules.write_text("reward r { otherwise -> cos_theta - 0.1 * abs(theta_dot) - 0.01 * abs(torque) }")
        train = ["train", "pendulum", "--reward", rules, "--steps", "0", "--set", "evaluation=0", "--out", agent]
        subprocess.run([PBRL, *train, "--seed", str(seed)], check=True, capture_output=True)
        yield "`pbrl play`, with three terms", whole_screen(["play", agent], "abs(torque)", seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--only", choices=("frames", "links", "screens"))
    options = parser.parse_args()
    films = landers(options.seed) | room(options.seed) if options.only != "screens" else {}
    if options.only in (None, "frames"):
        print("| Frames | Bytes, mean | 95% | CPU ms | rich-pixels bytes | CPU ms |\n|---|--:|--:|--:|--:|--:|")
        for name, (film, source) in films.items():
            (sent, cpu), (peer_sent, peer_cpu) = asyncio.run(ours(**film)), rich_pixels(source)
            row = f"{sent.mean():,.0f} | {np.percentile(sent, 95):,.0f} | {1000 * cpu:.2f} | {peer_sent:,.0f}"
            print(f"| {name} | {row} | {1000 * peer_cpu:.1f} |", flush=True)
    if options.only in (None, "links"):
        print("\n| Frames | Link | fps | Lag ms, median | 95% | Keys exact | Bytes paused |")
        print("|---|---|--:|--:|--:|--:|--:|")
        links = [("two landers, default view", 256), ("first-person room", 1000)]
        for name, rate in [*links, ("two landers, default view", 64), ("first-person room", 256)]:
            rng = np.random.default_rng(options.seed)
            fps, lags, exact, keys, paused = over_link(films[name][0], 1000 * rate, 0.08, options.seconds, rng)
            median, worst = 1000 * np.percentile(lags, [50, 95])
            row = f"{fps:.1f} | {median:.0f} | {worst:.0f} | {exact} of {keys} | {paused}"
            print(f"| {name} | {rate:,} kbit/s | {row} |", flush=True)
    if options.only in (None, "screens"):
        print("\n| Screen, on 256 kbit/s | fps | Bytes a frame | CPU ms a frame |\n|---|--:|--:|--:|")
        for name, (fps, sent, cpu) in screens(options.seed, options.seconds):
            print(f"| {name} | {fps:.1f} | {sent:,.0f} | {1000 * cpu:.1f} |", flush=True)


if __name__ == "__main__":
    main()
