"""What the three editors share. Each changes only the text of one key, and its `delete` undoes its `put` exactly.

tomlkit does not manage that: it leaves spaces behind, and takes the next table's comment along.
"""

import json
import re
from typing import Any, Protocol

from syncmill.sync.block import line_end_of

Keys = tuple[str | int, ...]

# JSON leaves these bare, but TOML refuses DEL, and YAML refuses the others or reads them as line ends.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Editor(Protocol):
    def parse(self, text: str) -> Any:
        """Raises Unreadable, without quoting the text. None stands for a file with nothing but comments."""

    def put(self, text: str, keys: Keys, value: Any) -> str:
        """Set the last key, whose parent exists."""

    def delete(self, text: str, keys: Keys) -> str: ...


def literal(value: Any, indent: str | None = None) -> str:
    """As JSON. A string or a list of them is also good TOML, and any value is good YAML."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False, indent=indent))


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def insert_lines(text: str, position: int, lines: list[str]) -> str:
    """At the start of a line, or at the end. A file with no final line end stays without one."""
    end = line_end_of(text)
    if position and text[position - 1] != "\n":
        return text + "".join(end + line for line in lines)
    return text[:position] + "".join(line + end for line in lines) + text[position:]


def remove_lines(text: str, start: int, stop: int) -> str:
    if text[stop - 1] != "\n":
        return re.sub(r"\r?\n\Z", "", text[:start])
    return text[:start] + text[stop:]
