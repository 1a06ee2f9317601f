"""Showing where versions of a text differ."""

from collections.abc import Mapping, Sequence

from syncmill.sync.project.plan import Version
from syncmill.sync.scanner import SecretScanner
from syncmill.system.secrets import MASK

_LINES_SHOWN = 3
_WIDTH = 200
_LEAD = 40


def versions(scanner: SecretScanner, texts: Mapping[str, str]) -> list[Version]:
    """Give the first few lines of each text from where they part, with any line that has a secret masked."""
    lines = {path: text.split("\n") for path, text in texts.items()}
    # Texts that look alike, since their secrets are masked, are shown from the top.
    start = shared_length(*lines.values()) if len(set(texts.values())) > 1 else 0
    shown = {}
    for path, text in texts.items():
        secrets = scanner.lines(text)
        numbered = list(enumerate(lines[path], 1))[start:]
        rest = [MASK if number in secrets else line for number, line in numbered if line.strip()]
        shown[path] = rest[:_LINES_SHOWN] or ["(nothing more)"]
    # A long line is shown from just before the difference.
    same = shared_length(*(rest[0] for rest in shown.values()))
    result = []
    for path, (first, *rest) in shown.items():
        if same > _WIDTH - _LEAD:
            first = f"...{first[same - _LEAD :]}"
        result.append(Version(path, [line[:_WIDTH] for line in (first, *rest)]))
    return result


def shared_length(*sequences: Sequence[str]) -> int:
    """Count the lines, or the characters, with which all of these start."""
    for position, items in enumerate(zip(*sequences, strict=False)):
        if len(set(items)) > 1:
            return position
    return min(map(len, sequences))
