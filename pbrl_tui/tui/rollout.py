"""The process that plays a run's kept policy for the screen: `rollout RUN SCRATCH EPISODES`.

It adds each episode to the temporary run SCRATCH, or leaves the reason why it cannot in the file `PROBLEM` there.
"""

import signal
import sys
from pathlib import Path
from threading import Event

from pbrl_tui.agents.playback import kept_policy, moments, open_environment
from pbrl_tui.envs.recorder import FILM_SIDE, EpisodeRecorder
from pbrl_tui.errors import PbrlError
from pbrl_tui.store.files import write_text
from pbrl_tui.store.run import Run

PROBLEM = "problem.txt"


def record(run: Run, scratch: Run, episodes: int) -> None:
    policy, leaving = kept_policy(run), Event()
    filming = (profile := run.meta.profile) is not None and not profile.replayable
    with open_environment(run, FILM_SIDE if filming else 0) as recorder:
        signal.signal(signal.SIGTERM, lambda *_: leaving.set())  # stop between steps, so that the environment closes
        if filming:
            recorder.call(_film_if_it_draws)
        for seed in range(episodes):
            for episode in moments(run, recorder, policy, seed):
                if leaving.is_set():
                    return
                if episode:
                    scratch.episodes.add([episode], [0])


def _film_if_it_draws(recorder: EpisodeRecorder) -> None:
    recorder.filming = True
    try:
        recorder.reset(0)
    except PbrlError:
        recorder.filming = False


if __name__ == "__main__":
    try:
        record(Run(sys.argv[1]), Run(sys.argv[2]), int(sys.argv[3]))
    except PbrlError as error:
        write_text(Path(sys.argv[2], PROBLEM), str(error))
