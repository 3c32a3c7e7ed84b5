"""How many cues each learner needs: `python benchmarks/coaching.py [rooms] [others] [speed] [chance]`.

Every run is a real `pbrl coach` run with a simulated coach and the default settings. `rooms` also draws figures 4 to 6
of Arumugam et al. (2019) into docs/images. The first use of each pixel task trains its encoder.
"""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import stats
from threadpoolctl import threadpool_limits

from pbrl_tui.agents.coach.extractor import EXTRACTOR, FeatureExtractor
from pbrl_tui.agents.policy import forward
from pbrl_tui.engine.coaching.session import CoachingSession
from pbrl_tui.engine.runs import create, execute
from pbrl_tui.engine.session import Session
from pbrl_tui.envs.copies import RemoteRecorder
from pbrl_tui.envs.task import Task
from pbrl_tui.settings import Coach, Environment
from pbrl_tui.store.cues import CueLog, layers

SEEDS = range(10, 20)
ALGOS = {"eager": "eager", "deep-coach": "Deep COACH", "tamer": "Deep TAMER", "coach": "COACH"}
STARTS = {"RoomGoal": 50, "RoomPatrol": 20}
STEPS, BUDGET, EVERY, LEVEL = 2000, 100, 5, 0.9
MINIGRID = str(Path(__file__).with_name("coaching_minigrid.py"))
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def coached(folder, env, **settings):
    run = create(Coach(**{"teacher": "oracle"} | settings), Environment(id=env), Path(tempfile.mkdtemp(dir=folder)))
    return run, execute(run)


class Evaluator:
    """Plays a room's policies from fresh starts. It remembers each pose's features, and quits an episode that loops."""

    def __init__(self, room, extractor):
        self.env, self.extractor, self.starts = Task(Environment(id=room)).make(), extractor, STARTS[room]
        self.features = {}

    def succeeds(self, state, seed):
        observation, _ = self.env.reset(seed=seed)
        room, visited = self.env.unwrapped, set()
        while (pose := (round(room.x, 6), round(room.y, 6), round(room.heading, 6))) not in visited:
            visited.add(pose)
            if pose not in self.features:
                self.features[pose] = self.extractor.encode(observation)
            action = forward(layers(state), self.features[pose]).argmax()
            observation, _, _, truncated, info = self.env.step(action)
            if info["is_success"] or truncated:
                return info["is_success"]
        return False

    def success(self, state):
        return np.mean([self.succeeds(state, seed) for seed in range(self.starts)])

    def passes(self, state):
        failures = 0
        for seed in range(self.starts):
            failures += not self.succeeds(state, seed)
            if failures > round((1 - LEVEL) * self.starts):
                return False
        return True


def rooms(folder):
    print("| Task | Coach | Learner | Seeds that pass | Cues to pass | Success at 25, 100 cues | Late episodes won |")
    print("|---|---|---|---|---|---|---|")
    logs, details = {}, []
    for room in STARTS:
        for teacher, algo in [*(("oracle", algo) for algo in ALGOS), ("mistake", "eager"), ("mistake", "deep-coach")]:
            settings = {"algo": algo, "teacher": teacher, "cues": 10_000, "steps": STEPS, "evaluation": 0}
            runs = [coached(folder, room, seed=seed, **settings)[0] for seed in SEEDS]
            found = logs[room, teacher, algo] = [CueLog(run) for run in runs]
            evaluator = Evaluator(room, FeatureExtractor.load(runs[0].folder / EXTRACTOR))
            needed = [cues_needed(evaluator, log) for log in found]
            early, late = ([evaluator.success(log.state(cues)) for log in found] for cues in (25, BUDGET))
            median = f"{np.median(needed):g}".replace("inf", f"over {BUDGET}")
            reached = f"{np.isfinite(needed).sum()} of {len(SEEDS)}"
            success, won = f"{np.mean(early):.2f}, {np.mean(late):.2f}", np.mean([won_late(log) for log in found])
            print(f"| {room} | {teacher} | {algo} | {reached} | {median} | {success} | {won:.2f} |")
            details.append(f"{room} {teacher} {algo}: needed {needed}; at {BUDGET} cues {np.round(late, 2).tolist()}")
    print("", *details, sep="\n")
    draw({(room, algo): found for (room, teacher, algo), found in logs.items() if teacher == "oracle"})


def cues_needed(evaluator, log):
    """The first multiple of EVERY cues at which the policy passes; once the coach is silent, the policy at the end."""
    given = len(log.cues())
    marks = range(EVERY, min(given + EVERY - 1, BUDGET) + 1, EVERY)
    return next((cues for cues in marks if evaluator.passes(log.state(cues))), np.inf)


