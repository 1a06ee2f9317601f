"""The record of the lines that `sync source` took out of people's files, from which `revert` puts them back."""

import os
from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from syncmill.sync.copies.trimming import with_lines_back, without_lines
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.records import digest, load_part, save_part
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem

_PART = "trims"


class _Trimmed(Struct, frozen=True):
    """One trim of one file. The text is only in the backup, since it may have a secret."""

    path: bytes
    digest: str
    """Of the text as it was."""
    lines: frozenset[int]

    def backup(self, writer: SyncWriter) -> Path:
        """Return where `keep_for_good` put the text."""
        return writer.backup_of(f"{os.fsdecode(self.path)}.{self.digest[:8]}")


def _load(writer: SyncWriter) -> list[_Trimmed]:
    return load_part(writer.database, _PART, list[_Trimmed]) or []


def cut(writer: SyncWriter, path: str, content: bytes | None, text: str, lines: Collection[int]) -> None:
    """Back up a file's own `text`, and replace its `content` with that text less these lines. Raises Problem."""
    earlier = _load(writer)
    writer.keep_for_good(path, text.encode())
    save_part(writer.database, _PART, [*earlier, _Trimmed(os.fsencode(path), digest(text), frozenset(lines))])
    try:
        writer.replace(path, content, without_lines(text, lines).encode())
    except Problem:
        save_part(writer.database, _PART, earlier)
        raise


def put_back(writer: SyncWriter) -> tuple[list[str], list[str]]:
    """Undo the trims, the latest first, once the blocks are out. Return the restored files, and the problems."""
    records = _load(writer)
    restored: list[str] = []
    problems: dict[str, str] = {}
    for record in records[::-1]:
        path = os.fsdecode(record.path)
        if path in problems:
            continue
        try:
            _restore(writer, path, record)
        except (Problem, Unreadable, OSError):
            problems[path] = f"{Disk().short(path)} could not get its text back; that is in {record.backup(writer)}"
            continue
        restored.append(path)
        records.remove(record)
        save_part(writer.database, _PART, records)
    return list(dict.fromkeys(restored)), list(problems.values())


def _restore(writer: SyncWriter, path: str, record: _Trimmed) -> None:
    original = record.backup(writer).read_bytes()
    current = Disk().read(path)
    # A kill may have come before the trim, or after an earlier revert wrote the file.
    if current != original:
        text = with_lines_back(decode(original), record.lines, decode(current or b""))
        writer.replace(path, current, original if current is None else text.encode())
