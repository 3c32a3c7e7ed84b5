"""format1/ is a run as format 1 stored it. Every later release must open it whole, so it is never written again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from pbrl_tui import load_policy
from pbrl_tui.reward.steps import Clip, Label
from pbrl_tui.store.recording import rewards
from pbrl_tui.store.run import Run


def test_a_run_in_format_1_opens_whole_and_goes_on(command):
    shutil.copytree(Path(__file__).with_name("format1"), "old")
    run = Run("old")
    assert (len(run.episodes), len(run.versions), run.labels.used) == (144, 3, 6)
    assert run.labels.current()[0] == Label(Clip(83), Clip(92), 0, "simulated oracle")
    steps = run.episodes.recording().steps()
    assert steps.totals(rewards(run.versions.latest().rules, steps)[1])[:2] == pytest.approx([9.24, 10.54])
    assert load_policy("old").predict(np.zeros(4, np.float32))[0] == 1
    assert command("check old/reward.pbrl old/experiment.pbrl").status == 0
    more = json.loads(command("open old --labels 2 --steps 100 --json").out)
    assert (more["labels"], more["steps"]) == (8, 2200)
