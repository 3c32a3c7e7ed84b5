from pathlib import Path

import pytest

from pbrl_tui.lsp.document import Document
from pbrl_tui.lsp.scope import visible


def opened(text, folder=Path()):
    return Document(text, str(folder / "a.pbrl"), lambda _: ("speed", "y"))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("when y>0&&y<1 -> 1", "when y>0 and y<1 -> 1"),
        ("when next.sped > 1 -> 1", "when next.speed > 1 -> 1"),
        ("when np.abs(y) > 1 -> 1", "when abs(y) > 1 -> 1"),
        ("when y > 1 -> −1", "when y > 1 -> -1"),
        ("wehn y > 1 -> 1", "when y > 1 -> 1"),
    ],
)
def test_a_hint_becomes_a_fix(wrong, right):
    document = opened(f"features speed, y\nreward r {{\n{wrong}\notherwise -> 0\n}}")
    (_, start, end), new = document.fix(document.diagnostics[0])
    assert wrong[: start - 1] + new + wrong[end - 1 :] == right


@pytest.mark.parametrize(
    ("typed", "offered", "withheld"),
    [
        ("sw", "sweep", "speed"),
        ("b = te", "teach", "sweep"),
        ("b = teach(\n  labels = 5,\n  tea", "teacher", "oracle"),
        ("b = teach(teacher = ", "oracle", "labels"),
        ("b = teach(features = [y, ", "speed", "labels"),
        ("b = evaluate(", "a", "teacher"),
        ("expect a.re", "a.return", "teach"),
        ("reward r {\n  otherwise -> y\n  + 2 * ", "speed", "when"),
    ],
)
def test_completion_of_a_half_typed_script(typed, offered, withheld):
    document = opened(f'env "Any-v0"\na = train()\n{typed}')
    line = len(document.lines)
    names = visible(document, line, document.word_start(line, len(document.lines[-1]) + 1))
    assert offered in names and withheld not in names


@pytest.mark.parametrize("typed", ["# a no", 'env "Pend', "let a = 1."])
def test_nothing_is_completed_in_a_comment_a_text_or_a_number(typed):
    assert opened(typed).word_start(1, len(typed) + 1) is None


def test_a_mistake_in_a_file_that_a_script_reads_shows_at_its_name(tmp_path):
    (tmp_path / "r.pbrl").write_text("\n" * 9 + "reward r { otherwise -> ? * y }")
    document = opened('env "Any-v0"\nteach(rules = "r.pbrl")\n', tmp_path)
    assert not document.diagnostics
    (found,) = opened('env "Any-v0"\ntrain("r.pbrl")\n', tmp_path).diagnostics
    assert (found.span, found.message) == ((2, 7, 15), "r.pbrl:10: rules with a ? are not a reward yet")


def test_every_beginning_of_a_file_can_be_served():
    text = (Path(__file__).parents[2] / "examples" / "edited.pbrl").read_text()
    for end in range(0, len(text), 3):
        document = opened(text[:end])
        assert visible(document, len(document.lines), len(document.lines[-1]) + 1)
        assert all(document.lines[fix[0].line - 1] for fix in map(document.fix, document.diagnostics) if fix)
