"""The interface's colours. Each is one of xterm's 256, so it looks the same with and without truecolor."""

from textual.theme import Theme

BACKGROUND = "#121212"
SURFACE = "#262626"
FAINT = "#585858"
MUTED = "#949494"
TEXT = "#e4e4e4"
ACCENT = "#87d7d7"
LEFT = "#5fafff"
RIGHT = "#ffaf5f"
GOOD = "#87d787"
WARN = "#ffd75f"
BAD = "#ff5f5f"

THEME = Theme(
    name="pbrl",
    primary=ACCENT,
    secondary=LEFT,
    accent=RIGHT,
    success=GOOD,
    warning=WARN,
    error=BAD,
    foreground=TEXT,
    background=BACKGROUND,
    surface=BACKGROUND,
    panel=SURFACE,
    variables={
        "faint": FAINT,
        "muted": MUTED,
        "border": ACCENT,
        "border-blurred": FAINT,
        "block-cursor-background": ACCENT,
        "block-cursor-foreground": BACKGROUND,
        "block-cursor-blurred-background": SURFACE,
        "scrollbar": FAINT,
        "scrollbar-background": BACKGROUND,
    },
)
