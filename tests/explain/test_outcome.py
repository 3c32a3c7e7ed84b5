"""What is said of a finished run, from stored scores that are worked by hand."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from terminal import PBRL, Terminal

from pbrl_tui.data.episodes import Episode
from pbrl_tui.data.features import Features
from pbrl_tui.data.feedback import Clip, Label
from pbrl_tui.engine.summary import brief, summarise
from pbrl_tui.explain.outcome import outcome
from pbrl_tui.settings import Coach, Environment, Teach, Train
from pbrl_tui.store.edits import publish
from pbrl_tui.store.meta import Status
from pbrl_tui.store.run import CHECKPOINT, Run
from pbrl_tui.store.versions import Version

RULES = "reward r {\n  when x >= 2 -> 1\n  otherwise -> 0\n}\n"
TRUE = {"return": 777, "return_sd": 5, "random_return": -555, "random_return_sd": 5, "evaluation": 25}
TAUGHT = {"rules_return": 30, "rules_return_sd": 4, "random_rules_return": 10, "random_rules_return_sd": 3}
SCORE = "Score: 30 ± 4 an episode by your rules (random actions: 10)."
TRUE_SCORE = "True score: 777 ± 5 an episode by the environment's own reward (random actions: -555)."


def finished(folder, settings=None, rules=RULES, **scores):
    settings = settings or Teach(labels=2)
    run = Run.create(folder, settings, Environment(id="Pendulum-v1"), Features(("x",), ()), 2)
    run.episodes.add([Episode(np.full((2, 2), x), rewards=np.full(2, 222.0 * x)) for x in (1.0, 2.0, 3.0)], [2, 4, 6])
    if run.kind == "teach":
        run.labels.add([Label(Clip(1), Clip(0), 1.0), Label(Clip(2), Clip(0), 1.0)])
    if rules:
        publish(run, Version(1, rules, "learner" if run.kind == "teach" else "person", 0, 2, 3, run.labels.edition))
    run.meta.summary = TRUE | (TAUGHT | {"revision": 1} if rules else {}) | {"gradient_steps": 9} | scores
    run.set_status(Status("finished", "Finished.", 6))
    return run


def warnings(run):
    return [(each["code"], each["command"].replace(run.word, "RUN")) for each in summarise(run)["warnings"]]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({}, []),
        ({"gradient_steps": 0}, [("untrained", "pbrl open RUN --steps 20000")]),
        # The standard error of the lead is √((4² + 3²) / 25) = 1.
        ({"rules_return": 11.7}, []),
        ({"rules_return": 11.6}, [("like-random", "pbrl open RUN --steps 20000")]),
        (dict.fromkeys(TAUGHT, 0), [("flat", "pbrl open RUN --labels 20")]),
        ({"rules": "reward r { otherwise -> 0 }", "rules_return": 0}, [("flat", "pbrl open RUN --labels 20")]),
        ({"return": -999}, []),  # a person may want something else than the environment does
        ({"return": -999, "settings": Teach(labels=2, teacher="oracle")}, [("unaligned", "pbrl open RUN --labels 20")]),
        ({"return": -555, "settings": Train(), "rules": None}, [("like-random", "pbrl open RUN --steps 20000")]),
        ({"settings": Train(), "rules": "reward r { otherwise -> 1 }"}, []),  # it pays for staying alive
        ({"settings": Coach(), "rules": None, "cues": 0}, [("untrained", "pbrl open RUN --cues 20")]),
        ({"settings": Teach(labels=3)}, [("out-of-pairs", "pbrl explain RUN")]),
    ],
)
def test_each_warning_comes_when_it_is_true_with_its_next_step(tmp_path, scores, expected):
    assert warnings(finished(tmp_path / "run", **scores)) == expected


def test_an_agent_is_stale_only_while_the_rules_pay_otherwise(tmp_path):
    run = finished(tmp_path / "run")
    publish(run, Version(2, RULES.replace("-> 1", "-> 5"), "person", 6))
    assert warnings(run) == [("stale", "pbrl open RUN --steps 20000")]
    assert outcome(run).taught.measure == "your rules of revision 1"
    publish(run, Version(3, f"# as it was\n{RULES}", "person", 6))
    assert warnings(run) == []


@pytest.mark.parametrize("line", ["explain run", "report run --out r.html", "runs ."])
def test_an_edit_on_disk_makes_the_agent_stale_and_reading_it_writes_nothing(command, line):
    run = finished(Path("run"))
    (run.folder / "reward.pbrl").write_text(run.versions.latest().text.replace("-> 1", "-> 5"))
    before = {each: each.read_bytes() for each in run.folder.iterdir()}
    assert "stale" in command(line).out + (Path("r.html").read_text() if "report" in line else "")
    assert {each: each.read_bytes() for each in run.folder.iterdir()} == before


def test_a_released_run_is_told_by_what_it_stored(tmp_path):
    run = Run(shutil.copytree(Path(__file__).parents[1] / "store" / "format1", tmp_path / "run"))
    found, latest = outcome(run), run.versions.latest()
    assert (found.taught.random, found.true.random, found.true.mean) == (None, None, run.meta.summary["return"])
    assert found.taught.measure == "the rules, on the episodes that chose it"
    assert warnings(run) == []
    np.savez(run.folder / CHECKPOINT, step=1)
    assert [code for code, _ in warnings(run)] == ["untrained"]
    edited = Version(latest.revision + 1, "reward r { otherwise -> 3 }", "person", run.status().step, latest.labels)
    publish(run, edited)
    assert [code for code, _ in warnings(run)] == ["stale"]


@pytest.mark.parametrize("line", ["open run", "explain run", "report run --out r.html"])
def test_a_persons_rules_lead_and_the_environments_reward_waits_to_be_asked_for(command, line):
    def said(line):
        return command(line).out + (Path("r.html").read_text().replace("&#x27;", "'") if "report" in line else "")

    finished(Path("run"), gradient_steps=0)
    text = said(line)
    assert SCORE in text and "untrained: it has taken no gradient step. Train on: `pbrl open run --steps 20000`" in text
    assert not any(words in text for words in ("777 ±", "rue return", "true reward agrees"))
    if "open" not in line:
        assert f"{SCORE} {TRUE_SCORE}" in said(f"{line} --true-reward").replace("\n", " ")


def test_a_simulated_teachers_run_shows_both_scores_and_json_always_does(command):
    assert brief(finished(Path("own"))) == {"score": 30, "random": 10, "by": "rules", "warnings": ""}
    assert brief(finished(Path("baseline"), Train(), None))["score"] == 777
    assert json.loads(command("open own --json").out)["return"] == 777
    assert json.loads(command("explain own --json").out)["truth"]["agreement"] == 1
    finished(Path("run"), Teach(labels=2, teacher="oracle"))
    assert f"{SCORE.replace('your', 'the')}\n{TRUE_SCORE}" in command("open run").out


def test_explain_gives_each_raters_held_out_agreement_and_that_with_the_others(command, fitted):
    fitted.labels.add([Label(left, right, 1 - p, "contrary") for left, right, p, _ in fitted.labels.current()[:5]])
    assert "contrary agrees with the other raters on 0% of 5 shared labels." in command("explain run").out
    first, contrary = json.loads(command("explain run --json").out)["raters"]
    assert first["with_rules"] > 0.8 and contrary["with_rules"] < 0.5


def test_the_finished_screen_and_the_workbench_show_the_true_reward_on_a_key(tmp_path):
    run = finished(tmp_path / "run")
    run.set_status(Status("running", "Training", 6))
    with run.claim(), Terminal([PBRL, "open", run.folder], (100, 30)) as terminal:
        terminal.wait("Return by these rules")
        run.set_status(Status("finished", "Finished.", 6))
        terminal.wait(SCORE)
        assert "777" not in terminal.text
        terminal.press("t")
        terminal.wait(TRUE_SCORE)
        terminal.wait("True return")

        terminal.press("w")
        terminal.wait("of held-out labels")
        assert "777" not in terminal.text
        terminal.press("p")
        terminal.wait("Report card")
        assert "1,332" not in terminal.text
        terminal.press("t")
        terminal.wait("1,332")


def test_the_coach_screen_ends_with_its_warning_and_shows_the_score_on_a_key(tmp_path):
    run = finished(tmp_path / "run", Coach(), None, cues=0)
    run.set_status(Status("running", "Coaching", 6))
    with run.claim(), Terminal([PBRL, "open", run.folder], (100, 30)) as terminal:
        terminal.wait("Coaching")
        run.set_status(Status("finished", "Finished.", 6))
        terminal.wait("The agent is untrained: it was given no cue. Give more cues: press w, then g.")
        assert "777" not in terminal.text
        terminal.press("t")
        terminal.wait("Score: 777 ± 5 an episode by the environment's own reward (random actions: -555).")


def test_a_script_passes_on_the_warnings_of_its_steps(command):
    Path("s.pbrl").write_text('env "Pendulum-v1"\nsweep seed in [1] {\n  a = train(steps = 0, evaluation = 2)\n}\n')
    ran = command("run s.pbrl --json --jobs 1")
    results = json.loads(ran.out)
    assert results["headline"] == ["a.return", "a.random_return"]
    assert results["warnings"][0].startswith("a for seed = 1: The agent is untrained")
    assert f"warning: {results['warnings'][0]}" in ran.err


@pytest.mark.parametrize(("ending", "status"), [("stopped", 1), ("failed", 1), ("interrupted", 130)])
def test_json_gives_one_object_and_a_failing_status_however_a_run_is_cut_short(tmp_path, ending, status):
    run = finished(tmp_path / "run")
    run.set_status(Status("running", "Training", 6))
    line = [PBRL, "open", run.folder, "--json"]
    with run.claim(), subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as attached:
        assert attached.stderr.readline().startswith("Training")
        if ending == "interrupted":
            attached.send_signal(signal.SIGINT)
        else:
            run.set_status(Status(ending, f"It {ending}.", 6))
        said = json.loads(attached.communicate()[0])
    assert (attached.returncode, ending in said["error"].lower()) == (status, True)
