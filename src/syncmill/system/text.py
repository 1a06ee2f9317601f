"""Making text from agents and file names safe and short enough to show."""

import os
import re
from collections.abc import Iterable

from syncmill.system.problem import Problem
from syncmill.system.regex import regex

# C0 and C1 controls but tab and newline, line separators, bidirectional overrides, and bytes that did not decode.
_UNSAFE = regex("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPES = regex(r"\x1b\[[0-9;?]*[A-Za-z]")


def without_colors(output: str) -> str:
    return _ESCAPES.sub("", output)


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 200) -> str:
    """Make a text one printable line of at most this width."""
    line = printable(" ".join(text[: width * 20].split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def path_name(path: str | bytes | os.PathLike[str]) -> str:
    """Return a file name as valid Unicode, whatever its bytes."""
    return os.fsencode(path).decode(errors="backslashreplace")


def name_some(paths: Iterable[str | bytes], most: int = 20) -> str:
    """List the first few paths, and say how many more there are."""
    names = [path_name(path).replace("\n", "\\n") for path in paths]
    listed = ", ".join(names[:most])
    if len(names) > most:
        return f"{listed} and {len(names) - most} more"
    return listed


def count(number: int, noun: str) -> str:
    """Return "1 file" or "2 files"."""
    ending = "" if number == 1 else "s"
    return f"{number} {noun}{ending}"


def slug(path: str) -> str:
    """Return the name under which Claude and Qwen keep a directory's conversations and memories."""
    return re.sub(r"[^A-Za-z0-9]", "-", path)


def require_text(text: str, what: str, max_kib: int, *, may_be_empty: bool = False) -> None:
    """Refuse what a person typed or piped in, unless it is plain UTF-8 text within the limit."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise Problem(f"the {what} is not UTF-8 text", "Check your terminal's encoding, or the file's.") from None
    if size > max_kib * 1024:
        limit = f"{max_kib // 1024} MiB" if max_kib >= 1024 else f"{max_kib} KiB"
        raise Problem(f"the {what} is over {limit}", "Put the long part in a file in the repository, and name it.")
    if "\0" in text:
        raise Problem(f"the {what} is not plain text: it has a NUL byte", "Save it as UTF-8.")
    if not (may_be_empty or text.strip()):
        raise Problem(f"the {what} is empty", "Give it some text.")
