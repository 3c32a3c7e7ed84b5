import re
import tomllib
from html import unescape
from pathlib import Path
from pkgutil import resolve_name

from pygments import token

from pbrl_dsl import Rules, coloured

TEXT = "reward r {  # <script>\x1b[2J & more\n  otherwise -> 2 * abs(pinned) pinned\n}"


def test_a_terminal_gets_colours_and_no_other_escape_code(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    plain = TEXT.replace("\x1b", "\ufffd")
    assert "\x1b[35motherwise\x1b[0m" in coloured(TEXT)
    assert re.sub(r"\x1b\[\d+m", "", coloured(TEXT)) == plain
    monkeypatch.setenv("NO_COLOR", "1")
    assert coloured(TEXT) == plain


def test_a_notebook_shows_rules_as_text():
    page = Rules.parse(TEXT)._repr_html_()
    assert set(re.findall(r"<(\w+)", page)) == {"pre", "span"}
    assert unescape(re.sub(r"<[^>]*>", "", page)) == TEXT.replace("\x1b", "\ufffd")


def test_the_lexer_that_pygments_is_told_of():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    tokens = list(resolve_name(project["entry-points"]["pygments.lexers"]["pbrl"])().get_tokens(TEXT))
    assert "".join(text for _, text in tokens) == TEXT + "\n"
    assert [kind for kind, text in tokens if text == "pinned"] == [token.Name, token.Keyword]
