"""The syntax tree. Equality ignores positions, and `str` of an expression is its canonical text."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pbrl_dsl.diagnostics import Span

_BINDING = {"..": 0, "or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "%": 6, "**": 8}
_COMPARISON, _SIGN, _ATOM = 4, 7, 9


@dataclass
class Node:
    span: Span = field(compare=False, repr=False)


@dataclass
class Expression(Node):
    operands: tuple["Expression", ...] = field(default=(), kw_only=True)
    depth: int = field(default=0, init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.operands:
            self.depth = 1 + max(each.depth for each in self.operands)

    @property
    def binding(self) -> int:
        """How tightly the outermost operator binds."""
        return _ATOM

    def within(self, binding: int) -> str:
        """The text, bracketed if it must bind as tightly as `binding` and does not."""
        return str(self) if self.binding >= binding else f"({self})"

    def walk(self) -> Iterator["Expression"]:
        """This node and all within it, from left to right."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(reversed(node.operands))

    def names(self) -> Iterator["Name"]:
        """Every name that is read."""
        return (node for node in self.walk() if isinstance(node, Name))


@dataclass
class Number(Expression):
    text: str

    @property
    def value(self) -> float:
        return float(self.text)

    def __str__(self) -> str:
        return self.text


class Unknown(Number):
    """`?`: a weight for labels to decide. As 1, it leaves its term with the value of the rest."""

    @property
    def value(self) -> float:
        return 1.0


@dataclass
class Text(Expression):
    text: str

    def __str__(self) -> str:
        return json.dumps(self.text, ensure_ascii=False)


@dataclass
class Name(Expression):
    """A name, with any dots: `x`, `next.x`, `score.return`."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass
class Unary(Expression):
    operator: str

    @property
    def binding(self) -> int:
        return _BINDING["not"] if self.operator == "not" else _SIGN

    def __str__(self) -> str:
        if self.operator == "not":
            return "not " + self.operands[0].within(self.binding)
        return self.operator + self.operands[0].within(_SIGN + 1)


@dataclass
class Chain(Expression):
    """Operands, with operators of equal precedence between them."""

    operators: tuple[str, ...]

    @property
    def binding(self) -> int:
        return _BINDING.get(self.operators[0], _COMPARISON)

    def __str__(self) -> str:
        parts = [self.operands[0].within(self.binding + 1)]
        for operator, operand in zip(self.operators, self.operands[1:], strict=True):
            parts += [operator, operand.within(_SIGN if operator == "**" else self.binding + 1)]
        return ("" if isinstance(self, Through) else " ").join(parts)


class Arithmetic(Chain):
    """`a + b - c`, `a * b / c` or `a ** b`."""


class Comparison(Chain):
    """`a < b <= c`."""

    def pairs(self) -> Iterator[tuple[Expression, str, Expression]]:
        return zip(self.operands, self.operators, self.operands[1:], strict=False)


class Logic(Chain):
    """`a and b and c`, or `a or b or c`."""


class Through(Chain):
    """`0..4`: whole numbers, both ends included."""


@dataclass
class Keyword(Expression):
    """`name = operand`, in a call or a table."""

    name: str

    def __str__(self) -> str:
        return f"{self.name} = {self.operands[0]}"


@dataclass
class Call(Expression):
    function: Name

    def __str__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.operands))})"


class Items(Expression):
    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.operands))}]"


class Table(Expression):
    def __str__(self) -> str:
        return f"{{{', '.join(map(str, self.operands))}}}"


def is_plain_number(node: Expression) -> bool:
    return type(node.operands[0] if isinstance(node, Unary) else node) is Number


def addends(node: Expression) -> list[tuple[str, Expression]]:
    """The operands of a sum, each with the + or - before it. Anything else is a sum of one."""
    if isinstance(node, Arithmetic) and node.operators[0] in "+-":
        return list(zip(("+", *node.operators), node.operands, strict=True))
    return [("+", node)]


def joined(parts: Sequence[tuple[str, Expression]]) -> Expression:
    """Operands, each with the operator before it, as a sum or a product. The first operator is left out."""
    operators, operands = zip(*parts, strict=True)
    first, last = parts[0][1], parts[-1][1]
    return Arithmetic(first.span.to(last.span), operators[1:], operands=operands) if parts[1:] else first


@dataclass
class Note:
    """What may follow a term: `+- spread` or `pinned`, and a comment."""

    spread: Expression | None = None
    pinned: bool = False
    comment: str = ""


@dataclass
class Statement(Node):
    """Its span is that of its first word."""

    comment: str = field(default="", kw_only=True)


@dataclass
class Heading(Statement):
    """`pbrl 1`, `horizon 200` or `revision 7`."""

    keyword: str
    value: Expression


@dataclass
class Listing(Statement):
    """`features`, `ignore`, `names` or `info`, and its words."""

    keyword: str
    words: tuple[Name | Text, ...]


@dataclass
class Env(Statement):
    id: Name | Text
    arguments: tuple[Expression, ...]
    folder: Expression | None


@dataclass
class Feature(Statement):
    name: Name
    value: Expression


@dataclass
class When(Statement):
    """A rule. With no condition it is `otherwise`."""

    pinned: bool
    condition: Expression | None
    value: Expression
    notes: tuple[Note, ...]
    """One for each of the `addends` of the value."""
    continued: bool = field(default=False, compare=False)
    """Whether a line starts with the + or - of a term."""

    def names(self) -> list[Name]:
        return [*(self.condition.names() if self.condition else ()), *self.value.names()]

    def text(self, term_to_a_line: bool) -> str:
        """The rule on one line with no comment, or else with a line for each term and its comment."""
        head = f"{'pin ' * self.pinned}{f'when {self.condition}' if self.condition else 'otherwise'} ->"
        lines: list[str] = []
        for (symbol, addend), note in zip(addends(self.value), self.notes, strict=True):
            code = f"{symbol if lines else head} {addend.within(_BINDING['*'] if self.notes[1:] else 0)}"
            code += f" +- {note.spread}" if note.spread else " pinned" * note.pinned
            lines.append(f"{code}  # {note.comment}" if note.comment and term_to_a_line else code)
        return ("\n" if term_to_a_line else " ").join(lines)


@dataclass
class Block(Statement):
    body: list[Statement] = field(default_factory=list, kw_only=True)
    closing: Span | None = field(default=None, kw_only=True, compare=False)


@dataclass
class Reward(Block):
    name: Name | None


@dataclass
class Let(Statement):
    name: Name
    value: Expression


@dataclass
class StepCall(Statement):
    name: Name | None
    call: Expression


@dataclass
class Sweep(Block):
    axes: tuple[tuple[Name, Expression], ...]


@dataclass
class Write(Statement):
    """`export SOURCE to PATH` or `report SOURCE to PATH`."""

    keyword: str
    source: Name
    path: Expression


@dataclass
class Expect(Statement):
    condition: Expression


@dataclass
class Broken(Statement):
    """A line that did not parse. What it seems to define is kept, so that one mistake gives one report."""

    words: tuple[str, ...]
