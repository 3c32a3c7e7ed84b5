import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pbrl_dsl import Rules
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.engine.runs import create, execute
from pbrl_tui.explain.raters import Rater, describe_labels
from pbrl_tui.settings import Collect, Environment, Fit, Teach
from pbrl_tui.store.run import Run
from pbrl_tui.store.tables.episodes import read_episodes
from pbrl_tui.store.tables.labels import pool, read_labels

RULES = "reward r {\n  when ended -> -10\n  when x > 1 -> 2\n  otherwise -> x / 2\n}\n"
EPISODES = "episode,step,x,terminated\nb,11,1,1\n=a,0,4,0\nb,10,3,0\n=a,1,-1,0\n=a,2,0,0\n"


def taught(folder, seed=0):
    """A finished run on CartPole, whose episodes terminate, made without torch."""
    environment = Environment(id="CartPole-v1", horizon=40)
    logs = create(Collect(episodes=12, seed=seed), environment, Path(f"{folder}-logs"))
    execute(logs)
    run = create(Teach(teacher="oracle", labels=10, from_=str(logs.folder)), environment, Path(folder))
    execute(run)
    return run


@pytest.fixture
def tables(command):
    """Episodes in which the steps with x above 0.5 are the good ones, and labels that say so."""
    rng = np.random.default_rng(0)
    x = rng.random((30, 8, 2)).round(3)
    Path("e.csv").write_text("episode,x,noise\n" + "".join(f"{i},{a},{b}\n" for i in range(30) for a, b in x[i]))
    good, pairs = (x[..., 0] > 0.5).sum(axis=1), rng.permuted(np.tile(np.arange(30), (150, 1)), axis=1)[:, :2]
    rows = [f"{a},{b},{(1 + np.sign(good[a] - good[b])) / 2}\n" for a, b in pairs]
    Path("l.csv").write_text("left,right,preference\n" + "".join(rows))


def test_score_sums_resting_steps_and_keeps_the_order_of_the_rows(command):
    Path("r.pbrl").write_text(RULES)
    Path("e.csv").write_text(EPISODES)
    assert command("score r.pbrl e.csv").out == "episode,return\nb,-7.5\n'=a,1.5\n"
    assert command("score r.pbrl e.csv --horizon 5").out == "episode,return\nb,-27.5\n'=a,1.5\n"
    Path("r.pbrl").write_text("horizon 4\n" + RULES.replace("x", "X"))
    assert command("score r.pbrl e.csv").out == "episode,return\nb,-17.5\n'=a,1.5\n"
    assert command("score r.pbrl e.csv --per-step").out.splitlines() == [
        "episode,step,rule,reward",
        *("b,11,3,0.5", "'=a,0,2,2.0", "b,10,2,2.0", "'=a,1,3,-0.5", "'=a,2,3,0.0"),
    ]


@pytest.mark.parametrize(
    ("value", "status", "message"),
    [("x +", 2, "r.pbrl:2"), ("speed", 2, "speed"), ("next.x", 2, "next.x"), ("1 / x", 1, "step 2 of episode =a")],
)
def test_score_prints_nothing_unless_all_is_well(command, value, status, message):
    Path("r.pbrl").write_text(f"reward r {{\n  otherwise -> {value}\n}}\n")
    Path("e.csv").write_text(EPISODES)
    outcome = command("score r.pbrl e.csv")
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err


@pytest.mark.parametrize("learner", ["smooth", "paper"])
def test_fit_learns_what_the_labels_say(command, tables, learner):
    summary = json.loads(command(f"fit e.csv l.csv --out new/r.pbrl --learner {learner} --json").out)
    assert (summary["labels"], summary["episodes"], summary["groups"]) == (150, 30, 1)
    assert summary["with_rules"] > 0.9
    rules = Rules.load("new/r.pbrl")
    assert rules.reward({"x": 0.8, "noise": 0.5}) > rules.reward({"x": 0.2, "noise": 0.5}) + 1


