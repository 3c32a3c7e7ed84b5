"""reward.pbrl and the stored versions, under saves, refits, races and kills."""

import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from fitted_run import CONSTANT_LEAVES

from pbrl_dsl import Rules
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.engine.runs import create, execute
from pbrl_tui.errors import InputError
from pbrl_tui.explain.preview import preview
from pbrl_tui.explain.study import Study
from pbrl_tui.reward.editing.rewrite import delete
from pbrl_tui.settings import Environment, Fit, Teach, Train
from pbrl_tui.store import edits
from pbrl_tui.store.files import write_text
from pbrl_tui.store.run import RULES, Run
from pbrl_tui.store.versions import Version

LEARNT = "reward r {\n  when x < 1 -> -1\n  otherwise  -> 0\n}\n"


def make(folder, settings):
    run = Run.create(folder, settings, None, Features(("x",), ()), 3)
    run.episodes.add([Episode(np.array([[0.0, 1], [1, 2], [2, 3]]))], [3])
    edits.publish(run, Version(1, LEARNT, "learner"))
    return run


@pytest.fixture
def run(tmp_path):
    return make(tmp_path / "run", Fit())


def text(run):
    return (run.folder / RULES).read_text()


def edit(run, old, new):
    (run.folder / RULES).write_text(text(run).replace(old, new))


def refit(run):
    """As a learner would: the pins stay, and the rest is new."""
    edits.adopt(run)
    latest = run.versions.latest()
    lines = [f"{rule}\n" for rule in latest.rules.rules if rule.pinned]
    learnt = f"reward r {{\n{''.join(lines)}otherwise -> {latest.revision}\n}}\n"
    return edits.publish(run, Version(latest.revision + 1, learnt, "learner"))


def pins(run):
    return [rule.then for rule in run.versions.latest().rules.rules if rule.pinned]


def test_a_save_becomes_a_version_and_the_file_shows_its_pin_and_revision(run):
    edit(run, "-1", "-5")
    edits.adopt(run)
    edits.adopt(run)
    latest = run.versions.latest()
    assert (latest.revision, latest.rules.revision, latest.author, pins(run)) == (2, 2, "person", ["-5"])
    assert text(run) == latest.text
    assert edits.needs_refit(run)


def test_a_refit_that_began_before_a_save_must_be_done_again(run):
    edit(run, "-1", "-5")
    assert not edits.publish(run, Version(2, LEARNT, "learner"))
    assert refit(run)
    assert pins(run) == ["-5"]


@pytest.mark.parametrize(
    ("bad", "cause"), [("-> -1 +", "reward.pbrl:3"), ("-> speed", "speed"), ("-> 1 / x", "inf"), ("-> \udcff", "UTF-8")]
)
def test_an_edit_with_errors_stays_in_its_file_until_it_is_mended(run, bad, cause):
    good, path = text(run), run.folder / RULES
    broken = good.replace("-> -1", bad).encode(errors="surrogateescape")
    path.write_bytes(broken)
    assert refit(run) and refit(run)
    assert path.read_bytes() == broken
    assert cause in edits.problem(run)
    path.write_text(good.replace("-1", "-5"))
    edits.adopt(run)
    assert edits.problem(run) is None
    assert [rule.then for rule in run.versions.latest().rules.rules] == ["-5", "2"]


def test_saving_an_old_revision_unchanged_changes_nothing(run):
    old = text(run)
    refit(run)
    (run.folder / RULES).write_text(old)
    edits.adopt(run)
    assert (len(run.versions), text(run)) == (2, run.versions.latest().text)


def test_a_deleted_file_comes_back(run):
    (run.folder / RULES).unlink()
    edits.adopt(run)
    assert text(run) == run.versions.get(1).text


def test_with_no_learner_an_edit_stands_as_written(tmp_path):
    run = make(tmp_path / "run", Train())
    edit(run, "  otherwise", "  when x < 2 -> 7\n  otherwise")
    edits.adopt(run)
    assert [str(rule) for rule in run.versions.latest().rules.rules[:2]] == ["when x < 1 -> -1", "when x < 2 -> 7"]


def test_a_restored_version_stands_and_an_edit_with_errors_is_kept_aside(run):
    refit(run)
    edit(run, "otherwise", "otherwis")
    edits.restore(run, 1)
    assert text(run) == run.versions.get(1).text.replace("revision 1", "revision 3")
    assert "otherwis " in (run.folder / "reward.refused.pbrl").read_text()
    assert not edits.needs_refit(run) and edits.problem(run) is None
    with pytest.raises(InputError, match="no revision 9"):
        edits.restore(run, 9)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can exchange two files")
