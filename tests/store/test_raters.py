"""Several screens on one run, each with its own connection."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip
from pbrl_tui.engine.preferences.gatherer import PreferenceGatherer
from pbrl_tui.engine.session import Session
from pbrl_tui.settings import Teach
from pbrl_tui.store import queue
from pbrl_tui.store.queue import PairQueue
from pbrl_tui.store.run import Run


def queued(folder, pairs=30, labels=100):
    run = Run.create(folder, Teach(labels=labels), None, Features(("x",), ()), horizon=5)
    with run.database.transaction():
        for i in range(1, pairs + 1):
            run.labels.offer(Clip(i), Clip(0))
    return run


def screen(run, rater):
    own = Run(run.folder)
    own.rater = rater
    pairs = PairQueue(own)
    pairs.advance()
    return pairs


def say(pairs, *preferences):
    for preference in preferences:
        pairs.answer(pairs.pair, preference, patience=60)


def labels(run):
    return [(label.left.episode, label.preference, label.rater) for label in run.labels.current()]


def test_one_person_gets_the_pairs_in_order_and_none_twice(tmp_path):
    run = queued(tmp_path)
    say(screen(run, "ann"), *[1] * 12)
    assert labels(run) == [(i, 1, "ann") for i in range(1, 13)]
    assert PreferenceGatherer(Session(run)).ahead == 4


@pytest.mark.parametrize("second", ["bob", "ann"])
def test_each_screen_has_its_own_pairs_and_its_own_undo(tmp_path, second):
    run = queued(tmp_path)
    ann, other = screen(run, "ann"), screen(run, second)
    assert (ann.pair.id, other.pair.id, PreferenceGatherer(Session(run)).ahead) == (1, 2, 6)
    say(ann, 1)
    say(other, 0)
    assert (ann.undo().id, ann.undo(), ann.pair.id, other.pair.id) == (1, None, 1, 4)
    assert labels(run) == [(2, 0, second)]


def test_undo_reaches_into_an_earlier_sitting_but_not_into_a_screen_that_is_open(tmp_path):
    run = queued(tmp_path)
    first = screen(run, "ann")
    say(first, 1)
    assert screen(run, "ann").undo() is None
    first.close()
    assert screen(run, "bob").undo() is None
    assert screen(run, "ann").undo().id == 1


def test_undo_after_a_change_restores_the_earlier_answer(tmp_path):
    run = queued(tmp_path)
    log = run.labels
    log.answer(1, 1, "ann")
    log.answer(1, 0.3, "bob")
    log.withdraw(1, "bob")
    history = []
    for rater in ("ann", "bob", "bob", "bob", "ann"):
        log.undo(rater)
        history.append(labels(run))
    assert history == [[], [(1, 0.3, "bob")], [(1, 1, "ann")], [(1, 1, "ann")], []]
    assert log.waiting()[0].id == 1


@pytest.mark.parametrize("second", ["bob", "ann"])
def test_a_pair_is_free_once_its_lease_ends_and_a_late_answer_is_stored_too(tmp_path, monkeypatch, second):
    run = queued(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(queue, "LEASE", 0)
        away = screen(run, "ann")
    say(screen(run, second), 0)
    away.advance()
    say(away, 1)
    assert labels(run) == [(1, 0, second), (1, 1, "ann")]


def test_a_pair_is_free_as_soon_as_its_screen_closes_or_dies(tmp_path):
    run = queued(tmp_path)
    screen(run, "ann").close()
    dying = (
        "import sys; from pbrl_tui.store.queue import PairQueue, Run; "
        "pairs = PairQueue(Run(sys.argv[1])); pairs.advance(); print(pairs.pair.id)"
    )
    assert subprocess.check_output([sys.executable, "-c", dying, run.folder]) == b"1\n"
    assert screen(run, "bob").pair.id == 1


def test_nobody_waits_for_the_last_pair_of_the_budget(tmp_path):
    run = queued(tmp_path, pairs=2, labels=2)
    away, bob = screen(run, "ann"), screen(run, "bob")
    say(bob, 0, 0)
    away.advance()
    assert (labels(run), away.pair, bob.pair) == ([(1, 0, "bob"), (2, 0, "bob")], None, None)


def test_one_answer_in_eight_is_on_a_pair_that_someone_else_decided(tmp_path):
    run = queued(tmp_path)
    ann = screen(run, "ann")
    say(ann, 1, 1, 0.5, None)
    ann.close()
    say(screen(run, "bob"), *[0] * 12)
    order = run.database.query("SELECT left_episode FROM standing WHERE rater = 'bob' ORDER BY answer")
    assert [episode for (episode,) in order] == [5, 6, 2, 7, 8, 9, 10, 11, 12, 13, 1, 14]


def test_no_answer_is_lost_when_many_come_at_once(tmp_path):
    run = queued(tmp_path, pairs=70)
    names = {"ann": 1, "bob": 0, "cy": 0.7}
    screens = [(screen(run, name), names[name]) for name in ("ann", "ann", "bob", "cy")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: say(each[0], *[each[1]] * 15), screens))
    given = sorted((rater, preference) for _, preference, rater in labels(run))
    assert given == [("ann", 1)] * 30 + [("bob", 0)] * 15 + [("cy", 0.7)] * 15
