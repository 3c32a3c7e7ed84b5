"""Each view, against cases worked by hand."""

import itertools
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from terminal import PBRL, Terminal

from pbrl_dsl import Rules
from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.engine.runs import execute
from pbrl_tui.explain import history, support
from pbrl_tui.explain.cards import report_card
from pbrl_tui.explain.charts import charts
from pbrl_tui.explain.essentials import as_text, essentials
from pbrl_tui.explain.evidence import RuleScores
from pbrl_tui.explain.maps import RewardMap, reward_map
from pbrl_tui.explain.preview import preview, refit_preview
from pbrl_tui.explain.step_rewards import StepRewards
from pbrl_tui.explain.study import Study
from pbrl_tui.explain.terms import curve
from pbrl_tui.explain.tree import outline
from pbrl_tui.reward.validation import cross_validate
from pbrl_tui.settings import Environment, Fit, Train
from pbrl_tui.store.edits import publish, save
from pbrl_tui.store.run import Run
from pbrl_tui.store.versions import Version

RULES = "reward r {\n  when ended -> -2\n  when x >= 2 -> 1 +- 0.5\n  otherwise -> 0\n}\n"
XS = [[0, 0, 0, 0], [0, 2, 3, 3], [0, 1, 2, 1], [3, 0]]
"""The last terminates, and is absorbed for two steps. The returns are 0, 3, 1 and -3."""


def make(folder, *texts, settings=None, xs=XS, environment=None):
    run = Run.create(folder, settings or Fit(), environment, Features(("x", "y"), ()), 4)
    rows = [np.array([[x, 0.5 * i, x, 0.5 * i] for i, x in enumerate(each)]) for each in xs]
    run.episodes.add([Episode(each, len(each) < 4) for each in rows], [0] * len(xs))
    for revision, text in enumerate(texts, 1):
        publish(run, Version(revision, text, "learner"))
    return run


@pytest.fixture
def study(tmp_path):
    run = make(tmp_path / "run", RULES)
    labels = [(1, 0, 1.0), (2, 1, 1.0), (3, 0, 1.0), (2, 0, 0.5)]
    run.labels.add([Label(Clip(a), Clip(b), preference) for a, b, preference in labels])
    run.labels.add([Label(Clip(0, 0, 2), Clip(2, 0, 2), 0.0)])  # these clips tie
    return Study(run)


def test_returns_and_time_count_every_absorbing_state(study):
    scores = study.scores
    assert scores.returns.tolist() == [0, 3, 1, -3]
    assert scores.time[:4].tolist() == [[0, 0, 4], [0, 3, 1], [0, 1, 3], [2, 1, 1]]
    assert scores.earned[:4].sum(axis=1).tolist() == scores.returns.tolist()
    assert [rule.share for rule in study.rules] == [2 / 16, 5 / 16, 9 / 16]


def test_the_labels_that_the_rules_contradict_come_worst_first(study):
    assert [(each.left, each.right) for each in study.contradicted] == [("3", "0"), ("2", "1")]


def test_the_labels_behind_a_rule_come_strongest_first(study):
    assert support.by_support(study.scores.margins[:, 1]).tolist() == [0, 2, 1]
    assert study.rules[1][7:10] == (2, 1, 3)
    assert study.rules[0].doubt == "It fires in 1 labelled episode."


def test_a_report_card_and_the_running_return(study):
    card = report_card(study.scores, 3)
    assert card.headline == "Episode 3 earned -3: place 4 of 4."
    assert card.lines[0] == "It spent 2 steps (50%) in rule 1, where ended, and lost 4."
    assert card.lines[-2:] == [
        "It ended after 2 steps, and spent 2 in the absorbing state.",
        "It won 1 label and lost 0.",
    ]
    paid = StepRewards(study.run, study.evidence.recording.episodes[3])
    assert [paid.at(step)[:2] for step in range(3)] == [(1, 1), (0, 1), (-2, -3)]


def test_a_good_looking_episode_that_loses_its_labels_is_flagged(study):
    study.run.labels.add([Label(Clip(0), Clip(1), 1.0)])
    assert [(each.episode, each.doubt) for each in Study(study.run).suspects] == [
        (1, "The labels are more against than for.")
    ]


