"""`pbrl lsp` in a process of its own, through pygls's client."""

import asyncio
import sys
from contextlib import asynccontextmanager

import numpy as np
from lsprotocol import types as lsp
from pygls.lsp.client import LanguageClient

from pbrl_dsl import highlight

RULES = """\
features speed, 𝜃
feature fast = speed > 1
reward r {
  when 𝜃 > 0 && fast -> 1
  otherwise -> 𝜃 * sped
}
"""


class Editor:
    def __init__(self, path):
        self.client, self.published = LanguageClient("test", "1"), asyncio.Queue()
        self.file, self.version = lsp.TextDocumentIdentifier(path.as_uri()), 0
        self.client.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda sent: self.published.put_nowait(sent))

    async def write(self, text):
        """Replace the buffer, and return its first diagnostics."""
        self.text, self.version = text, self.version + 1
        if self.version == 1:
            item = lsp.TextDocumentItem(self.file.uri, "pbrl", 1, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        else:
            file = lsp.VersionedTextDocumentIdentifier(version=self.version, uri=self.file.uri)
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(file, [change]))
        return await self.diagnostics()

    async def diagnostics(self):
        return (await self.published.get()).diagnostics

    def after(self, words):
        lines = self.text[: self.text.index(words) + len(words)].split("\n")
        return lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def under(self, where):
        line = self.text.split("\n")[where.start.line].encode("utf-16-le")
        return line[2 * where.start.character : 2 * where.end.character].decode("utf-16-le")

    async def hover(self, words):
        found = await self.client.text_document_hover_async(lsp.HoverParams(self.file, self.after(words)))
        return found and found.contents.value

    async def complete(self, words):
        return await self.client.text_document_completion_async(lsp.CompletionParams(self.file, self.after(words)))


@asynccontextmanager
async def editing(path):
    editor = Editor(path)
    await editor.client.start_io(sys.executable, "-m", "pbrl_tui", "lsp", cwd=path.parent)
    try:
        async with asyncio.timeout(60):
            await editor.client.initialize_async(lsp.InitializeParams(lsp.ClientCapabilities()))
            yield editor
    finally:
        await asyncio.wait_for(editor.client.shutdown_async(None), 10)
        editor.client.exit(None)
        await editor.client.stop()


def test_editing_rules(tmp_path):
    async def session():
        async with editing(tmp_path / "a b.pbrl") as editor:
            client, file = editor.client, editor.file
            found = await editor.write(RULES)
            assert [(each.code, editor.under(each.range)) for each in found] == [
                ("slip", "&&"),
                ("unknown-name", "sped"),
            ]

            asked = lsp.CodeActionParams(file, found[1].range, lsp.CodeActionContext([]))
            (action,) = await client.text_document_code_action_async(asked)
            (edit,) = action.edit.changes[file.uri]
            assert (editor.under(edit.range), edit.new_text) == ("sped", "speed")

            items = {item.label: item for item in await editor.complete("𝜃 * sp")}
            assert {"speed", "next.speed", "fast", "hypot", "ended"} <= items.keys()
            assert editor.under(items["speed"].text_edit.range) == "sp"
            assert await editor.hover("&& fa") == "feature fast = speed > 1"
            place = await client.text_document_definition_async(lsp.DefinitionParams(file, editor.after("&& fa")))
            assert (place.range.start.line, editor.under(place.range)) == (1, "fast")

            data = (await client.text_document_semantic_tokens_full_async(lsp.SemanticTokensParams(file))).data
            line, start, words = 0, 0, []
            for down, across, length in zip(data[::5], data[1::5], data[2::5], strict=True):
                line, start = line + down, across + start * (not down)
                words.append(editor.under(lsp.Range(lsp.Position(line, start), lsp.Position(line, start + length))))
            lines = RULES.split("\n")
            assert words == [each[a:b] for each in lines for a, b, kind in highlight(each) if kind != "error"]

            layout = lsp.DocumentFormattingParams(file, lsp.FormattingOptions(2, insert_spaces=True))
            assert not await client.text_document_formatting_async(layout)
            assert not await editor.write("reward r{otherwise->?*x}")
            (edit,) = await client.text_document_formatting_async(layout)
            assert (editor.under(edit.range), edit.new_text) == (editor.text, "reward r {\n  otherwise -> ? * x\n}\n")

    asyncio.run(session())


def test_an_environment_gives_its_features_and_no_named_code_runs(tmp_path):
    (tmp_path / "mine.py").write_text("open('imported', 'w')")

    async def session():
        async with editing(tmp_path / "a.pbrl") as editor:
            script = 'env "mine:Env"\nteach()\nenv "Pendulum-v1"\nfeature a = abs(torq)\n'
            assert not await editor.write(script)
            while not (found := await editor.diagnostics()):
                pass
            assert found[0].message == "there is no feature torq\nDid you mean torque?"
            assert "theta_dot" in [item.label for item in await editor.complete("abs(")]

    asyncio.run(session())
    assert not (tmp_path / "imported").exists()


def test_a_runs_reward_is_held_against_its_labels(fitted):
    path = fitted.folder / "reward.pbrl"
    saved, x = path.read_text(), fitted.episodes.recording().steps().columns["x"]

    async def session():
        async with editing(path) as editor:
            assert not await editor.write("features x, y\nreward r {\n  pin when x > 5 -> -x\n  pin otherwise -> -x\n}")
            (note,) = await editor.diagnostics()
            assert note.severity == lsp.DiagnosticSeverity.Information
            assert "It contradicts 59 of 60 labels" in note.message  # all but the teacher's one mistake
            assert f"{x.min():.3g} to {x.max():.3g}" in await editor.hover("when x")
            whole = lsp.Range(lsp.Position(0, 0), lsp.Position(9, 0))
            hints = await editor.client.text_document_inlay_hint_async(lsp.InlayHintParams(editor.file, whole))
            share = np.var(x[x > 5]) * np.mean(x > 5) / np.var(x)
            assert hints[0].position.line == 2
            assert hints[0].label == f"[{np.mean(x > 5):.0%} of steps, {share:.0%} of the variation]"

            assert not await editor.write("reward r { pin otherwise -> log(x - 5) }")
            assert [each.code for each in await editor.diagnostics()] == ["not-finite"]

    asyncio.run(session())
    assert path.read_text() == saved and len(fitted.versions) == 1
