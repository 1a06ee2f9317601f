"""Each changed file, with every candidate's version of the change.

Git says which lines to show. Their text comes from the whole file, since a hunk may begin inside a key.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from syncmill.model import Candidate
from syncmill.snapshots.store import ABSENT, GITLINK, Store
from syncmill.system.text import count, path_name
from syncmill.views.page.screen import Screen

_MOST_FILES = 60
_MOST_BYTES = 1 << 20
_MOST_LINES = 400
_MOST_LINES_IN_ALL = 8000
_LONGEST_LINE = 500
_HUNK = re.compile(rb"@@ -(\d+)(?:,\d+)? \+(\d+)")
_SIGNS = {b"+": "added", b"-": "removed"}


class Line(NamedTuple):
    kind: str
    number: int | None = None
    """In the old file for a line that was removed, and otherwise in the new."""
    text: str = ""


class _Change(NamedTuple):
    old_mode: str
    new_mode: str
    old: str
    new: str
    former_path: str


@dataclass
class Version:
    """One change to a file, and the candidates that made it."""

    candidates: list[Candidate]
    remarks: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    omitted: int = 0


class Diffs(NamedTuple):
    files: dict[str, list[Version]]
    others: list[str]
    """The files for which there was no room."""


def diffs(store: Store, base: str, candidates: Sequence[Candidate], screen: Screen) -> Diffs:
    """The first candidate's files come first, and so have the best claim to the room."""
    changed: dict[str, dict[_Change, Version]] = {}
    for candidate in (each for each in candidates if each.files):
        for path, change in _changes(store, base, candidate.commit):
            changed.setdefault(path, {}).setdefault(change, Version([])).candidates.append(candidate)
    shown, room = dict[str, list[Version]](), _MOST_LINES_IN_ALL
    for path, versions in changed.items():
        if len(shown) == _MOST_FILES or room <= 0:
            break
        for change, version in versions.items():
            _describe(store, change, version, screen)
            room -= len(version.lines)
        shown[path] = list(versions.values())
    return Diffs(shown, list(changed)[len(shown) :])


def _changes(store: Store, base: str, commit: str) -> Iterator[tuple[str, _Change]]:
    fields = iter(store.git.records("diff-tree", "-r", "-z", "-M", base, commit))
    for summary in fields:
        old_mode, new_mode, old, new, status = summary[1:].decode().split()
        former_path = path_name(next(fields)) if status.startswith("R") else ""
        yield path_name(next(fields)), _Change(old_mode, new_mode, old, new, former_path)


def _describe(store: Store, change: _Change, version: Version, screen: Screen) -> None:
    version.remarks += _remarks(change)
    if change.old == change.new or GITLINK in (change.old_mode, change.new_mode):
        return
    blobs = [name if name.strip("0") else store.write_blob(b"") for name in (change.old, change.new)]
    if (size := max(int(store.git.line("cat-file", "-s", name)) for name in blobs)) > _MOST_BYTES:
        version.remarks.append(f"too large to show: {count(size, 'byte')}")
        return
    contents = [store.git("cat-file", "blob", name) for name in blobs]
    if any(b"\0" in content for content in contents):
        version.remarks.append(f"binary: {count(len(contents[1] or contents[0]), 'byte')}")
        return
    version.remarks += _unseen(*contents) if all(contents) else ()
    old, new = (screen.lines(content.decode(errors="backslashreplace")) for content in contents)
    patch = store.git("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--text", "--unified=3", *blobs)
    lines = list(_lines(patch, old, new))
    version.lines = [line._replace(text=_cut(screen(line.text))) for line in lines[:_MOST_LINES]]
    version.omitted = len(lines[_MOST_LINES:])


def _cut(text: str) -> str:
    left = len(text) - _LONGEST_LINE
    return text if left <= 0 else f"{text[:_LONGEST_LINE]} … and {count(left, 'more character')}"


def _unseen(old: bytes, new: bytes) -> Iterator[str]:
    """What makes lines differ that look the same."""
    if (b"\r\n" in old) != (b"\r\n" in new):
        yield "lines now end in CRLF" if b"\r\n" in new else "lines now end in LF"
    if old.endswith(b"\n") != new.endswith(b"\n"):
        yield "a final newline is added" if new.endswith(b"\n") else "the final newline is removed"


def _remarks(change: _Change) -> Iterator[str]:
    if change.former_path:
        yield f"renamed from {change.former_path}"
    if ABSENT in (change.old_mode, change.new_mode):
        yield "new" if change.old_mode == ABSENT else "deleted"
    elif change.old_mode != change.new_mode:
        yield f"mode {change.old_mode} to {change.new_mode}"
    if kind := {GITLINK: "submodule", "120000": "symbolic link"}.get(change.new_mode):
        yield kind


def _lines(patch: bytes, old: Sequence[str], new: Sequence[str]) -> Iterator[Line]:
    position: dict[str, int] = {}
    for row in patch.split(b"\n")[:-1]:
        if hunk := _HUNK.match(row):
            if position:
                yield Line("gap")
            position = {"old": int(hunk[1]), "new": int(hunk[2])}
        elif position and not row.startswith(b"\\"):
            kind = _SIGNS.get(row[:1], "same")
            number, source = (position["old"], old) if kind == "removed" else (position["new"], new)
            yield Line(kind, number, source[number - 1])
            position["old"] += kind != "added"
            position["new"] += kind != "removed"
