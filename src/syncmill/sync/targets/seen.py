"""What each real tool has been seen to take from sync. Anything else follows its documents or source."""

from dataclasses import dataclass
from typing import Literal

Part = Literal["text", "skills", "servers"]


@dataclass(frozen=True)
class Seen:
    """One version of a tool, run against a scripted model."""

    version: str
    parts: tuple[Part, ...] = ("text", "skills", "servers")
    """Text and skills were in its request to the model. A server was started."""
    is_tested: bool = True
    """`make test-agents` shows it each time. Otherwise it was tried once, by hand."""


SEEN = {
    "claude": Seen("2.1.358"),
    "codex": Seen("0.177.3"),
    "gemini": Seen("0.72.0"),
    "qwen": Seen("0.24.4"),
    "kimi-code": Seen("2.1.0"),
    "opencode": Seen("1.19.5"),
    "copilot": Seen("1.0.102"),
    "cline": Seen("3.0.76"),
    "pi": Seen("1.11.0"),
    "droid": Seen("0.225.2"),
    "kilo": Seen("7.7.9"),
    "vibe": Seen("3.0.2"),
    "continue": Seen("1.5.47", is_tested=False),
    "crush": Seen("0.46.1", ("servers",), is_tested=False),
    "amp": Seen("0.0.1790142911", ("servers",), is_tested=False),
}
