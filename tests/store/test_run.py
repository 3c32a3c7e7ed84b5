import numpy as np
import pytest

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.errors import InputError, RunError
from pbrl_tui.settings import Teach
from pbrl_tui.store.files import load_arrays, replacing, save_arrays
from pbrl_tui.store.meta import Status
from pbrl_tui.store.run import Run


def new_run(folder):
    return Run.create(folder, Teach(), None, Features(("x",), ("push",)), horizon=5)


@pytest.fixture
def run(tmp_path):
    return new_run(tmp_path / "run")


def test_an_episode_that_terminates_rests_until_the_horizon(run):
    rows = np.array([[0.0, 7, 1], [1, 8, 2]])
    run.episodes.add([Episode(rows, True, np.array([3.0, 4])), Episode(rows, False, np.array([5.0, 6]))], [2, 4])
    recording = Run(run.folder).episodes.recording()
    steps = recording.steps()
    assert steps.columns["x"].tolist() == [0, 1, 2, 0, 1]
    assert steps.columns["push"].tolist() == [7, 8, 8, 7, 8]
    assert steps.columns["ended"].tolist() == [0, 0, 1, 0, 0]
    assert recording.true_rewards().tolist() == [3, 4, 0, 5, 6]
    assert steps.totals(steps.columns["x"]).tolist() == [0 + 1 + 3 * 2, 1]
    assert steps.totals(steps.columns["x"], [Clip(0, 1, 2), Clip(0, 3, 9), Clip(1, 1, 9)]).tolist() == [3, 4, 1]


def test_labels_can_be_skipped_undone_changed_and_withdrawn(run):
    log = run.labels
    first, second, third = (log.offer(Clip(i), Clip(i + 1)) for i in range(3))
    log.answer(first, 1, "a")
    log.answer(second, None, "a")
    assert (log.used, [pair.id for pair in log.waiting()]) == (1, [third])
    assert [log.undo("a").id, log.undo("a").id, log.undo("a")] == [second, first, None]
    assert (log.used, [pair.id for pair in log.waiting()]) == (0, [first, second, third])
    log.answer(first, 0, "a")
    log.answer(second, 1, "a")
    log.answer(first, 0.7, "b")
    log.withdraw(second, "a")
    assert Run(run.folder).labels.current() == [Label(Clip(0), Clip(1), 0.7, "b")]
    assert log.used == 2


def test_a_run_is_never_made_over_anything(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for taken in (run.folder, tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(InputError, match="already exists"):
            new_run(taken)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_run_has_one_engine_and_is_running_only_while_it_does(run):
    with run.claim():
        run.set_status(Status("running"))
        assert Run(run.folder).status().state == "running"
        with pytest.raises(InputError, match="already has an engine"):
            Run(run.folder).claim()
    assert run.status().state == "stopped"


def test_a_full_disk_names_its_cause_and_keeps_what_was_stored(run):
    run.labels.answer(run.labels.offer(Clip(0), Clip(1)), 1, "a")
    run.database.query("PRAGMA max_page_count = 1")
    with pytest.raises(RunError, match="disk is full"):
        run.episodes.add([Episode(np.zeros((1, 3))), Episode(np.zeros((10_000, 3)))], [1, 2])
    assert (len(run.episodes), Run(run.folder).labels.used) == (0, 1)


def test_a_newer_format_is_refused(run):
    run.database.write("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade"):
        Run(run.folder)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "arrays.npz"
    save_arrays(path, {"a": [1, 2]})
    with pytest.raises(RunError, match="No space"), replacing(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert load_arrays(path)["a"].tolist() == [1, 2]
    assert list(tmp_path.iterdir()) == [path]


def test_a_pickled_array_is_not_loaded(tmp_path):
    np.savez(tmp_path / "arrays.npz", format=1, a=np.array([{}], object))
    with pytest.raises(InputError, match="pickle"):
        load_arrays(tmp_path / "arrays.npz")