def test_a_save_in_the_instant_before_the_file_is_replaced_survives(run, monkeypatch):
    exchange = edits.exchange

    def late(swap, path):
        monkeypatch.undo()
        write_text(path, text(run).replace("-1", "-5"))
        exchange(swap, path)

    monkeypatch.setattr(edits, "exchange", late)
    refit(run)
    edits.adopt(run)
    assert pins(run) == ["-5"]


@pytest.mark.parametrize("where", ["_write_file", "exchange", "_read"])
def test_an_edit_survives_a_kill_at_any_stage(run, where):
    edit(run, "-1", "-5")
    script = f"""
import os, sys
from pbrl_tui.store import edits
from pbrl_tui.store.run import Run
real = edits.{where}
def dying(first, *rest):
    if {where != "_read"} or str(first).endswith("swap"):
        os.kill(os.getpid(), 9)
    return real(first, *rest)
edits.{where} = dying
edits.adopt(Run(sys.argv[1]))
"""
    assert subprocess.run([sys.executable, "-c", script, run.folder]).returncode == -9
    edits.adopt(run)
    assert (len(run.versions), pins(run), text(run)) == (2, ["-5"], run.versions.latest().text)


def test_no_save_is_lost_to_a_learner_that_never_rests(run):
    done = threading.Event()

    def learn():
        other = Run(run.folder)
        while not done.wait(0.002):
            refit(other)

    learner = threading.Thread(target=learn)
    learner.start()
    try:
        for number in range(8):
            added = f"reward r {{\nwhen x == {number} -> {100 + number}"
            write_text(run.folder / RULES, text(run).replace("reward r {", added))
            edits.adopt(run)
    finally:
        done.set()
        learner.join()
    assert sorted(pins(run)) == [str(100 + number) for number in range(8)]


def test_a_save_becomes_the_reward_of_the_agent_that_is_training(tmp_path):
    (tmp_path / "one.pbrl").write_text("reward r { otherwise -> 1 }")
    settings = Train(reward=str(tmp_path / "one.pbrl"), steps=2200, evaluation=0, width=8)
    run = create(settings, Environment(id="Pendulum-v1", horizon=10), tmp_path / "run")

    def meanwhile(status):
        if status.message == "Training" and len(run.versions) == 1:
            edit(run, "-> 1", "-> 7")

    assert execute(run, meanwhile)["rules_return"] == 70


def test_a_real_refit_holds_a_changed_term_and_does_not_bring_a_deleted_one_back(fitted):
    def slope():
        rules = fitted.versions.latest("learner").rules
        return rules.reward({"x": 6, "y": 5}) - rules.reward({"x": 5, "y": 5})

    weight = fitted.versions.latest().rules.rules[-1].terms[0].weight
    edits.save(fitted, text(fitted).replace(f"-> {weight} *", "-> 7 *"))
    execute(fitted)
    assert slope() == pytest.approx(7)
    edits.save(fitted, text(fitted).replace(" pinned", ""))
    execute(fitted)
    assert slope() == pytest.approx(weight, rel=0.05)
    edits.save(fitted, delete(fitted.versions.latest().rules, 0, 0))
    fitted.labels.add([fitted.labels.current()[1]._replace(rater="another")])
    execute(fitted)
    assert slope() == 0


def test_a_form_that_is_saved_outlasts_refits(fitted):
    before = text(fitted)
    (fitted.folder / RULES).write_text("reward r { otherwise -> ? * x - ? * abs(y - 5) }")
    assert edits.current(fitted).rules.rules[-1].then == Rules.parse(before).rules[-1].then
    for rater in "ab":
        fitted.labels.add([fitted.labels.current()[1]._replace(rater=rater)])
        execute(fitted)
        (rule,) = fitted.versions.latest().rules.rules
        assert [str(term.factor) for term in rule.terms if term.factor] == ["x", "abs(y - 5)"]
        assert rule.terms[0].weight > -3 * rule.terms[1].weight >= 0


@CONSTANT_LEAVES
def test_a_real_refit_does_not_bring_a_deleted_rule_back(fitted):
    before = fitted.versions.latest().rules
    columns = fitted.episodes.recording().steps().columns
    lines = before.text.splitlines()
    del lines[before.rules[0].line - 1]
    edits.save(fitted, "\n".join(lines))
    execute(fitted)
    latest = fitted.versions.latest()
    its_steps = before.evaluate(columns)[0] == 0
    assert latest.author == "learner"
    assert set(latest.rules.evaluate(columns)[1][its_steps]) == {before.rules[-1].constant}


def test_an_ignore_is_reported_as_unheeded_until_the_refit(fitted):
    edits.save(fitted, text(fitted) + "ignore x\n")
    assert "still test x" in edits.unheeded(fitted)
    execute(fitted)
    assert edits.unheeded(fitted) is None


