"""The walk through the paper's failure in docs/workbench.md, with real agents."""

import runpy
from pathlib import Path

from pbrl_tui.explain.essentials import as_text
from pbrl_tui.explain.study import Study
from pbrl_tui.reward.editing.constraints import mentioned

story = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "biased_robocar.py")


def test_one_edit_removes_the_rule_about_y_and_the_agent_scores_higher(tmp_path):
    run = story["learn"](tmp_path, seed=1)
    assert "y" in mentioned(run.versions.latest().rules.rules)
    assert "The labels do not show that y matters" in as_text(Study(run))
    before, labels = story["score"](run, "before", seed=1), run.labels.edition

    story["mend"](run)
    assert mentioned(run.versions.latest().rules.rules) == ["distance"]
    assert run.labels.edition == labels
    assert story["score"](run, "after", seed=1) > before + 50
