import numpy as np
import pytest

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.engine.runs import execute
from pbrl_tui.settings import Fit
from pbrl_tui.store.run import Run

CONSTANT_LEAVES = pytest.mark.parametrize("fitted", [{"formulas": False}], indirect=True, ids=["tree"])


@pytest.fixture
def fitted(tmp_path, request):
    """A finished `fit` run, from a table: its simulated teacher likes a high x, and does not care about y."""
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 10, (30, 1, 2)) + rng.normal(0, 0.5, (30, 11, 2))
    episodes = [Episode(np.hstack([each[:-1], each[1:]]), rewards=each[:-1, 0]) for each in places]
    names = ["<script>alert(1)</script>", "[/b]$\\frac$\x1b[2J", *(f"e{i}" for i in range(2, 30))]
    run = Run.create(
        tmp_path / "run", Fit(max_rules=4, **getattr(request, "param", {})), None, Features(("x", "y"), ()), 10
    )
    run.episodes.add(episodes, [0] * 30, names)
    pairs = [(0, 1), *(rng.choice(30, 2, replace=False).tolist() for _ in range(59))]
    better = [float(episodes[a].rewards.sum() > episodes[b].rewards.sum()) for a, b in pairs]
    better[0] = 1 - better[0]  # a slip
    run.labels.add([Label(Clip(a), Clip(b), p, "<b>[red]rater") for (a, b), p in zip(pairs, better, strict=True)])
    execute(run)
    return run
