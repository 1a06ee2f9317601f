"""What a pack adds or changes, as a diff in which nothing is invisible."""

import re
import unicodedata
from collections.abc import Mapping
from difflib import unified_diff
from typing import NamedTuple

from syncmill.sync.scanner import SecretScanner

# Marks and letters that draw nothing: joiners, fillers and variation selectors.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
# Emoji and several scripts need one of these after a character.
_ORDINARY = re.compile("(?<=[^\x00-\x7f\u200c\u200d\ufe0f])(?:\ufe0f\u200d?|[\u200c\u200d])")
_CATEGORIES = ("Cc", "Cf", "Co", "Cn", "Zl", "Zp")


class Preview(NamedTuple):
    """A diff for a person to approve."""

    diff: str
    hidden: int
    """Invisible characters in the added lines."""


def _is_hidden(character: str) -> bool:
    if character in "\t\n":
        return False
    return unicodedata.category(character) in _CATEGORIES or bool(_BLANK.match(character))


def _visible(character: str) -> str:
    return f"<U+{ord(character):04X}>" if _is_hidden(character) else character


def _lines(text: str, scanner: SecretScanner) -> list[str]:
    """The lines of a text, with a remark in place of each that has a secret."""
    if not text:
        return []
    secrets = scanner.lines(text)
    lines = text.removesuffix("\n").split("\n")
    return [f"[held back: {secrets[number]}]" if number in secrets else line for number, line in enumerate(lines, 1)]


def preview(name: str, old: Mapping[str, str], new: Mapping[str, str], scanner: SecretScanner) -> Preview:
    """Compare two versions of a pack's texts."""
    lines: list[str] = []
    for path in sorted({*old, *new}):
        if old.get(path) == new.get(path):
            continue
        before = _lines(old.get(path, ""), scanner)
        after = _lines(new.get(path, ""), scanner)
        lines += unified_diff(before, after, f"a/{name}/{path}", f"b/{name}/{path}", lineterm="")
    diff = "".join(f"{line}\n" for line in lines)
    added = "".join(line for line in lines if line.startswith("+"))
    hidden = [character for character in _ORDINARY.sub("", added) if _is_hidden(character)]
    return Preview("".join(_visible(character) for character in diff), len(hidden))
