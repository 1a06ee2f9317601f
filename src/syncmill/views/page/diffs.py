"""Each changed file, with every candidate's version of the change.

Git says which lines to show. Their text comes from the whole file, since a hunk may begin inside a key.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from syncmill.model import Candidate
from syncmill.runs.screen import Screen
from syncmill.snapshots.decrypted import Decryption
from syncmill.snapshots.store import ABSENT, GITLINK, Store
from syncmill.system.text import count, path_name

_MOST_FILES = 60
_MOST_BYTES = 1 << 20
_MOST_LINES = 400
_MOST_LINES_IN_ALL = 8000
_LONGEST_LINE = 500
# The page is made to be sent, and masks would not hide all that a repository encrypts.
_ENCRYPTED = "encrypted in git, so its text is not on this page; `syncmill diff` shows it"
_HUNK = re.compile(rb"@@ -(\d+)(?:,\d+)? \+(\d+)")
_SPECIAL_MODES = {GITLINK: "submodule", "120000": "symbolic link"}


class Line(NamedTuple):
    """One line of a diff: `added`, `removed`, `same`, or a `gap` between hunks."""

    kind: str
    number: int | None = None
    """In the old file for a line that was removed, and otherwise in the new."""
    text: str = ""


class _Change(NamedTuple):
    """What git says of one changed file: its modes and its blobs, before and after."""

    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str
    former_path: str


@dataclass
class Version:
    """One change to a file, and the candidates that made it."""

    candidates: list[Candidate]
    remarks: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    omitted: int = 0


class Diffs(NamedTuple):
    """The changed files of one run."""

    files: dict[str, list[Version]]
    others: list[str]
    """The files for which there was no room."""


def diffs(store: Store, base: str, candidates: Sequence[Candidate], screen: Screen) -> Diffs:
    """Diff every file that these candidates change, as far as there is room. The first candidate's files come first."""
    changed: dict[str, dict[_Change, Version]] = {}
    encrypted: set[str] = set()
    for candidate in candidates:
        if not candidate.files:
            continue
        encrypted.update(map(path_name, Decryption(store, base, candidate.commit).paths))
        for path, change in _changes(store, base, candidate.commit):
            versions = changed.setdefault(path, {})
            versions.setdefault(change, Version([])).candidates.append(candidate)

    shown: dict[str, list[Version]] = {}
    lines_left = _MOST_LINES_IN_ALL
    for path, versions in changed.items():
        if len(shown) == _MOST_FILES or lines_left <= 0:
            break
        for change, version in versions.items():
            _fill_in(store, change, version, screen, is_encrypted=path in encrypted)
            lines_left -= len(version.lines)
        shown[path] = list(versions.values())
    return Diffs(shown, [path for path in changed if path not in shown])


def _changes(store: Store, base: str, commit: str) -> Iterator[tuple[str, _Change]]:
    """List the files that differ between two commits, each by its new path."""
    fields = iter(store.git.records("diff-tree", "-r", "-z", "-M", base, commit))
    for summary in fields:
        old_mode, new_mode, old_blob, new_blob, status = summary[1:].decode().split()
        former_path = path_name(next(fields)) if status.startswith("R") else ""
        yield path_name(next(fields)), _Change(old_mode, new_mode, old_blob, new_blob, former_path)


def _fill_in(store: Store, change: _Change, version: Version, screen: Screen, *, is_encrypted: bool) -> None:
    """Give a version its remarks, and its lines if it is text of a size that can be shown."""
    version.remarks += _remarks(change)
    if change.old_blob == change.new_blob or GITLINK in (change.old_mode, change.new_mode):
        return
    # Git names a file that is absent by a row of zeros.
    blobs = [name if name.strip("0") else store.write_blob(b"") for name in (change.old_blob, change.new_blob)]
    size = max(int(store.git.line("cat-file", "-s", name)) for name in blobs)
    if size > _MOST_BYTES:
        version.remarks.append(f"too large to show: {count(size, 'byte')}")
        return
    old, new = (store.git("cat-file", "blob", name) for name in blobs)
    if b"\0" in old or b"\0" in new:
        version.remarks.append(_ENCRYPTED if is_encrypted else f"binary: {count(len(new or old), 'byte')}")
        return
    if old and new:
        version.remarks += _invisible_changes(old, new)

    old_lines = screen.lines(old.decode(errors="backslashreplace"))
    new_lines = screen.lines(new.decode(errors="backslashreplace"))
    patch = store.git("diff", "--no-color", "--no-ext-diff", "--no-textconv", "--text", "--unified=3", *blobs)
    lines = list(_lines(patch, old_lines, new_lines))
    version.lines = [line._replace(text=_cut(screen(line.text))) for line in lines[:_MOST_LINES]]
    version.omitted = len(lines[_MOST_LINES:])


def _cut(text: str) -> str:
    left = len(text) - _LONGEST_LINE
    return text if left <= 0 else f"{text[:_LONGEST_LINE]} … and {count(left, 'more character')}"


def _invisible_changes(old: bytes, new: bytes) -> Iterator[str]:
    """Say what makes lines differ that look the same."""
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
    if change.new_mode in _SPECIAL_MODES:
        yield _SPECIAL_MODES[change.new_mode]


def _lines(patch: bytes, old: Sequence[str], new: Sequence[str]) -> Iterator[Line]:
    """List the lines that a patch shows, with their text taken from the old and the new file."""
    in_hunks = False
    old_number = new_number = 0
    for row in patch.split(b"\n")[:-1]:
        hunk = _HUNK.match(row)
        if hunk:
            if in_hunks:
                yield Line("gap")
            in_hunks = True
            old_number = int(hunk[1])
            new_number = int(hunk[2])
        elif not in_hunks or row.startswith(b"\\"):  # the header, or "\ No newline at end of file"
            continue
        elif row.startswith(b"-"):
            yield Line("removed", old_number, old[old_number - 1])
            old_number += 1
        elif row.startswith(b"+"):
            yield Line("added", new_number, new[new_number - 1])
            new_number += 1
        else:
            yield Line("same", new_number, new[new_number - 1])
            old_number += 1
            new_number += 1
