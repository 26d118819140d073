"""The light and the dark theme, and which of them the owner chose."""

from contextlib import suppress

from textual.theme import Theme

from assistant.client import Home

DARK = Theme(
    "equerry-dark",
    primary="#7aa2d6",
    secondary="#8c9bb3",
    accent="#d9b27c",
    warning="#e0b35f",
    error="#e57f7f",
    success="#86bf8f",
    foreground="#d9dde5",
    background="#16191f",
    surface="#1d2129",
    panel="#272c37",
    dark=True,
    variables={
        "quiet": "#8d96a7",
        "rule": "#363d4b",
        "chosen": "#2d3c55",
    },
)
LIGHT = Theme(
    "equerry-light",
    primary="#2f5f9f",
    secondary="#5a6a85",
    accent="#94600f",
    warning="#946200",
    error="#b3362f",
    success="#2c7340",
    foreground="#24282f",
    background="#fbfaf7",
    surface="#f2f0ea",
    panel="#e6e3da",
    dark=False,
    variables={
        "quiet": "#656b76",
        "rule": "#cfcbc0",
        "chosen": "#d5e1f2",
    },
)
THEMES = (DARK, LIGHT)

for _theme in THEMES:
    _own = _theme.variables
    _own |= {
        "text-muted": _own["quiet"],
        "text-primary": _theme.primary,
        "text-accent": str(_theme.accent),
        "text-warning": str(_theme.warning),
        "text-error": str(_theme.error),
        "text-success": str(_theme.success),
        "border": _theme.primary,
        "border-blurred": _own["rule"],
        "block-cursor-background": _own["chosen"],
        "block-cursor-foreground": str(_theme.foreground),
        "block-cursor-text-style": "bold",
        "block-cursor-blurred-background": str(_theme.panel),
        "block-cursor-blurred-foreground": str(_theme.foreground),
        "input-selection-background": _own["chosen"],
        "scrollbar": _own["rule"],
        "scrollbar-hover": _own["quiet"],
        "scrollbar-active": _theme.primary,
        "scrollbar-background": str(_theme.background),
        "scrollbar-background-hover": str(_theme.background),
        "scrollbar-background-active": str(_theme.background),
        "footer-background": str(_theme.surface),
        "footer-key-foreground": _theme.primary,
        "footer-description-foreground": _own["quiet"],
    }


def remembered(home: Home) -> str:
    with suppress(OSError, ValueError):
        if (name := (home.data / "theme").read_text().strip()) in (each.name for each in THEMES):
            return name
    return DARK.name


def remember(home: Home, name: str) -> None:
    """A full disk costs only the choice."""
    with suppress(OSError):
        (home.data / "theme").write_text(name)
