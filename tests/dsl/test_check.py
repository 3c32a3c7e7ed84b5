import subprocess
import sys

import pytest

from pbrl_dsl import Rules, SourceError, check, highlight, printable, render
from pbrl_dsl.syntax.parser import build_parser


def among_rules(line):
    return f"features speed, y\nreward r {{\n{line}\notherwise -> 0\n}}\n"


def above_rules(line):
    return f"features speed, y\n\n{line}\nreward r {{ otherwise -> 0 }}\n"


def only(text):
    """The one diagnostic, and the text under its caret."""
    (found,) = check(text)
    return found, text.split("\n")[found.span.line - 1][found.span.column - 1 : found.span.end - 1]


@pytest.mark.parametrize(
    ("line", "code", "marked", "hint"),
    [
        ("when y > 0 && speed > 1 -> 1", "slip", "&&", "Write and"),
        ("when y > 0 || speed > 1 -> 1", "slip", "||", "Write or"),
        ("when y > 0 AND speed > 1 -> 1", "slip", "AND", "Write and"),
        ("when !(y > 0) -> 1", "slip", "!", "Write not"),
        ("when y = 1 -> 1", "slip", "=", "Write =="),
        ("when y ≥ 1 -> 1", "slip", "≥", "Write >="),
        ("when y > 1 => 1", "slip", "=>", "Write ->"),
        ("when y > 1: 1", "slip", ":", "Write ->"),
        ("when y > 1 -> −1", "slip", "−", "plain hyphen"),
        ("when y > 1 -> y ^ 2", "slip", "^", "Write **"),
        ("when y > 1 -> 0,5", "slip", ",", "0.5"),
        ("when y > 1 -> 2y", "slip", "y", "2 * y"),
        ("when y > 1 -> 1;", "slip", ";", "Remove it"),
        ("when y > 1 -> 1 // why", "slip", "//", "#"),
        ("when y +- 1 > 0 -> 1", "slip", "+-", "+ -"),
        ("if y > 1 -> 1", "slip", "if", "Write when"),
        ("if (y > 1) -> 1", "slip", "if", "Write when"),
        ("else -> 1", "slip", "else", "Write otherwise"),
        ("wehn y > 1 -> 1", "syntax", "wehn", "Did you mean when?"),
        ("when y > -> 1", "syntax", "->", "when CONDITION -> VALUE"),
        ("when y > 1 -> (1 + y", "syntax", "", "Close the bracket"),
        ("when sped > 1 -> 1", "unknown-name", "sped", "Did you mean speed?"),
        ("when next.sped > 1 -> 1", "unknown-name", "next.sped", "Did you mean speed?"),
        ("when next.ended -> 1", "unknown-name", "next.ended", ""),
        ("when sqr(y) > 1 -> 1", "unknown-function", "sqr", "Did you mean sqrt?"),
        ("when np.abs(y) > 1 -> 1", "unknown-function", "np.abs", "Did you mean abs?"),
        ("when atan2(y) > 1 -> 1", "arguments", "atan2(y)", "atan2(y, x)"),
        ("when y -> 1", "type", "y", "y > 0"),
        ("when y > 0 -> y > 1", "type", "y > 1", "if(y > 1, 1, 0)"),
        ('when y > "a" -> 1', "type", '"a"', "numbers"),
        ("when y > 0 -> 1e999", "not-finite", "1e999", "finite"),
        ("when y > 0 -> nan", "not-finite", "nan", "finite"),
        ("when y > log(0) -> 1", "not-finite", "log(0)", "finite"),
        ("when y > 0 -> y / (1 - 1)", "not-finite", "(1 - 1)", "divisor"),
        ("when y > 0 -> y +- 1", "spread", "y", "Remove the spread"),
        ("when y > 0 -> 1 +- -1", "spread", "-1", "no sign"),
        ("when y > 0 -> 2 * y +- ?", "spread", "?", "no sign"),
        ("when y > ? -> 1", "unfittable", "?", "Write a number"),
        ("when y > 0 -> min(y, ?)", "unfittable", "?", "weight"),
        ("when y > 0 -> y / ?", "unfittable", "?", "weight"),
        ("when y > 0 -> ? * y * ?", "unfittable", "?", "weight"),
        ("pin when y > 0 -> ?", "unfittable", "?", "remove the pin"),
        ("when y > 0 -> ? * y +- 1", "unfittable", "?", "+-"),
        ("when y > 0 -> ?y", "slip", "y", "? * y"),
        ("when 2 < y < 1 -> 1", "impossible", "2 < y < 1", "reversed"),
        ("when y >= 1 and y < 1 -> 1", "impossible", "y >= 1 and y < 1", ""),
        ("when abs(y) < 1 and y < -1 -> 1", "impossible", "abs(y) < 1 and y < -1", ""),
        ("feature z = y", "misplaced", "feature", "above the block"),
    ],
)
def test_a_mistake_in_a_rule(line, code, marked, hint):
    found, under = only(among_rules(line))
    assert (found.code, found.span.line, under, found.severity) == (code, 3, marked, "error")
    assert hint in found.hint


