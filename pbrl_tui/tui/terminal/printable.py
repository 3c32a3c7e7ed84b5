"""Keeps control characters in anyone's text from reaching the terminal through a screen."""

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from pbrl_dsl import printable


class Printable(LineFilter):
    """For `App.get_line_filters`, through which every line of every widget passes."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [each if each.text.isprintable() else Segment(_same_width(each.text), each.style) for each in segments]


def _same_width(text: str) -> str:
    """The line is laid out already, so what stands in for a character takes just the cells that it was given."""
    return "".join(each if each.isprintable() else printable(each) * cell_len(each) for each in text)