def test_a_map_shows_the_rectangles_of_raw_and_derived_features(study):
    drawn = reward_map(study.scores, "x", "y", 4, 2)
    assert (drawn.values.tolist(), drawn.rules[0].tolist()) == ([[0, 0, 1, 1]] * 2, [2, 2, 1, 1])
    assert (reward_map(study.scores, "x", "y", 4, 2, ended=True).values == -2).all()
    derived = RuleScores(
        study.evidence, Rules.parse("feature d = x + y\nreward r {\nwhen d > 2 -> 5\notherwise -> 0\n}")
    )
    assert reward_map(derived, "d", "y", 2, 1).values.tolist() == [[0, 5]]


def test_the_numbers_of_narrow_stripes_keep_apart():
    stripes = np.tile(np.repeat(np.arange(5), [18, 1, 1, 1, 19]), (20, 1))
    drawn = RewardMap("x", "y", False, (0, 1, 0, 1), stripes * 1.0, stripes)
    places = drawn.places()
    assert [drawn.rules[place] for place in places.values()] == [0, 1, 2, 3, 4]
    assert all(a[0] // 2 != b[0] // 2 or abs(a[1] - b[1]) > 2 for a, b in itertools.combinations(places.values(), 2))


def test_the_learners_progress_is_explained(tmp_path):
    potential = "feature potential = -abs(x)\nfeature progress = next.potential - potential\n"
    run = make(tmp_path / "run", potential + RULES.replace("x >= 2", "progress >= 0"))
    assert "progress is a step's change in -abs(x)." in as_text(Study(run))


def test_a_feature_that_the_labels_do_not_need_is_flagged(fitted):
    rules = Rules.parse("reward r { otherwise -> x + if(y > 5, 0.5, -0.5) }")
    study = Study(fitted, defer=True)
    scores, held_out = (
        RuleScores(study.evidence, rules),
        cross_validate(study.evidence.steps, fitted.labels.current(), lambda *_: rules),
    )
    found = support.with_held_out(scores, support.importances(scores), held_out)
    assert [(each.feature, bool(each.doubt)) for each in found] == [("x", False), ("y", True)]


def test_splits_merges_and_a_rules_estimate_follow_the_steps(tmp_path):
    finer = "reward r {\nwhen x >= 3 -> 4\nwhen x >= 2 -> 2\notherwise -> 0\n}"
    coarse = RULES.replace("  when ended -> -2\n", "")
    study = Study(make(tmp_path / "run", coarse, finer, coarse))
    assert [each.lines() for each in study.lineages] == [
        ["Rule 1 split into 1 and 2."],
        ["Rules 1 and 2 merged into 1."],
    ]
    (line,) = history.estimate(study.scores, study.versions, 0).series
    assert (line.ys.tolist(), line.spread[0]) == ([1, (3 * 4 + 2 * 2) / 5, 1], 0.5)


def drawn(study):
    return [lines + branch.test for lines, branch in outline(study.diagram)]


def test_the_diagram_puts_rules_under_the_tests_that_part_them(tmp_path):
    tests = ["ended", "x < 1 and y < 1", "x < 1 and y >= 1", "1 <= x < 2", "x >= 2 and abs(y) > 1"]
    text = "".join(f"when {test} -> {number}\n" for number, test in enumerate(tests))
    assert drawn(Study(make(tmp_path / "run", f"reward r {{\n{text}otherwise -> 2 * x - 1\n}}"))) == [
        *("├ ended", "├ x < 1", "│ ├ y < 1", "│ └ y >= 1", "├ x >= 1", "│ ├ x < 2", "│ └ abs(y) > 1 and x >= 2"),
        *("└ otherwise", "  ├ 2 * x", "  └ -1"),
    ]


def test_rules_that_overlap_stay_a_list(tmp_path):
    text = "reward r {\nwhen x > 2 -> 1\nwhen x > 1 -> 2\nwhen x < 0 and y > 1 -> 3\nwhen y > 0 -> 4\notherwise -> 0\n}"
    assert [line[2:] for line in drawn(Study(make(tmp_path / "run", text)))] == [
        rule.when for rule in Rules.parse(text).rules
    ]


@pytest.fixture
def formula(tmp_path):
    """Over two episodes, x has the mean 1 and the variance 1.75, and y the mean 0.75 and the variance 0.3125."""
    run = make(tmp_path / "run", "reward r { otherwise -> 2 * x +- 0.5 - 4 * y +- 3 + 1 }", xs=XS[:2])
    run.labels.add([Label(Clip(1), Clip(0), 1.0), Label(Clip(0, 0, 2), Clip(0, 2, 2), 0.0)])
    return Study(run, defer=True)


def test_each_term_has_its_share_and_its_evidence(formula):
    assert [term.share for term in formula.terms] == pytest.approx([7 / 12, 5 / 12, 0])
    assert [(t.supporting, t.opposing, t.decisive) for t in formula.terms] == [(1, 0, 0), (0, 1, -1), (0, 0, 0)]
    assert [term.doubt for term in formula.terms] == ["", "Its weight is within chance of 0.", ""]
    assert re.search(r"├ 2 \* x +58% +1\n", as_text(formula))
    assert json.loads(json.dumps(essentials(formula)))["terms"][1]["weight"] == -4


def test_a_terms_curve_and_its_part_in_a_return(formula):
    (line,) = curve(formula.scores, 0).series
    assert (set(line.xs), list(line.ys), line.spread[-1]) == ({0, 2, 3}, list(2 * line.xs), 0.5 * (3 - 1))
    card = report_card(formula.scores, 1)
    assert (card.terms, card.lines[0]) == ([16, -12, 4], "The term 2 * x gave it 16, 8 more than usual.")
    assert {"Terms", "2 * x", "Return by term"} <= {figure.title for figure in charts(formula)}


def test_a_feature_that_counts_only_by_its_change_is_important(fitted):
    rules = Rules.parse("feature d = 2 * x\nreward r { otherwise -> next.d - d + 0.01 * y }")
    found = support.importances(RuleScores(Study(fitted, defer=True).evidence, rules))
    assert found[0].feature == "d" and found[0].share > 0.9


def test_the_preview_of_a_refit_is_the_refit_that_follows(fitted):
    study = Study(fitted, defer=True)
    text = study.scores.rules.text.replace("{\n", "{\nwhen y > 8 -> -2\n")
    foreseen = refit_preview(study.evidence, preview(study.scores, text).constraints)
    save(fitted, text)
    execute(fitted)
    assert list(map(str, foreseen.rules.rules)) == list(map(str, fitted.versions.latest("learner").rules.rules))


def test_a_preview_tells_what_an_edit_breaks_and_mends_and_stores_nothing(study):
    effect = preview(study.scores, study.scores.rules.text.replace("-> 1 ", "-> -1 "))
    assert (effect.changed, effect.broken.tolist(), effect.mended) == (5 / 16, [0], 1)
    assert effect.notes == ["Pinned: when x >= 2 -> -1"]
    assert len(study.run.versions) == 1


@pytest.mark.parametrize(("value", "cause"), [("z", "z"), ("1 / x", "inf"), ("(" * 200, "nest")])
def test_a_preview_of_a_bad_edit_names_the_cause(study, value, cause):
    refusal = preview(study.scores, RULES.replace("-> 0", f"-> {value}"))
    assert cause in refusal.diagnostics[0].message


@pytest.mark.parametrize(("texts", "xs"), [((), []), ((), XS), ((RULES,), []), ((RULES, RULES), XS[:1])])
def test_a_run_with_little_in_it_can_still_be_explained(tmp_path, texts, xs):
    study = Study(make(tmp_path / "run", *texts, settings=Train(), xs=xs))
    assert json.loads(json.dumps(essentials(study), allow_nan=False))["episodes"] == len(xs)
    assert as_text(study).startswith("A train run")
    assert all(figure.title for figure in charts(study))


def test_explain_reads_an_edit_and_loads_neither_the_environment_nor_a_heavy_library(tmp_path):
    (tmp_path / "trap.py").write_text("raise SystemExit('imported')")
    run = make(tmp_path / "run", RULES, environment=Environment(id="trap:Env", folder=str(tmp_path)))
    with (run.folder / "reward.pbrl").open("a") as file:
        file.write("ignore y\n")
    script = """
import sys
from pbrl_tui.cli import app
app(["explain", "run", "--json"], standalone_mode=False)
assert not {"torch", "sklearn", "matplotlib", "textual", "trap"} & set(sys.modules)
"""
    said = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    assert (said["revision"], said["ignored"], len(said["rules"])) == (2, ["y"], 3)


def test_a_name_cannot_drive_the_terminal(fitted):
    with Terminal([PBRL, "explain", fitted.folder], (160, 60)) as terminal:
        terminal.wait("It won 1 label")
        assert "[/b]$\\frac$" in terminal.text  # the name goes on with the code that clears the screen