@pytest.mark.parametrize(
    ("line", "code", "marked"),
    [
        ("env “Pendulum-v1”", "slip", "“"),
        ("env 'Pendulum-v1'", "slip", "'"),
        ('env "Pendulum-v1', "slip", '"Pendulum-v1'),
        (r'env "C:\pendulum"', "syntax", r'"C:\pendulum"'),
        ("pbrl 3", "version", "3"),
        ("feature a = ? * y", "unfittable", "?"),
        ("+ 2 * y", "syntax", "+"),
        ("horizon 0", "type", "0"),
        ("horizon 1.5", "type", "1.5"),
        ("feature y = speed", "duplicate", "y"),
        ("feature ended = y", "reserved", "ended"),
        ("feature a = a + 1", "undefined", "a"),
        ("fast = speed > 1", "slip", "fast"),
        ("ignore sped", "unknown-name", "sped"),
        ("let a = 1", "misplaced", "let"),
        ("when y > 1 -> 1", "misplaced", "when"),
        ("}", "syntax", "}"),
    ],
)
def test_a_mistake_above_the_rules(line, code, marked):
    found, under = only(above_rules(line))
    assert (found.code, found.span.line, under) == (code, 3, marked)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "no-reward"),
        ("ignore x\nreward r { otherwise -> ? * x }", "unfittable"),
        ("reward r {\nwhen x > 1 -> 1\n}", "no-otherwise"),
        ("reward r {\nwhen x > 1 -> 1\nelse -> 0\n}", "slip"),
        ("reward r {\notherwise -> 0\nwhen x > 1 -> 1\n}", "after-otherwise"),
        ("reward r {\notherwise -> 0", "syntax"),
        ("reward r\notherwise -> 0\n}", "syntax"),
        ("reward a { otherwise -> 0 }\nreward b { otherwise -> 0 }", "duplicate"),
        ("features x\nfeature a = x +\nreward r { otherwise -> a }", "syntax"),
    ],
)
def test_one_mistake_in_the_structure_gives_one_report(text, code):
    assert only(text)[0].code == code


@pytest.mark.parametrize(
    ("lines", "hidden"),
    [
        (["when y > 0 -> 1", "when y > 1 and speed < 2 -> 2"], True),
        (["when y < 0 -> 1", "when y >= 0 -> 1", "when speed > 2 -> 2"], True),
        (["when y < 0 -> 1", "when y > 0 -> 1", "when speed > 2 -> 2"], False),
        (["when abs(y) > 1 -> 1", "when y < -2 or y == 3 -> 2"], True),
        (["when y > speed -> 1", "when y > speed and y > 1 -> 2"], True),
        (["when y > 0 -> 1", "when ended and y > 1 -> 2"], False),
        (["pin when y > 0 -> 1", "when y > 1 -> 2"], False),
        (["pin when y > 0 -> 1", "pin when y > 1 -> 2"], True),
    ],
)
def test_a_rule_that_earlier_ones_hide_is_a_warning(lines, hidden):
    text = among_rules("\n".join(lines))
    assert [(each.code, each.severity, each.span.line) for each in check(text)] == hidden * [
        ("shadowed", "warning", len(lines) + 2)
    ]
    assert len(Rules.parse(text).rules) == len(lines) + 1


def test_every_mistake_is_found_in_one_pass():
    text = among_rules("when y > 0 && y < 1 -> 1\nwhen (y > 1 -> 2\nwhen sped > 1 -> 1 / 0\nwhen y > -> 1")
    with pytest.raises(SourceError) as caught:
        Rules.parse(text)
    assert [each.span.line for each in caught.value.diagnostics] == [3, 4, 5, 5, 6]


def test_the_report_has_the_place_the_line_a_caret_and_a_hint():
    text = among_rules("\twhen sped > 1 -> 1  # \x1b[2J")
    assert render(check(text), text, "a.pbrl").split("\n") == [
        "a.pbrl:3:7: error: there is no feature sped [unknown-name]",
        "  3 |  when sped > 1 -> 1  # \ufffd[2J",
        "    |       ^^^^",
        "  hint: Did you mean speed?",
    ]


@pytest.mark.parametrize(("opening", "closing"), [("(", ")"), ("abs(", ")"), ("-", ""), ("y ** ", ""), ("1 + (", ")")])
def test_nesting_works_to_100_and_is_refused_beyond(opening, closing):
    def nested(depth):
        return f"reward r {{ otherwise -> {opening * depth}y{closing * depth} }}"

    assert Rules.parse(nested(100)).reward({"y": 1}) in (1, 101)
    for depth in (101, 5000):
        assert only(nested(depth))[0].code == "too-deep"


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"#" * (5 * 2**20 + 1), "larger than 5 MB"), ("é".encode("utf-16"), "not UTF-8"), (None, "No such file")],
    ids=["large", "utf-16", "missing"],
)
def test_a_file_that_cannot_be_read(tmp_path, content, words):
    if content:
        (tmp_path / "a.pbrl").write_bytes(content)
    with pytest.raises(SourceError, match=rf"a.pbrl:1:1: .*{words}"):
        Rules.load(tmp_path / "a.pbrl")


def test_the_grammar_has_no_conflict():
    assert build_parser(strict=True).options.strict


def test_highlighting():
    line = 'pin when abs(pin) > 1 && "a" # why'
    assert [(line[start:end], kind) for start, end, kind in highlight(line) if kind != "operator"] == [
        *[("pin", "keyword"), ("when", "keyword"), ("abs", "function"), ("pin", "name"), ("1", "number")],
        *[("&&", "error"), ('"a"', "string"), ("# why", "comment")],
    ]


def test_the_package_loads_lightly_and_stands_alone():
    script = """
import sys
from pbrl_dsl import RESERVED, SourceError
assert not {"lark", "numpy"} & set(sys.modules)
import pbrl_dsl.script
assert "pbrl_tui" not in sys.modules
import pbrl_tui.experiments.check
assert not {"torch", "textual", "gymnasium"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_printable_text_keeps_its_lines_and_nothing_else_that_a_terminal_obeys():
    assert printable("é\x1b]0;title\x07\n\tb\r\x9b") == "é\ufffd]0;title\ufffd\n b \ufffd"
