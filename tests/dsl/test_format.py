import random
from contextlib import suppress
from pathlib import Path

import pytest

from pbrl_dsl import Rules, SourceError, check, format_source, highlight, render
from pbrl_dsl.diagnostics import source_lines
from pbrl_dsl.script.plan import Vocabulary
from pbrl_dsl.script.planner import plan_script
from pbrl_dsl.syntax.parser import parse
from pbrl_dsl.syntax.tokens import tokenize
from pbrl_tui.experiments.check import VERBS
from pbrl_tui.settings import Environment, declared

EXAMPLES = [path.read_text() for path in sorted((Path(__file__).parents[2] / "examples").rglob("*.pbrl"))]
TIDY = """\
# A heading
env "Pendulum-v1"(g = -9.81, map = {a = [1, 2]}) in "code"
feature a = -x ** -2 + - -y * (1 - next.x)

reward r {  # opens
  pin when not (a > 1 or ended) -> -1 +- 0.5  # one
  # alone
  when -1 < a                   -> abs(-a)    # two
  when a > 2                    -> -? * a     # three
                                   # + 1
                                   - 2 * min(a, 1) +- 0.1
                                   + (a - 1) pinned
  otherwise                     -> 0
}

sweep k in [-1, 2], seed in 0..4 {
  first  = train(r, steps = 60_000)
  reward = teach(
    labels = 10,  # few
  )
  export first to "{k}-{seed}.pbrl"
  expect -first.return > k
}
"""


def words(text):
    return [token.text.rstrip() for line in source_lines(text) for token in tokenize(line)]


def test_the_layout():
    untidy = """\n\n# A heading
env   "Pendulum-v1" ( g=- 9.81,map={ a=[ 1,2 ] } )in"code"
feature a=- x**- 2+ - - y*( 1-next.x )\n\n
reward r{# opens

pin when not(a>1 or ended)->- 1+-0.5# one  \n\t\t# alone
when- 1<a->abs (-a)   # two
when a>2->- ?*a# three

# + 1
-2*min(a,1)+-0.1
    +(a-1)pinned
otherwise->0}

sweep k in[-1,2],seed in 0 .. 4{first=train(r,steps=60_000)
reward=teach(
labels=10, # few
      )
export first to"{k}-{seed}.pbrl"
expect-first.return>k

}"""
    assert format_source(untidy) == TIDY


def test_the_examples_are_formatted():
    assert [format_source(text) for text in EXAMPLES] == EXAMPLES


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n  ", "\n\t").replace(" -> ", "\t->\xa0"),
        lambda text: text.rstrip(),
    ],
)
def test_how_a_file_was_saved_changes_nothing(tmp_path, saved):
    assert format_source(saved(TIDY)) == TIDY
    clean = "# why\nreward r {\n  when x > 1 -> 2  # one\n  otherwise -> 0\n}\n"
    (tmp_path / "a.pbrl").write_bytes(saved(clean).encode())
    assert Rules.load(tmp_path / "a.pbrl").rules == Rules.parse(clean).rules


def mutations(count):
    """The examples, with tokens dropped, swapped and added, and white space of every kind."""
    rng = random.Random(0)
    pool = sorted({word for text in (TIDY, *EXAMPLES) for word in words(text) if not word.startswith("#")})
    pool += ["\n", "# note\n", "1.", ".5", "1e999", "+", "%", "..", '"', "\\", "\0", "“", "\u2028", "pin", "load", "if"]
    pool += ["\n+", "\n-"]
    for _ in range(count):
        lines = source_lines(rng.choice([TIDY, TIDY, *EXAMPLES]))
        tokens = [word for line in lines for word in (*words(line), "\n")]
        for _ in range(rng.choice([0, 1, 1, 1, 2, 8])):
            at = rng.randrange(len(tokens))
            tokens[at : at + rng.randint(0, 1)] = rng.choices(pool, k=rng.randint(0, 2))
        yield "".join(token + rng.choice([" ", " ", "  ", "\t"]) for token in tokens)


def test_formatting_keeps_comments_and_meaning_and_is_idempotent():
    valid = [text for text in mutations(400) if not parse(text, "").diagnostics]
    assert len(valid) > 100
    for text in valid:
        formatted = format_source(text)
        assert words(formatted) == words(text)
        assert parse(formatted, "").statements == parse(text, "").statements
        assert format_source(formatted) == formatted


def test_no_text_crashes_the_front_end(tmp_path):
    rng = random.Random(1)
    noise = ["".join(rng.choices('ab1.e "\\#{}()[],=<>-+*\n\r\t\0é𝜋', k=rng.randint(0, 40))) for _ in range(400)]
    vocabulary = Vocabulary(VERBS, declared(Environment), lambda _: None)
    for text in (*noise, *mutations(400)):
        found = check(text) + plan_script(parse(text, str(tmp_path / "a.pbrl")), vocabulary).diagnostics
        assert render(found, text, "a.pbrl").count("a.pbrl:") >= len(found)
        assert all(start < end for line in source_lines(text) for start, end, _ in highlight(line))
        with suppress(SourceError):
            format_source(text)
