"""The edits that one key makes, as changes of a rules file's text."""

from dataclasses import replace

from pbrl_dsl import Rule, Rules, with_version
from pbrl_dsl.diagnostics import Span, source_lines
from pbrl_dsl.rules.terms import split_weight
from pbrl_dsl.syntax.formatter import laid_out
from pbrl_dsl.syntax.nodes import addends
from pbrl_dsl.syntax.parser import split_statements
from pbrl_tui.reward.editing.terms import pinned


def toggle_pin(rules: Rules, number: int, term: int | None) -> str:
    """Pin a rule, or one of its terms, or take the pin back. Both count from 0."""
    rule, terms = rules.rules[number], list(rules.rules[number].terms)
    if term is None or rule.pinned:
        return _replaced(rules, number, replace(rule, pinned=not rule.pinned))
    if terms[term].pinned and not terms[term].weight:
        return delete(rules, number, term)
    terms[term] = replace(terms[term], pinned=False) if terms[term].pinned else pinned(terms[term])
    return _replaced(rules, number, rule.with_terms(terms))


def delete(rules: Rules, number: int, term: int | None) -> str:
    """Delete a term, or a rule. `otherwise` cannot go, so it pays 0."""
    rule = rules.rules[number]
    if term is None:
        return _replaced(rules, number, None if rule.condition else rule.with_terms([]))
    terms = list(rule.terms)
    if (gone := terms.pop(term)).weight and not rule.pinned:
        terms.insert(term, pinned(replace(gone, weight=0.0)))
    return _replaced(rules, number, rule.with_terms(terms))


def weight_span(rule: Rule, term: int | None) -> Span:
    """Where the number of a term stands, without its sign; or the term, if it has none."""
    _, addend = addends(rule.value)[term or 0]
    return (split_weight(addend)[1] or addend).span


def _replaced(rules: Rules, number: int, rule: Rule | None) -> str:
    statements = [
        each for each in split_statements(rules.text) if each and each[0].text in ("pin", "when", "otherwise")
    ]
    tokens, lines = statements[number], source_lines(rules.text)
    first, last = tokens[0].span, tokens[-1].span
    above = [token.text for token in tokens if lines[token.span.line - 1].lstrip().startswith("#")]
    text = lines[first.line - 1][: first.column - 1] + "\n".join([*above, rule.text if rule else ""])
    text += lines[last.line - 1][last.end - 1 :]
    lines[first.line - 1 : last.line] = [text] * bool(text.strip())
    return with_version(laid_out("\n".join(lines)))
