"""Words for a syntax error. Habits from other languages and from word processors get a message that names the fix."""

import unicodedata

from pbrl_dsl.diagnostics import Diagnostic, did_you_mean
from pbrl_dsl.syntax.tokens import STATEMENTS, Token

USAGE = {
    "when": "when CONDITION -> VALUE",
    "otherwise": "otherwise -> VALUE",
    "feature": "feature NAME = EXPRESSION",
    "reward": "reward NAME {",
    "env": 'env "ID", or env "ID"(NAME = VALUE, ...)',
    "let": "let NAME = VALUE",
    "sweep": "sweep NAME in [A, B], seed in 0..4 {",
    **{word: f'{word} NAME to "FILE"' for word in ("export", "report")},
    **{word: f"{word} NAME, NAME, ..." for word in ("features", "ignore", "names", "info")},
}
_INSTEAD = {
    **dict.fromkeys(["&&", "&", "AND", "And"], "and"),
    **dict.fromkeys(["||", "|", "OR", "Or"], "or"),
    **dict.fromkeys(["!", "~", "NOT", "Not"], "not"),
    **dict.fromkeys(["“", "”", "„", "‘", "’", "'", "`"], 'straight double quotes (")'),
    **dict.fromkeys(["−", "–", "—"], "a plain hyphen (-)"),
    **dict.fromkeys(["<>", "≠"], "!="),
    **dict.fromkeys(["=<", "≤"], "<="),
    **dict.fromkeys(["×", "·"], "*"),
    "≥": ">=",
    "===": "==",
    "^": "**",
    "÷": "/",
    "±": "+-",
    "→": "->",
    "…": "..",
}
_OPENERS = {
    **dict.fromkeys(["else", "default"], "otherwise"),
    **dict.fromkeys(["if", "elif", "case"], "when"),
    "for": "sweep",
    "assert": "expect",
    "def": "feature",
    "var": "let",
    "const": "let",
}
_WANTED = {"NUMBER": "a value", "NAME": "a name", "$END": "the end of the line"}


def explain(tokens: list[Token], position: int, accepted: set[str]) -> Diagnostic:
    """Why the token at `position` cannot continue its statement, which could have gone on with any of `accepted`."""
    token, words = tokens[position], [each.text for each in tokens]
    previous = tokens[max(position - 1, 0)]
    head = 1 if words[0] == "pin" else 0
    if tokens[head].type == "NAME" and words[head] not in STATEMENTS and position <= head + 1:
        return _unknown_statement(tokens[head])
    if words[head] in _OPENERS and words[head + 1] == "(":
        return _unknown_statement(tokens[head])
    for culprit in (token, previous):
        if culprit.text in _INSTEAD:
            message = f"the language has no {culprit.text}"
            return Diagnostic("slip", culprit.span, message, f"Write {_INSTEAD[culprit.text]} instead.")
    if slip := _syntax_hint(token, previous, accepted):
        return Diagnostic("slip", token.span, *slip)
    found = "the end of the line" if token.type == "$END" else token.text[:40]
    if token.type == "OTHER" and not (token.text.isascii() and token.text.isprintable()):
        name = unicodedata.name(token.text, "a control code")
        return Diagnostic(
            "syntax", token.span, f"the character U+{ord(token.text):04X} ({name}) is stray", "Remove it."
        )
    message = f"expected {_wanted(accepted) if position else 'a statement'}, but found {found}"
    return Diagnostic("syntax", token.span, message, _hint(token, words[head], accepted))


def _unknown_statement(word: Token) -> Diagnostic:
    message = f"a statement cannot start with {word.text[:40]}"
    if meant := _OPENERS.get(word.text.lower()):
        return Diagnostic("slip", word.span, message, f"Write {meant} instead.")
    hint = did_you_mean(word.text, STATEMENTS) or "A rule reads: when CONDITION -> VALUE."
    return Diagnostic("syntax", word.span, message, hint)


def _syntax_hint(token: Token, previous: Token, accepted: set[str]) -> tuple[str, str] | None:
    text = token.text
    if text in ("=", "is") and "==" in accepted:
        return f"{text} does not compare", "Write == instead."
    if text in ("=>", ":", "then", "=") and "->" in accepted:
        return f"a rule's value follows ->, not {text}", "Write -> instead."
    if text == "=>":
        return "the language has no =>", "Write >= instead."
    if text in (":", "==") and "=" in accepted:
        return f"a name is given its value by =, not {text}", "Write = instead."
    if text == "+-":
        return "+- belongs only after a term of a rule's value", "To add a negative number, write + - with a space."
    if text == "//":
        return "the language has no //", "A comment starts with #. To divide and round down, write floor(a / b)."
    if text == ";":
        return "statements do not end with ;", "Remove it, and write one statement a line."
    if token.type == "STRAY" and text.startswith('"'):
        return "this text is never closed", 'End it with a straight double quote (").'
    if previous.type == "NUMBER" and text == "," and "," not in accepted:
        return "a number cannot hold a comma", "Write 0.5 for a half, and 1_000 for a thousand."
    if previous.type == "NUMBER" and token.type == "NAME" and previous.span.end == token.span.column:
        return "a name cannot follow a number", f"To multiply, write {previous.text} * {text}."
    return None


def _wanted(accepted: set[str]) -> str:
    if "NUMBER" in accepted:
        return _WANTED["NUMBER"]
    if accepted & {"*", "+"}:  # an expression may go on, but that is seldom what is missing
        accepted = accepted & {"->", ")", "]", "}", "{", ",", "$END"}
    elif "=" not in accepted:
        accepted = accepted - {"STRING"}
    return " or ".join(sorted(_WANTED.get(each, each) for each in accepted))


def _hint(token: Token, statement: str, accepted: set[str]) -> str:
    if token.type == "$END" and (closers := accepted & {")", "]"}):
        return f"Close the bracket with {closers.pop()}."
    if token.text in ("when", "otherwise", "and", "or", "not") and "NAME" in accepted and statement != token.text:
        return f"{token.text} is a reserved word."
    if statement in ("+", "-"):
        return "Only a rule's value can go on in a line that starts with + or -."
    if statement in USAGE:
        return f"The form is: {USAGE[statement]}"
    return "A statement stays on one line, unless it breaks after an opening bracket or a comma."
