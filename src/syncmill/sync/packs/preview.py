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
    diff: str
    hidden: int
    """Invisible characters in the added lines."""


def _is_hidden(character: str) -> bool:
    return character not in "\t\n" and (unicodedata.category(character) in _CATEGORIES or bool(_BLANK.match(character)))


def _lines(text: str, scanner: SecretScanner) -> list[str]:
    secrets, lines = scanner.lines(text), text.removesuffix("\n").split("\n") if text else []
    return [f"[held back: {secrets[number]}]" if number in secrets else line for number, line in enumerate(lines, 1)]


def preview(name: str, old: Mapping[str, str], new: Mapping[str, str], scanner: SecretScanner) -> Preview:
    lines: list[str] = []
    for path in sorted(path for path in {*old, *new} if old.get(path) != new.get(path)):
        before, after = (_lines(texts.get(path, ""), scanner) for texts in (old, new))
        lines += unified_diff(before, after, f"a/{name}/{path}", f"b/{name}/{path}", lineterm="")
    added = _ORDINARY.sub("", "".join(line for line in lines if line.startswith("+")))
    text = "".join(f"{line}\n" for line in lines)
    shown = "".join(f"<U+{ord(each):04X}>" if _is_hidden(each) else each for each in text)
    return Preview(shown, sum(map(_is_hidden, added)))