def test_fit_replaces_its_own_file_but_not_an_edited_one(command, tables):
    assert command("fit e.csv l.csv --out r.pbrl").status == 0
    assert command("fit e.csv l.csv --out r.pbrl --set max_rules=2").status == 0
    assert len(Rules.load("r.pbrl").rules) == 2
    Path("r.pbrl").write_text(edited := Path("r.pbrl").read_text() + "# mine\n")
    for target in ("r.pbrl", "l.csv"):
        refused = command(f"fit e.csv l.csv --out {target}")
        assert refused.status == 2
        assert "--force" in refused.err
    assert Path("r.pbrl").read_text() == edited
    assert command("fit e.csv l.csv --out r.pbrl --force").status == 0
    assert "# mine" not in Path("r.pbrl").read_text()


def test_fit_keeps_pins_and_derived_features(command, tables):
    Path("k.pbrl").write_text(
        "feature y = 2 * x\nignore x\nreward r {\n pin when noise > 0.9 -> -5\n otherwise -> 0\n}"
    )
    rules = Rules.parse(command("fit e.csv l.csv --set rules=k.pbrl").out)
    assert rules.reward({"x": 1, "noise": 1}) == -5
    assert {name for rule in rules.rules for name in rule.ranges} == {"y", "noise"}


def test_a_reward_column_reaches_the_learner_only_when_it_is_named(command, tables):
    Path("e.csv").write_text(Path("e.csv").read_text().replace("episode,x", "episode,rewards"))
    assert Rules.parse(command("fit e.csv l.csv").out).features == ("noise",)
    assert command("fit e.csv l.csv --set features=rewards --out r.pbrl").status == 0
    assert Rules.load("r.pbrl").needs == ("rewards",)
    assert command("score r.pbrl e.csv").status == 0
    Path("k.pbrl").write_text("ignore rewards\nreward r {\n otherwise -> 0\n}")
    assert "rewards" not in Rules.parse(command("fit e.csv l.csv --set rules=k.pbrl").out).needs


def test_exported_episodes_keep_their_seeds_for_video(command):
    seeds = [episode.seed for episode in taught("run").episodes.recording().episodes]
    assert command("export run --episodes e.csv").status == 0
    assert command("teach CartPole-v1 --from e.csv --teacher oracle --labels 2 --out again").status == 0
    assert None not in seeds
    assert [episode.seed for episode in Run("again").episodes.recording().episodes] == seeds


def test_teaching_from_a_table_takes_a_bookkeeping_column_that_is_named(command):
    Path("e.csv").write_text("episode,x,time,index,rewards\n" + "".join(f"{i},{i},{i % 2},7,{i}\n" for i in range(4)))
    assert command("teach --from e.csv --teacher oracle --labels 2 --set features=x,time --out run").status == 0
    assert Run("run").features.names == ("x", "time")


def test_pooled_files_report_each_rater(command, tables):
    header, *rows = Path("l.csv").read_text().splitlines(keepends=True)
    Path("contrary.csv").write_text(header.replace("left,right", "right,left") + "".join(rows[:20]))
    raters = json.loads(command("fit e.csv l.csv contrary.csv l.csv --json").out)["raters"]
    assert [(rater["name"], rater["labels"]) for rater in raters] == [("l.csv", 150), ("contrary.csv", 20)]
    assert raters[1]["with_others"] == 0
    assert raters[0]["with_rules"] > 0.8 > 0.2 > raters[1]["with_rules"]
    assert "contrary.csv" in command("fit e.csv l.csv contrary.csv").err


def test_agreement_by_hand():
    said = [(0, 1, 1, "a"), (1, 2, 0.5, "a"), (3, 4, 1, "a"), (1, 0, 0.3, "b"), (0, 1, 0, "c")]
    found = describe_labels([Label(Clip(a), Clip(b), *rest) for a, b, *rest in said], np.array([1, np.nan, 0.5, 1, 0]))
    assert (found.labels, found.ties, found.contradictions, found.groups, found.with_rules) == (5, 1, 1, 2, 2.5 / 4)
    assert found.raters == [Rater("a", 3, 1, 0.75, 1, 0.5), Rater("b", 1, 0, 1, 1, 0.5), Rater("c", 1, 0, 0, 1, 0)]


