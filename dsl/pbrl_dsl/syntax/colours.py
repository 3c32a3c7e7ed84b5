"""A .pbrl text in colour, for a terminal or a notebook."""

import os
from collections.abc import Iterator
from html import escape

from pbrl_dsl.diagnostics import printable, source_lines
from pbrl_dsl.syntax.tokens import highlight

# The terminal's own palette, and colours that can be read on a light page and on a dark one.
_ANSI = {"keyword": 35, "function": 34, "number": 36, "string": 32, "comment": 2, "error": 31}
_CSS = {"keyword": "#b052c0", "function": "#3080d0", "number": "#c06820", "string": "#389048", "comment": "#808080"}


def pieces(line: str) -> Iterator[tuple[str, str]]:
    """All of `line`, as (kind, text). The kinds are those of `highlight`, and `space`."""
    done = 0
    for start, end, kind in highlight(line):
        if done < start:
            yield "space", line[done:start]
        yield kind, line[start:end]
        done = end
    if line[done:]:
        yield "space", line[done:]


def coloured(text: str) -> str:
    """`text` with no escape codes but those that colour it, and none at all if NO_COLOR is set."""
    styles = {} if os.environ.get("NO_COLOR") else _ANSI
    return "\n".join(
        "".join(f"\x1b[{styles[kind]}m{piece}\x1b[0m" if kind in styles else piece for kind, piece in pieces(line))
        for line in map(printable, source_lines(text))
    )


def html(text: str) -> str:
    def marked(kind: str, piece: str) -> str:
        return f'<span style="color:{_CSS[kind]}">{escape(piece)}</span>' if kind in _CSS else escape(piece)

    lines = ("".join(marked(*each) for each in pieces(printable(line))) for line in source_lines(text.rstrip()))
    return '<pre class="tex2jax_ignore mathjax_ignore">' + "\n".join(lines) + "</pre>"
