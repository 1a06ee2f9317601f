"""The user's entries that `take` replaced, and putting them back byte for byte."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from syncmill.sync.disk import Disk
from syncmill.sync.mcp.private_file import PrivateFile
from syncmill.sync.writer import SyncWriter

_CONTEXT = 16


def _length_in_common(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    shorter = min(len(one), len(other))
    return next((index for index in range(shorter) if one[index] != other[index]), shorter)


class Displaced(Struct, frozen=True):
    """An entry as it was."""

    values: dict[str, Any]
    """The keys that were replaced."""
    edited: str
    """How that part of the file reads once the values are put back."""
    original: str
    """How the user had laid it out."""

    @classmethod
    def of(cls, values: dict[str, Any], edited_text: str, original_text: str) -> "Displaced":
        """Keep just the part in which the two texts differ, with a little of what comes before."""
        start = _length_in_common(edited_text, original_text)
        tail = _length_in_common(edited_text[start:][::-1], original_text[start:][::-1])
        start = max(0, start - _CONTEXT)
        return cls(
            values, edited_text[start : len(edited_text) - tail], original_text[start : len(original_text) - tail]
        )

    def layouts(self, text: str) -> Iterator[str]:
        """Yield the text with the user's layout in each place where it may belong."""
        at = text.find(self.edited)
        while at >= 0:
            yield text[:at] + self.original + text[at + len(self.edited) :]
            at = text.find(self.edited, at + 1)


class DisplacedEntries:
    """The displaced entries of every file. They may hold secrets."""

    def __init__(self, disk: Disk) -> None:
        self._file = PrivateFile(disk, "mcp-displaced.json")
        self._by_path = self._file.load(dict[str, dict[str, Displaced]]) or {}

    def of(self, path: str) -> dict[str, Displaced]:
        return dict(self._by_path.get(path, {}))

    def save(self, writer: SyncWriter, path: str, entries: dict[str, Displaced]) -> None:
        if entries != self.of(path):
            self._by_path[path] = entries
            self._file.save(writer, {path: entries for path, entries in self._by_path.items() if entries})
