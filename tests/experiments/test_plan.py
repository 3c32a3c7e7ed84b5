import pytest

from pbrl_dsl import Rules, check
from pbrl_dsl.script.plan import Inline
from pbrl_tui.engine.script_text import experiment_text
from pbrl_tui.errors import InputError
from pbrl_tui.experiments.check import examine
from pbrl_tui.experiments.steps import ScriptStep
from pbrl_tui.settings import STEPS, Environment, Teach, resolve

ABOVE = 'env "Pendulum-v1"\nlet budget = 10\nlogs = collect()\nscore = evaluate(random)\n'


@pytest.fixture
def examined(tmp_path):
    def run(text, **overrides):
        (tmp_path / "a.pbrl").write_text(text)
        return examine(tmp_path / "a.pbrl", overrides)

    return run


@pytest.mark.parametrize(
    ("line", "code", "marked", "hint"),
    [
        ("a = tarin()", "unknown-step", "tarin", "Did you mean train?"),
        ("a = 3", "unknown-step", "3", "let"),
        ("a = teach(lables = 3)", "unknown-setting", "lables", "Did you mean labels?"),
        ("a = teach(labels = budgte)", "unknown-name", "budgte", "Did you mean budget?"),
        ("a = teach(labels = 0)", "setting", "0", "How many pairs"),
        ("a = teach(labels = budget / 3)", "setting", "budget / 3", "How many pairs"),
        ("a = teach(labels = 1 / 0)", "not-finite", "1 / 0", ""),
        ("a = teach(teacher = orcale)", "unknown-name", "orcale", "Did you mean oracle?"),
        ("a = teach(features = [torqe])", "unknown-name", "[torqe]", "Did you mean torque?"),
        ("a = teach(labels = 1, labels = 2)", "duplicate", "labels", ""),
        ("a = teach(3)", "arguments", "3", "NAME = 3"),
        ("a = train(reward = logs)", "type", "logs", "episodes"),
        ('a = train(reward = "a.pbr")', "no-file", '"a.pbr"', "Did you mean a.pbrl?"),
        ("a = train(reward = teach())", "misplaced", "teach", "line of its own"),
        ("a = train(steps = score.length)", "type", "score.length", "fixed before"),
        ("a = fit(logs)", "arguments", "fit", "labels"),
        ("logs = collect()", "duplicate", "logs", "another name"),
        ("let true = 1", "reserved", "true", ""),
        ('env "Pendulm-v1"', "bad-env", '"Pendulm-v1"', "Did you mean Pendulum-v1?"),
        ('env "Pendulum-v1"(gee = 1)', "bad-env", '"Pendulum-v1"', "arguments"),
        ("horizon -1", "setting", "-1", ""),
        ("feature a = torqe", "unknown-name", "torqe", "Did you mean torque?"),
        ("reward r { when torque > budget -> 1 }", "no-otherwise", "}", ""),
        ("expect score.retrun > 0", "unknown-name", "score.retrun", "Did you mean return?"),
        ("expect score.return", "type", "score.return", "Compare it"),
        ('export score to "a"', "type", "score", ""),
        ('export logs.labels to "a"', "type", "logs.labels", "logs.episodes"),
        ('export logs to "{budgt}"', "unknown-name", '"{budgt}"', "Did you mean budget?"),
        ("sweep seed in 4..0 { collect() }", "range", "4..0", "upwards"),
        ("sweep seed in [1, 1] { collect() }", "range", "[1, 1]", ""),
        ("sweep a in 0..999, seed in 0..999 { collect() }", "too-large", "sweep", "10,000"),
        ("sweep n in [5, 0] { collect(episodes = n) }", "setting", "n", ""),
        ("sweep n in [5, 6] { collect() }", "unused", "n", "n = n"),
        ('sweep seed in 0..1 { export logs to "a" }', "duplicate", '"a"', "{seed}"),
        ("sweep n [1] { collect(episodes = n) }", "syntax", "[", "sweep NAME in"),
    ],
)
def test_a_mistake_in_a_script(examined, line, code, marked, hint):
    (found,) = examined(ABOVE + line).plan.diagnostics
    assert (found.code, found.span.line, line[found.span.column - 1 : found.span.end - 1]) == (code, 5, marked)
    assert hint in found.hint


def test_mistakes_that_span_lines(examined):
    def codes(text):
        return [each.code for each in examined(text).plan.diagnostics]

    assert codes("train()") == ["no-env"]
    assert codes(ABOVE + "a = teach(from = logs)\nevaluate(a)") == ["type"]
    assert codes(ABOVE + "let torque = 1\nreward r { otherwise -> torque }") == ["duplicate"]
    assert codes(ABOVE + "a = teach(labels = )\nb = train(a)\nexpect b.return > a.return") == ["syntax"]


