"""What the three editors share. Each changes only the text of one key, and its `delete` undoes its `put` exactly.

tomlkit does not manage that: it leaves spaces behind, and takes the next table's comment along.
"""

import json
import re
from typing import Any, Protocol

from syncmill.sync.block import line_end_of

Keys = tuple[str | int, ...]
"""The way from the top of a file to one value. An integer is a place in a list."""

# JSON leaves these bare, but TOML refuses DEL, and YAML refuses the others or reads them as line ends.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Editor(Protocol):
    """What the module for each syntax offers. None checks its own result; `SettingsFile` does."""

    def parse(self, text: str) -> Any:
        """Read the text as data, where None stands for a file with nothing but comments.

        Raises Unreadable, without quoting the text.
        """

    def put(self, text: str, keys: Keys, value: Any) -> str:
        """Set the last key, whose parent exists."""

    def delete(self, text: str, keys: Keys) -> str:
        """Remove the last key, with its value."""


def literal(value: Any, indent: str | None = None) -> str:
    """Write a value as JSON. A string or a list of them is also good TOML, and any value is good YAML."""
    written = json.dumps(value, ensure_ascii=False, indent=indent)
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", written)


def line_start(text: str, position: int) -> int:
    """Where the line that holds this position starts."""
    return text.rfind("\n", 0, position) + 1


def insert_lines(text: str, position: int, lines: list[str]) -> str:
    """Insert lines at the start of a line, or at the end. A file with no final line end stays without one."""
    line_end = line_end_of(text)
    if position and text[position - 1] != "\n":
        return text + "".join(line_end + line for line in lines)
    return text[:position] + "".join(line + line_end for line in lines) + text[position:]


def remove_lines(text: str, start: int, stop: int) -> str:
    """Remove whole lines, undoing `insert_lines`."""
    if text[stop - 1] != "\n":
        return re.sub(r"\r?\n\Z", "", text[:start])
    return text[:start] + text[stop:]
