"""The words that can stand at a place in a file, for completion and hover."""

from pbrl_dsl.rules.evaluator import FUNCTIONS
from pbrl_dsl.syntax.hints import USAGE
from pbrl_dsl.syntax.tokens import STATEMENTS
from pbrl_tui.experiments.check import SETTINGS, VERBS
from pbrl_tui.lsp.document import Document, Symbol
from pbrl_tui.settings import declared
from pbrl_tui.settings.declare import Setting

_STEPS = {
    name: Symbol("step", f"A step. It gives {', '.join(verb.gives) or 'a score'}.") for name, verb in VERBS.items()
}
_STATEMENTS = {word: Symbol("keyword", USAGE.get(word, "")) for word in STATEMENTS}
_IN_EXPRESSIONS = {
    **{name: Symbol("function", function.usage(name)) for name, function in FUNCTIONS.items()},
    **dict.fromkeys(["and", "or", "not"], Symbol("keyword")),
    **dict.fromkeys(["true", "false", "pi"], Symbol("value")),
    "ended": Symbol("feature", "Whether the episode has terminated, so that this step is in the absorbing state."),
}


def visible(document: Document, line: int, column: int) -> dict[str, Symbol]:
    """What can be written in a word that starts here."""
    words = [token.text for token in document.before(line, column)]
    if words in ([], ["pin"]) or words[-1] in ("{", "}"):
        return _STATEMENTS | _STEPS
    features = {name: each for name, each in document.symbols.items() if each.kind == "feature"}
    variables = {name: each for name, each in document.symbols.items() if document.is_script and name not in features}
    if words[1:] == ["="]:
        return _STEPS | {"load": Symbol("function", 'load("PATH")')}
    if words[0] in ("ignore", "features"):
        return features
    if call := _step_call(words):
        settings, name = call
        if name is None:
            return {name: Symbol("setting", _described(each)) for name, each in settings.items()} | variables
        if name in settings:
            choices = ("true", "false") if settings[name].kind is bool else settings[name].choices
            values = dict.fromkeys(choices, Symbol("value", settings[name].meaning))
            return variables | values | (features if name == "features" else {})
    following = {f"next.{name}": each._replace(meaning=f"{name} after the step.") for name, each in features.items()}
    return _IN_EXPRESSIONS | following | features | variables


def _step_call(words: list[str]) -> tuple[dict[str, Setting], str | None] | None:
    """Within a step's brackets: its settings, and the one whose value is being written."""
    start = 2 * (words[1:2] == ["="])
    if words[start + 1 : start + 2] != ["("] or words[start] not in SETTINGS:
        return None
    depth, name = 0, None
    for before, word in zip(words[start + 1 :], words[start + 2 :], strict=False):
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
        if not depth and word in ("=", ","):
            name = before if word == "=" else None
    return declared(SETTINGS[words[start]]), name


def _described(setting: Setting) -> str:
    default = "" if setting.default in (None, ()) else f" By default, {str(setting.default).lower()}."
    return f"{setting.meaning} It is {setting.limits}.{default}"
