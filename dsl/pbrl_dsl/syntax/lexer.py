"""The lexer that Pygments finds by its entry point. Nothing else in this package needs Pygments."""

from collections.abc import Iterator
from io import StringIO
from typing import Any

from pygments import token
from pygments.lexer import Lexer

from pbrl_dsl.syntax.colours import pieces

_TYPES = {
    "keyword": token.Keyword,
    "function": token.Name.Function,
    "name": token.Name,
    "number": token.Number,
    "string": token.String,
    "operator": token.Operator,
    "comment": token.Comment.Single,
    "error": token.Error,
    "space": token.Whitespace,
}


class PbrlLexer(Lexer):  # type: ignore[misc]
    name = "pbrl"
    aliases = ("pbrl",)
    filenames = ("*.pbrl",)

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        position = 0
        for line in StringIO(text):
            for kind, piece in pieces(line):
                yield position, _TYPES[kind], piece
                position += len(piece)
