import numpy as np

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.engine.preferences.gatherer import PreferenceGatherer
from pbrl_tui.engine.session import Session
from pbrl_tui.settings import Teach
from pbrl_tui.store.run import Run


def test_whole_episodes_are_cut_to_the_one_truncated_sooner_and_offered_once(tmp_path):
    run = Run.create(tmp_path, Teach(), None, Features(("x",), ()), horizon=10)
    ends = [(2, True), (4, False), (10, False)]
    run.episodes.add([Episode(np.full((steps, 2), float(steps)), ended) for steps, ended in ends], [0] * 3)
    gatherer = PreferenceGatherer(Session(run))
    gatherer.queue_queries(3)
    gatherer.queue_queries(3)
    offered = [(*sorted(clip.episode for clip in pair.clips), pair.left.length) for pair in run.labels.offered()]
    assert sorted(offered) == [(0, 1, 4), (0, 2, None), (1, 2, 4)]