def test_export_then_fit_sees_exactly_the_runs_data(command):
    run = taught("run")
    seen, labels = run.episodes.recording().steps(), run.labels.current()
    run.episodes.add([Episode(np.ones((3, 9)), rewards=np.ones(3))], [0])
    assert command("export run --rules r.pbrl --episodes e.csv --labels l.csv").status == 0
    recording = read_episodes("e.csv")
    steps = recording.steps()
    assert seen.absorbing_steps.any()
    assert (steps.features, steps.absorbing_steps.tolist()) == (seen.features, seen.absorbing_steps.tolist())
    assert all(np.array_equal(steps.columns[name], values) for name, values in seen.columns.items())
    assert read_labels("l.csv", recording) == labels
    assert Path("r.pbrl").read_text() == run.versions.latest().text == command("export run").out
    assert list(map(str, Rules.parse(command("fit e.csv l.csv").out).rules)) == list(
        map(str, Rules.load("r.pbrl").rules)
    )
    assert command("export run --episodes e.csv --all").status == 0
    assert len(read_episodes("e.csv").episodes) == 13


def test_export_writes_nothing_if_one_file_has_been_edited(command):
    taught("run")
    command("export run --rules r.pbrl")
    Path("r.pbrl").write_text(RULES)
    assert command("export run --rules r.pbrl --labels l.csv").status == 2
    assert (Path("r.pbrl").read_text(), Path("l.csv").exists()) == (RULES, False)
    assert command("export run --rules r.pbrl --force").status == 0
    assert Path("r.pbrl").read_text() == Path("run/reward.pbrl").read_text()


def test_a_runs_rules_are_not_used_while_they_test_a_feature_that_is_now_ignored(command, tables):
    run = create(Fit(episodes="e.csv", labels=("l.csv",)), None, Path("run"))
    execute(run)
    rules = run.versions.latest().rules
    Path("run/reward.pbrl").write_text(rules.text.replace("\nreward ", f"\nignore {rules.needs[0]}\nreward "))
    refused = command("export run")
    assert (refused.status, refused.out) == (2, "")
    assert command("open run --json").status == 0
    assert rules.needs[0] not in Rules.parse(command("export run").out).needs


def test_runs_pool_their_episodes_and_labels(command):
    runs = [taught("a", 0), taught("b", 1), taught("twin", 0)]
    recording, _ = pool(read_episodes("a"), ["b", "twin"])
    assert len(recording.episodes) == 24
    for run in runs:
        for moved, own in zip(pool(recording, [run.folder])[1], run.labels.current(), strict=True):
            assert np.array_equal(recording.episodes[moved.left.episode].rows, run.episodes[own.left.episode].rows)
    summary = json.loads(command("fit a b twin --json").out)
    assert (summary["labels"], summary["episodes"]) == (30, 24)
    assert summary["groups"] >= 2
    execute(create(Collect(episodes=1), Environment(id="Pendulum-v1"), Path("other")))
    assert "same features" in command("fit a other").err


def test_recorded_episodes_can_be_labelled_and_keep_their_ids(command):
    rows = "".join(f"trial {i},{i + step / 4},{i}\n" for i in range(6) for step in range(3))
    Path("e.csv").write_text("episode,x,reward\n" + rows)
    assert command("teach --from e.csv --teacher oracle --labels 5 --out run").status == 0
    assert command("export run --labels l.csv").status == 0
    assert read_labels("l.csv", read_episodes("e.csv")) == Run("run").labels.current()
    assert Path("l.csv").read_text().count("trial ") == 10


def test_the_table_commands_import_neither_the_environment_nor_anything_heavy(command, tables):
    Path("trap.py").write_text("raise SystemExit('imported')")
    Path("k.pbrl").write_text('env "trap:Thing-v0"\nreward r {\n otherwise -> x\n}')
    script = """
import sys
from pbrl_tui.cli import app
for line in ("fit e.csv l.csv --set rules=k.pbrl --out r.pbrl", "score r.pbrl e.csv"):
    app(line.split(), standalone_mode=False)
assert not {"torch", "textual", "sklearn", "minari"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
