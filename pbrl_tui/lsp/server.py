"""The Language Server Protocol, over two streams.

Making an environment and reading a run are slow, so other threads do them, and the diagnostics are then sent again.
"""

import asyncio
from bisect import bisect_left
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, BinaryIO

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from pbrl_dsl import Diagnostic, SourceError, Span, format_source, highlight
from pbrl_tui.experiments.check import environment_features
from pbrl_tui.lsp.document import Document, Symbol
from pbrl_tui.lsp.run import RunNotes, run_notes
from pbrl_tui.lsp.scope import visible

_TOKEN_TYPES = {kind: kind for kind in ("keyword", "function", "number", "string", "operator", "comment")}
_TOKEN_TYPES["name"] = "variable"
_COMPLETION_KINDS = {
    "feature": lsp.CompletionItemKind.Field,
    "variable": lsp.CompletionItemKind.Variable,
    "function": lsp.CompletionItemKind.Function,
    "step": lsp.CompletionItemKind.Method,
    "setting": lsp.CompletionItemKind.Property,
    "value": lsp.CompletionItemKind.Value,
    "keyword": lsp.CompletionItemKind.Keyword,
}
_SEVERITIES = {"error": lsp.DiagnosticSeverity.Error, "warning": lsp.DiagnosticSeverity.Warning}


class Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("pbrl", metadata.version("pbrl-tui"), lsp.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}
        self.notes: dict[str, asyncio.Future[RunNotes]] = {}
        self._features: dict[str, asyncio.Future[tuple[str, ...] | None]] = {}
        self._reader, self._maker = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def examine(self, uri: str) -> None:
        buffer = self.workspace.get_text_document(uri)
        document = self.documents[uri] = Document(buffer.source, buffer.path, self._known_features)
        self._publish(uri)
        if stale := self.notes.get(uri):
            stale.cancel()
        notes = self.notes[uri] = asyncio.wrap_future(self._reader.submit(run_notes, Path(buffer.path), document.text))
        notes.add_done_callback(lambda _: self._publish(uri, notes))

    def close(self, uri: str) -> None:
        del self.documents[uri]
        self.notes.pop(uri).cancel()
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))

    def place(self, uri: str, position: lsp.Position) -> tuple[Document, int, int]:
        """The line and column, from 1, of a position in the editor's own units."""
        document, units = self.documents[uri], self.workspace.position_codec.client_num_units
        line = min(position.line, len(document.lines) - 1)
        text = document.lines[line]
        return document, line + 1, bisect_left(range(len(text)), position.character, key=lambda n: units(text[:n])) + 1

    def range(self, document: Document, span: Span) -> lsp.Range:
        text, units = document.lines[span.line - 1], self.workspace.position_codec.client_num_units
        return lsp.Range(*(lsp.Position(span.line - 1, units(text[: column - 1])) for column in span[1:]))

    def diagnostic(self, document: Document, found: Diagnostic) -> lsp.Diagnostic:
        message = f"{found.message}\n{found.hint}".strip()
        where = self.range(document, found.span)
        return lsp.Diagnostic(where, message, _SEVERITIES[found.severity], found.code, source="pbrl")

    def _publish(self, uri: str, notes: asyncio.Future[RunNotes] | None = None) -> None:
        if notes and (self.notes.get(uri) is not notes or notes.cancelled()):
            return
        document, run = self.documents[uri], notes.result() if notes else RunNotes()
        if notes and not (run.errors or run.edit):
            return
        document.diagnostics = list(dict.fromkeys([*document.diagnostics, *run.errors]))
        found = [self.diagnostic(document, each) for each in document.diagnostics]
        if run.edit:
            where = self.range(document, run.edit[0])
            found.append(lsp.Diagnostic(where, run.edit[1], lsp.DiagnosticSeverity.Information, source="pbrl"))
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, found))

    def _known_features(self, environment: Mapping[str, Any]) -> tuple[str, ...] | None:
        """None until the environment has been made."""
        if (key := repr(environment)) not in self._features:
            self._features[key] = asyncio.wrap_future(self._maker.submit(environment_features, dict(environment)))
            self._features[key].add_done_callback(lambda _: [*map(self.examine, self.documents)])
        return self._features[key].result() if self._features[key].done() else None