def won_late(log):
    """The share of successes among the episodes that end in the second half of a run."""
    ends = np.flatnonzero(np.diff(log.column("episode")))
    return log.measures()["is_success"][ends[ends >= STEPS // 2]].mean()


def episode_returns(log, episodes=10):
    return np.bincount(log.column("episode"), log.column("reward"))[:episodes]


def band(axes, values, label, start=1):
    """The mean over seeds, with its 95% confidence interval."""
    mean, spread = np.mean(values, 0), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    xs = np.arange(len(mean)) + start
    (line,) = axes.plot(xs, mean, label=label, linewidth=1.3)
    axes.fill_between(xs, mean - spread, mean + spread, color=line.get_color(), alpha=0.13, linewidth=0)


def draw(logs):
    figure = Figure((11, 5.5), layout="constrained")
    reward, distance, angle = figure.subplot_mosaic("ab;cc").values()
    for algo, name in ALGOS.items():
        band(reward, [episode_returns(log) for log in logs["RoomGoal", algo]], name)
        measures = [log.measures() for log in logs["RoomPatrol", algo]]
        band(distance, [each["distance"][:1000] for each in measures], name)
        band(angle, [each["angle"][:1000] for each in measures], name)
    reward.set(title="(a) RoomGoal", xlabel="episode", ylabel="return")
    distance.set(title="(b) RoomPatrol", xlabel="step", ylabel="distance from the centre")
    angle.set(title="(c) RoomPatrol", xlabel="step", ylabel="degrees clockwise")
    figure.legend(*reward.get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(IMAGES / "coaching-figure-4.png", dpi=80)

    for number, room, unit in ((5, "RoomGoal", "episode"), (6, "RoomPatrol", "chunk of 50 steps")):
        figure, bins = Figure((11, 2.4), layout="constrained"), 10 if number == 5 else 20
        for axes, (algo, name) in zip(figure.subplots(1, 4, sharey=True), ALGOS.items(), strict=True):
            for sign, label, colour in ((-1, "bad", "tab:red"), (1, "good", "tab:green")):
                counts = []
                for log in logs[room, algo]:
                    steps = np.array([cue.step for cue in log.cues() if cue.sign == sign], int)
                    places = log.column("episode")[steps] if number == 5 else steps // 50
                    counts.append(np.bincount(places, minlength=bins)[:bins])
                spread = stats.t.ppf(0.975, len(counts) - 1) * stats.sem(counts)
                xs, whiskers = np.arange(1, bins + 1) + 0.2 * sign, {"linewidth": 0.5}
                axes.bar(xs, np.mean(counts, 0), 0.4, yerr=spread, error_kw=whiskers, color=colour, label=label)
            axes.set(title=name, xlabel=unit, xticks=range(bins // 5, bins + 1, bins // 5))
        figure.axes[0].set(ylabel="cues", ylim=(0, None))
        figure.axes[0].legend(frameon=False)
        figure.savefig(IMAGES / f"coaching-figure-{number}.png", dpi=80)


def others(folder):
    print("| Task | Learner | Median cues given | Return: mean (worst seed) | Success |\n|---|---|---|---|---|")
    for env, name in (("CartPole", "CartPole"), ("MountainCar", "MountainCar"), (MINIGRID, "MiniGrid")):
        for algo in ("eager", "deep-coach"):
            found = [coached(folder, env, algo=algo, seed=seed, evaluation=20)[1] for seed in SEEDS]
            cues, returns = ([summary[key] for summary in found] for key in ("cues", "return"))
            success = f"{np.mean([summary['success'] for summary in found]):.2f}" if "success" in found[0] else ""
            print(
                f"| {name} | {algo} | {np.median(cues):g} | {np.mean(returns):.3g} ({min(returns):.3g}) | {success} |"
            )


def speed(folder):
    """CPU time on RoomGoal, after 1,000 coached steps, of 500 more steps and 50 random cues."""
    print("| Learner | A step: median, 99th percentile | A cue, learnt and stored: median, worst |\n|---|---|---|")
    for algo in ALGOS:
        run, _ = coached(folder, "RoomGoal", algo=algo, steps=1000, evaluation=0)
        session, steps, cues = Session(run), [], []
        with closing(RemoteRecorder(session.task)) as recorder:
            coaching = CoachingSession(session, FeatureExtractor.load(run.folder / EXTRACTOR), recorder)
            for sign in np.random.default_rng(0).choice([-1, 1], 50).tolist():
                steps += [timed(coaching.advance, 0.5) for _ in range(10)]
                cues.append(timed(coaching.cue, sign, len(coaching.steps) - 1, 0.1))
        step, cue = np.percentile(steps, [50, 99]), np.percentile(cues, [50, 100])
        print(f"| {algo} | {step[0]:.1f}, {step[1]:.1f} ms | {cue[0]:.1f}, {cue[1]:.1f} ms |")
    env = Task(Environment(id="RoomPatrol")).make().unwrapped
    env.reset(seed=0)
    print(f"\nThe room: {1000 / np.mean([timed(env.step, step % 5 % 3) for step in range(5000)]):,.0f} frames a second")


def chance(folder):
    """How often RoomGoal is won with no teaching, from 100 starts."""
    env, rng = Task(Environment(id="RoomGoal")).make(), np.random.default_rng(0)
    for name, act in (("always forward", lambda: 0), ("random actions", lambda: rng.integers(3))):
        wins = [env.reset(seed=seed) and any(env.step(act())[2] for _ in range(200)) for seed in range(100)]
        print(f"{name}: {np.mean(wins):.2f}")
    runs = [coached(folder, "RoomGoal", algo="deep-coach", seed=seed, steps=1, evaluation=0)[0] for seed in SEEDS]
    evaluator = Evaluator("RoomGoal", FeatureExtractor.load(runs[0].folder / EXTRACTOR))
    rates = [evaluator.success(CueLog(run).state()) for run in runs]
    print(f"an untrained network: {np.mean(rates):.2f}, and {max(rates):.2f} in the luckiest seed")


def timed(function, *arguments):
    started = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - started)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {part.__name__: part for part in (rooms, others, speed, chance)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            parts[name](folder)
        print()
