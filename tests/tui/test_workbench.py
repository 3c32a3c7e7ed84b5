"""The workbench, under real keys in a real terminal."""

import re
from dataclasses import replace

from fitted_run import CONSTANT_LEAVES
from terminal import PBRL, Terminal

from pbrl_tui.engine.runs import create, execute
from pbrl_tui.settings import Environment, Train
from pbrl_tui.store.edits import problem, publish


def pins(run):
    return [str(rule) for rule in run.versions.latest().rules.rules if rule.pinned]


@CONSTANT_LEAVES
def test_look_ask_edit_and_restore(fitted):
    with Terminal([PBRL, "open", fitted.folder]) as terminal:
        terminal.wait("Tree")
        for key, sight in [("m", "y against x"), ("c", "Feature importance"), ("p", "return so far")]:
            terminal.press(key)
            terminal.wait(sight)

        terminal.press("r", "end", "enter")
        terminal.wait(re.compile(r"For rule \d, then against it"))
        terminal.press("l")
        terminal.wait(re.compile(r"<script>al… \[/b\]\$.*contradict"))
        slip = fitted.labels.labelled()[0]
        terminal.press("x")
        terminal.wait(lambda: len(fitted.labels.labelled()) == 59)
        terminal.press("u")
        terminal.wait(lambda: fitted.labels.labelled()[0] == slip)
        terminal.press("right" if slip.preference else "left")
        terminal.wait(lambda: fitted.labels.labelled()[0].preference == 1 - slip.preference)
        terminal.wait(lambda: fitted.versions.latest().edition == fitted.labels.edition and not fitted.live)

        terminal.press("e")
        terminal.wait("If you save")
        terminal.press(*["up"] * 20, *["down"] * 6, "home", "enter", "up", "when z")
        terminal.wait("Errors")
        terminal.press("backspace", "x > 8 -> -9")
        terminal.wait(re.compile(r"Contradicts [1-9]"))
        terminal.press("ctrl+s")
        terminal.wait(lambda: pins(fitted) and fitted.versions.latest().author == "learner" and not fitted.live)
        assert pins(fitted) == ["pin when x > 8 -> -9"]

        terminal.press("escape")
        terminal.wait("Tree")
        terminal.press("v", "end")
        terminal.wait("From revision 1 to 1")
        terminal.press("ctrl+r")
        terminal.wait(lambda: pins(fitted) == [])
        assert fitted.versions.latest().record["restored"] == 1


def test_keys_change_pin_and_delete_terms_and_the_edit_holds_through_the_refit(fitted):
    formula = "reward r {\notherwise -> 0.3 * x +- 0.1\n+ 0.2 * y +- 0.1\n}\n"
    publish(fitted, replace(fitted.versions.latest(), revision=2, text=formula))
    with Terminal([PBRL, "open", fitted.folder]) as terminal:
        terminal.wait("of variation")
        terminal.press("down")
        terminal.wait(re.compile(r"A term of rule 1.*0.3 \* x.*→ x", re.DOTALL))
        terminal.press("enter")
        terminal.wait("For 0.3 * x, then against it")
        for keys, sight in [(["space"], "Pinned the term 0.3 * x"), (["down", "x"], "Deleted the term in y")]:
            terminal.press("escape" if "x" in keys else "r")
            terminal.wait("Tree")
            terminal.press(*keys)
            terminal.wait(sight)
            terminal.press("ctrl+r")
            terminal.wait("Changes 0%")
        terminal.press("escape")
        terminal.wait("Tree")
        terminal.press("=")
        terminal.wait("If you save")
        terminal.press("7")
        terminal.wait(re.compile(r"Pinned the term 7 \* y.*The refit that follows", re.DOTALL))
        assert len(fitted.versions) == 2
        terminal.press("ctrl+s")
        terminal.wait(lambda: len(fitted.versions) == 4 and not fitted.live)
    latest = fitted.versions.latest()
    assert (latest.author, pins(fitted)) == ("learner", [])
    assert "7 * y pinned" in latest.text


def test_text_that_was_not_saved_survives_a_dropped_line_and_outside_errors_show(fitted):
    with Terminal([PBRL, "open", fitted.folder], (160, 48)) as terminal:
        terminal.wait("Tree")
        terminal.press("e")
        terminal.wait("If you save")
        terminal.press("end", "enter", "half a thought")
        terminal.wait("not saved")
        terminal.wait("half a thought")
        terminal.hang_up()
        terminal.wait(lambda: "half a thought" in (fitted.meta.draft or ""))
    with Terminal([PBRL, "open", fitted.folder], (160, 48)) as terminal:
        terminal.wait("Tree")
        (fitted.folder / "reward.pbrl").write_text("reward r { otherwise -> speed }")
        terminal.wait("The last good reward stands")
        assert "speed" in problem(fitted)
        terminal.press("e")
        terminal.wait("half a thought")


def test_a_save_on_a_full_disk_keeps_the_text_in_the_editor_and_prints_it_on_leaving(fitted):
    """No file may grow, as on a full disk."""
    before = (fitted.folder / "reward.pbrl").read_text()
    with Terminal(["sh", "-c", f"ulimit -f 0; {PBRL} open {fitted.folder}; sleep 60"], (160, 48)) as terminal:
        terminal.wait("Tree")
        terminal.press("e")
        terminal.wait("If you save")
        terminal.press("end", "  # a long thought", "ctrl+s")
        terminal.wait("Not saved; your text stays here")
        terminal.wait("a long thought")
        terminal.press("ctrl+q")
        terminal.wait(re.compile(r"text that you had not saved:.*a long thought", re.DOTALL))
    assert (fitted.folder / "reward.pbrl").read_text() == before


def test_a_save_over_an_outside_typo_keeps_both_and_says_that_the_agent_is_stale(tmp_path):
    (tmp_path / "one.pbrl").write_text("reward r {\n  otherwise -> 1\n}\n")
    settings = Train(reward=str(tmp_path / "one.pbrl"), steps=0, evaluation=1, width=8)
    run = create(settings, Environment(id="Pendulum-v1", horizon=10), tmp_path / "run")
    execute(run)
    with Terminal([PBRL, "open", run.folder], (160, 48)) as terminal:
        terminal.wait("revision 1")
        terminal.press("e")
        terminal.wait("If you save")
        terminal.press("end", "7")
        terminal.wait("not saved")
        (run.folder / "reward.pbrl").write_text("reward r { otherwise -> speed }")
        terminal.wait("The last good reward stands")
        terminal.press("ctrl+s")
        terminal.wait(re.compile(r"The agent is stale.*press g"))
    assert run.versions.latest().rules.rules[0].then == "17"
    assert (run.folder / "reward.refused.pbrl").read_text() == "reward r { otherwise -> speed }"