server = Server()


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    server.start_io(requests, replies)


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
@server.feature(lsp.TEXT_DOCUMENT_DID_SAVE)
def _changed(params: lsp.DidChangeTextDocumentParams) -> None:
    server.examine(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: lsp.DidCloseTextDocumentParams) -> None:
    server.close(params.text_document.uri)


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["."]))
def _complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    document, line, column = server.place(params.text_document.uri, params.position)
    if (start := document.word_start(line, column)) is None:
        return []
    where = server.range(document, Span(line, start, column))
    return [
        lsp.CompletionItem(name, kind=_COMPLETION_KINDS[kind], detail=meaning, text_edit=lsp.TextEdit(where, name))
        for name, (kind, meaning, _) in visible(document, line, start).items()
    ]


def _symbol_at(uri: str, position: lsp.Position) -> tuple[str, Symbol]:
    document, line, column = server.place(uri, position)
    token = document.token_at(line, column)
    if token is None or token.type != "NAME":
        return "", Symbol("value")
    symbols = document.symbols | visible(document, line, token.span.column)
    return token.text, symbols.get(token.text) or symbols.get(token.text.partition(".")[0], Symbol("value"))


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
async def _hover(params: lsp.HoverParams) -> lsp.Hover | None:
    name, symbol = _symbol_at(params.text_document.uri, params.position)
    notes = await _notes(params.text_document.uri)
    figure = notes.ranges.get(name) if symbol.kind == "feature" else notes.shares.get(params.position.line + 1)
    text = "\n".join(filter(None, [symbol.meaning, figure]))
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.PlainText, text)) if text else None


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def _definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    uri = params.text_document.uri
    span = _symbol_at(uri, params.position)[1].definition
    return span and lsp.Location(uri, server.range(server.documents[uri], span))


@server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION, lsp.CodeActionOptions(code_action_kinds=[lsp.CodeActionKind.QuickFix]))
def _quick_fixes(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    uri, actions = params.text_document.uri, []
    document = server.documents[uri]
    for found in document.diagnostics:
        if params.range.start.line < found.span.line <= params.range.end.line + 1 and (fix := document.fix(found)):
            edit = lsp.WorkspaceEdit({uri: [lsp.TextEdit(server.range(document, fix[0]), fix[1])]})
            fixed = [server.diagnostic(document, found)]
            actions.append(lsp.CodeAction(f"Write {fix[1].strip()}", lsp.CodeActionKind.QuickFix, fixed, edit=edit))
    return actions


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def _format(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit]:
    document = server.documents[params.text_document.uri]
    end = server.range(document, Span(len(document.lines), 1, len(document.lines[-1]) + 1)).end
    with suppress(SourceError):  # its syntax errors are already on show
        if (text := format_source(document.text)) != "\n".join(document.lines):
            return [lsp.TextEdit(lsp.Range(lsp.Position(0, 0), end), text)]
    return []


@server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend([*_TOKEN_TYPES.values()], []))
def _semantic_tokens(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    """Five numbers for each token, whose line and start count from those of the token before."""
    document, kinds = server.documents[params.text_document.uri], list(_TOKEN_TYPES)
    data, last = [], lsp.Position(0, 0)
    for number, line in enumerate(document.lines, 1):
        for start, end, kind in (each for each in highlight(line) if each[2] in kinds):
            where = server.range(document, Span(number, start + 1, end + 1))
            first, down = where.start.character, where.start.line - last.line
            data += [down, first - last.character * (not down), where.end.character - first, kinds.index(kind), 0]
            last = where.start
    return lsp.SemanticTokens(data)


@server.feature(lsp.TEXT_DOCUMENT_INLAY_HINT)
async def _inlay_hints(params: lsp.InlayHintParams) -> list[lsp.InlayHint]:
    shares = (await _notes(params.text_document.uri)).shares
    document = server.documents[params.text_document.uri]
    return [
        lsp.InlayHint(server.range(document, Span(line, 1, len(text) + 1)).end, f"[{shares[line]}]", padding_left=True)
        for line, text in enumerate(document.lines, 1)
        if line in shares and params.range.start.line < line <= params.range.end.line + 1
        if shares[line] not in text  # a learner's comment may say so already
    ]


async def _notes(uri: str) -> RunNotes:
    """Those of the newest text."""
    while (notes := server.notes.get(uri)) and not notes.done():
        await asyncio.wait([notes])
    return notes.result() if notes else RunNotes()
