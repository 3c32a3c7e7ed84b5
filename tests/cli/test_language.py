from pathlib import Path

RULES = "reward r {\n  when x > 1 -> 1\n  otherwise  -> 0\n}\n"


def test_check(command):
    Path("good.pbrl").write_text(RULES)
    Path("typo.pbrl").write_text('env "Pendulum-v1"\nreward r { otherwise -> torqe }')
    Path("hidden.pbrl").write_text(RULES.replace("otherwise", "when x > 2 -> 2\notherwise"))
    assert command("check good.pbrl") == (0, "No mistakes in 1 file.\n", "")
    status, out, err = command("check typo.pbrl good.pbrl hidden.pbrl absent.pbrl")
    assert (status, out) == (2, "")
    for words in ("typo.pbrl:2:25: error", "Did you mean torque?", "hidden.pbrl:3:8: warning", "3 mistakes in 3 files"):
        assert words in err


def test_fmt(command):
    untidy, broken = RULES.replace("  ", ""), "reward r {"
    Path("a.pbrl").write_text(untidy)
    Path("a.pbrl").chmod(0o600)
    Path("link.pbrl").symlink_to("a.pbrl")
    Path("broken.pbrl").write_text(broken)
    assert command("fmt --check a.pbrl")[:2] == (1, "Would format a.pbrl\n")
    assert Path("a.pbrl").read_text() == untidy
    assert command("fmt broken.pbrl link.pbrl").status == 2
    assert (Path("a.pbrl").read_text(), Path("broken.pbrl").read_text()) == (RULES, broken)
    assert Path("a.pbrl").stat().st_mode & 0o777 == 0o600
    assert command("fmt --check a.pbrl") == (0, "", "")


def test_diff(command):
    Path("a.pbrl").write_text(RULES)
    Path("b.pbrl").write_text(RULES.replace("x > 1", "x > 3"))
    assert command("diff a.pbrl b.pbrl")[:2] == (
        0,
        "Where 1 < x <= 3: the reward falls from 1 to 0 (rule 1 -> rule 2).\n",
    )
    assert command("diff a.pbrl absent.pbrl").status == 2
