"""HTML in which every plain string is text, whoever wrote it."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from pbrl_dsl import highlight, printable
from pbrl_dsl.diagnostics import source_lines

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: str, **attributes: str) -> Html:
    written = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inside = "".join(each if isinstance(each, Html) else escape(printable(each)) for each in children)
    return Html(f"<{name}{written}>" + ("" if name == "img" else f"{inside}</{name}>"))


def items(lines: Iterable[str], **attributes: str) -> Html:
    return tag("ul", *(tag("li", line) for line in lines), **attributes)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("tr", *(tag("th", cell) for cell in header)), *body), class_="scroll")


def figure(content: bytes, kind: str, title: str, note: str, *, wide: bool = False) -> Html:
    picture = tag("img", src=f"data:image/{kind};base64,{b64encode(content).decode()}", alt=printable(title))
    return tag("figure", tag("figcaption", tag("b", title), " ", note), picture, class_="wide" * wide)


def code(text: str) -> Html:
    """A .pbrl file, highlighted."""
    parts: list[str] = []
    for line in source_lines(text):
        done = 0
        for start, end, kind in highlight(line):
            parts += [line[done:start], tag("span", line[start:end], class_=kind)]
            done = end
        parts.append("\n")
    return tag("pre", *parts)


def document(title: str, body: Iterable[str]) -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
{tag("title", title)}
<style>{files(__package__).joinpath("page.css").read_text()}</style>
{tag("main", tag("h1", title), *body)}
</html>
"""