def test_the_rules_files_that_a_script_reads_are_checked_too(examined, tmp_path):
    (tmp_path / "r.pbrl").write_text("reward r { otherwise -> torqe }")
    findings = examined(ABOVE + 'train(reward = "r.pbrl")')
    assert not findings.usable
    assert "r.pbrl:1:25: error: there is no feature torqe" in str(findings)


def test_checking_imports_no_module_that_a_file_names(examined, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit('imported')")
    for name in ("mine:make", "mine.py"):
        assert examined(f'env "{name}"\ntrain()').usable
        assert examined(f'env "{name}"\nreward r {{ otherwise -> x }}').usable


def test_a_sweep_is_spread_out_and_seeds_its_steps(examined):
    text = """env "Pendulum-v1"
    feature angle = atan2(sin_theta, cos_theta)
    ignore sin_theta
    sweep g in [-1.5, 2], seed in 3..4 {
      env "Pendulum-v1"(g = g * 2)
      reward r { otherwise -> g ** angle }  # why
      a = train(r)
      b = teach(seed = 0, features = [angle])
    }"""
    cells = examined(text).plan.actions[0].cells
    assert [tuple(cell.where.values()) for cell in cells] == [("-1.5", "3"), ("-1.5", "4"), ("2", "3"), ("2", "4")]
    train, teach = cells[1].actions
    assert (train.arguments["seed"], teach.arguments["seed"], train.environment["args"]) == (4, 0, {"g": -3.0})
    assert Rules.parse(train.arguments["reward"].text).rules[0].then == "(-1.5) ** angle"
    assert isinstance(teach.arguments["rules"], Inline)
    kept = Rules.parse(teach.arguments["rules"].text)
    assert (list(kept.derived), kept.ignored) == (["angle"], ("sin_theta",))


def test_overrides(examined):
    text = """let task = "Pendulum-v1"
    let budget = 1
    env task
    a = teach(labels = budget * 2)
    sweep who in [oracle] { b = teach(teacher = who) }"""
    given = {"task": "CartPole-v1", "budget": "1_500", "seed": "7", "a.learner": "paper", "who": "noisy, skip"}
    first, sweep = examined(text, **given).plan.actions
    assert (first.environment["id"], first.arguments) == (
        "CartPole-v1",
        {"labels": 3000, "seed": 7, "learner": "paper"},
    )
    assert [cell.actions[0].arguments["teacher"] for cell in sweep.cells] == ["noisy", "skip"]
    with pytest.raises(InputError, match=r"Did you mean budget\?"):
        examined(text, budgte="1")
    with pytest.raises(InputError, match=r"--set a\.labels: labels must be from 1"):
        examined(text, **{"a.labels": "0"})


@pytest.mark.parametrize("settings", [*(STEPS[name]() for name in ("coach", "train", "collect")), Teach(rater='{"é\\')])
def test_the_script_that_a_run_keeps_says_what_it_was_given(examined, tmp_path, settings):
    arguments = {"g": -1.0, "n": 3, "map": ["S{F", "FG"], "odd key": {"not": None, "on": True}}
    where = Environment(
        id="mine:make", args=arguments, folder=str(tmp_path), horizon=9, names=("a", "b"), info=("x y",)
    )
    plan = examined(experiment_text(settings, where)).plan
    (step,) = plan.actions
    assert plan.shorthand and not plan.diagnostics
    assert resolve(type(settings), step.arguments) == settings
    assert repr(Environment(**step.environment)) == repr(where)


def test_a_step_stored_by_the_first_release_is_not_done_again():
    stored = {
        "collect": "7035b16749c2237c",
        "teach": "f2262aedab6ba96a",
        "train": "3ff609a2ccba7909",
        "coach": "3bfbf547ca089ff5",
        "fit": "7e59248125ec1d01",
    }
    environment = {"id": "Pendulum-v1", "args": {}, "folder": "."}
    assert {verb: ScriptStep("x", verb, {}, environment).fingerprint() for verb in stored} == stored


def test_copies_and_timeout_are_settings_of_the_environment_and_still_free_as_names(examined):
    found = examined('env "Pendulum-v1"\nlet timeout = 300\ntimeout timeout\ncopies 1\ncopies = collect()\n')
    (step,) = found.plan.actions
    assert (step.name, step.environment["copies"], step.environment["timeout"]) == ("copies", 1, 300)
    assert [each.code for each in check("copies 1\nreward r { otherwise -> timeout }")] == ["misplaced"]