def test_two_editors_on_one_revision_both_keep_their_pins_through_refits(fitted):
    opened = text(fitted)
    for rule in ("when y > 9 -> -10", "when y > 5 -> -1"):
        edits.save(fitted, opened.replace("{\n", f"{{\n{rule}\n"))
        execute(fitted)
    rules = fitted.versions.latest().rules
    assert [rules.reward({"x": 5, "y": y}) for y in (6, 9.5)] == [-1, -10]


def test_comments_anywhere_outlast_refits(fitted):
    lines = [f"# above {number}\n{line}  # beside {number}" for number, line in enumerate(text(fitted).splitlines())]
    edits.save(fitted, "\n".join([*lines, "ignore y # why", "", "# the end"]))
    for _ in range(2):
        execute(fitted)
        edits.save(fitted, text(fitted).replace("{", "{\nwhen 2 < x < 7 -> 0", 1))
    execute(fitted)
    found = re.findall(r"# ((?:above|beside) \d+)", text(fitted))
    assert sorted(found) == sorted(f"{place} {number}" for place in ("above", "beside") for number in range(len(lines)))
    assert text(fitted).startswith("# above 0\npbrl ") and text(fitted).endswith("\n# the end\n")
    assert re.search(r"^ignore y +# why$", text(fitted), re.MULTILINE)


def test_a_save_sets_aside_each_outside_edit_with_errors_but_not_its_own(run):
    for typo in ("otherwis ", "othewise "):
        loaded = text(run)
        edit(run, "otherwise", typo)
        edits.save(run, loaded + "oops", loaded)
        edits.save(run, loaded, loaded + "oops")
    aside = {path.name: path.read_text().split()[-4] for path in run.folder.glob("reward.*.pbrl")}
    assert aside == {"reward.refused.pbrl": "otherwis", "reward.refused-2.pbrl": "othewise"}


def test_one_workbench_never_drops_anothers_draft(run):
    edits.keep_draft(run, "first", None)
    edits.keep_draft(run, None, None)
    edits.keep_draft(run, "second", None)
    assert (run.meta.draft, (run.folder / "reward.draft.pbrl").read_text()) == ("second", "first")
    edits.keep_draft(run, None, "second")
    assert run.meta.draft is None


def test_a_feature_that_is_not_finite_is_refused_unless_it_is_ignored(fitted):
    typed = "feature root = sqrt(y - 5)\n" + text(fitted)
    (mistake,) = preview(Study(fitted, defer=True).scores, typed).diagnostics
    assert (mistake.code, mistake.span.line) == ("not-finite", 1)
    edits.save(fitted, typed)
    assert "root is nan at step" in edits.problem(fitted)
    assert (execute(fitted)["state"], len(fitted.versions), text(fitted)) == ("finished", 1, typed)
    edits.save(fitted, typed + "ignore root\n", typed)
    assert (edits.problem(fitted), execute(fitted)["state"], len(fitted.versions)) == (None, "finished", 3)


def test_a_run_that_was_edited_in_format_1_keeps_its_constraints_and_its_edit_with_errors(tmp_path):
    """format1-edited/ was made by the first release, so never remake it."""
    run = Run(shutil.copytree(Path(__file__).with_name("format1-edited"), tmp_path / "old"))
    constraints = edits.constraints_of(run)
    assert (len(run.versions), constraints.learnt) == (3, ("merit", "progress"))
    assert "otherwis" in edits.problem(run)
    edit(run, "otherwis", "otherwise")
    run.labels.add([run.labels.current()[0]._replace(rater="another")])
    execute(run)
    latest = run.versions.latest()
    theirs = latest.constraints.without_learnt()
    assert (latest.author, latest.labels) == ("learner", 61)
    assert (list(theirs.features), theirs.ignored, theirs.pins) == (["far"], ("y",), ("pin when far > 5 -> -3",))
    assert [comment.text for comment in theirs.comments] == ["# the wall", "# it hurts"]
    assert latest.rules.reward({"x": 0, "next.x": 1, "y": 6, "next.y": 6}) == -3


def test_a_renamed_discrete_action_is_tested_for_equality(tmp_path):
    (tmp_path / "truth.pbrl").write_text("reward r {\nwhen push == 1 -> 1\notherwise -> 0\n}")
    settings = Teach(teacher="oracle", truth=str(tmp_path / "truth.pbrl"), labels=20, steps=0, evaluation=0)
    run = create(settings, Environment(id="MountainCar-v0", horizon=10, names=("x", "v", "push")), tmp_path / "run")
    execute(run)
    assert "push == 1" in text(run) and not re.search("push [<>]", text(run))
