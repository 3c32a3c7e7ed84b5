"""Plays a run's kept policy on fresh episodes, beside each step's reward and the rule or terms behind it."""

import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen, TimeoutExpired
from tempfile import TemporaryDirectory

from textual import getters

from pbrl_tui.data.feedback import Clip
from pbrl_tui.envs.worker import CLOSE_SECONDS
from pbrl_tui.errors import RunError
from pbrl_tui.explain.step_rewards import StepRewards, has_reward
from pbrl_tui.explain.words import figure
from pbrl_tui.reward.text import legend
from pbrl_tui.settings import Collect
from pbrl_tui.store.run import Run
from pbrl_tui.tui import rollout
from pbrl_tui.tui.terminal.app import TerminalApp
from pbrl_tui.tui.terminal.video import Caption
from pbrl_tui.tui.theme import ACCENT, BAD, GOOD, MUTED, TEXT
from pbrl_tui.tui.widgets.player import ClipPlayer
from pbrl_tui.tui.widgets.plots import Plot

EPISODES = 5


class AgentPlayer(ClipPlayer):
    """The episodes go to a temporary run, so that nothing is written into the real one."""

    app = getters.app(TerminalApp)

    def __init__(self, run: Run, episodes: int = EPISODES) -> None:
        self._folder = TemporaryDirectory(prefix="pbrl-play-")
        super().__init__(run, Run.create(Path(self._folder.name), Collect(), None, run.features, run.horizon))
        self._count = episodes
        self._earned: StepRewards | None = None
        self._unscored = ""
        self._plots: dict[tuple[int, int], Plot] = {}
        self._has_side = has_reward(run)
        self._panes[1].display, self._panes[1].border_title = self._has_side, "Reward"

    def on_mount(self) -> None:
        arguments = [str(self._run.folder.resolve()), self._folder.name, str(self._count)]
        command = [sys.executable, "-P", "-m", rollout.__name__, *arguments]
        self._rollout = Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        self.app.afterwards.callback(self._clean_up)
        self.clear("Playing a fresh episode…")
        self._waiting = self.set_interval(0.1, self._await_episodes)

    def on_unmount(self) -> None:
        self._rollout.terminate()

    def skip(self, by: int) -> None:
        """Play a later or an earlier episode, of those that are ready."""
        if ready := len(self._source.episodes):
            number = (self.clips[0].episode + by) % ready if self.clips else 0
            self._earned, self._plots = None, {}
            try:
                self._earned = StepRewards(self._run, self._episode(number)) if self._has_side else None
            except RunError as error:
                self._unscored = str(error)
            self.play(Clip(number), titles=[f"Fresh episode {number + 1} of {self._count}"])
            self.prepare([[Clip((number + 1) % ready)]])

    def _start_again(self) -> None:
        self.skip(1)

    def _await_episodes(self) -> None:
        ended = self._rollout.poll() is not None
        if not self.clips:
            self.skip(0)
        if ended:
            self._waiting.stop()
            if len(self._source.episodes) < self._count:
                reason = Path(self._folder.name, rollout.PROBLEM)
                self.clear(reason.read_text("utf-8") if reason.exists() else "The agent's process was killed.")

    def _clean_up(self) -> None:
        self._rollout.terminate()
        with suppress(TimeoutExpired):
            self._rollout.wait(CLOSE_SECONDS)
        self._rollout.kill()
        self._source.database.close()
        self._folder.cleanup()

    def _side_captions(self, rows: int, columns: int) -> list[Caption]:
        if not (earned := self._earned):
            return [[(f" {line}", BAD)] for line in textwrap.wrap(self._unscored, columns - 2)]
        now, height = earned.at(self.step), min(rows // 4, 8)
        lines: list[Caption] = [
            [(" reward ", MUTED), (f"{figure(now.reward):<10}", TEXT), (" return ", MUTED), (figure(now.total), TEXT)]
        ]
        if height > 2:  # the rule and its terms come first
            if (height, columns) not in self._plots:
                values = earned.values
                self._plots[height, columns] = Plot(values, len(values) - 1, min(values), max(values), height, columns)
            lines += [*self._plots[height, columns].lines(self.step, ACCENT), ()]
        lines += [[(f" {line}", TEXT)] for line in textwrap.wrap(now.source, columns - 2)]
        for paid, text in now.terms:
            first, *rest = textwrap.wrap(text, max(columns - 12, 1))
            lines.append([(f"{figure(paid):>9}  ", GOOD if paid >= 0 else BAD), (first, MUTED)])
            lines += [[(" " * 11 + line, MUTED)] for line in rest]
        for meaning in legend(earned.rules) if earned.rules else ():
            lines += [(), *([(f" {line}", MUTED)] for line in textwrap.wrap(meaning, columns - 2))]
        return lines
