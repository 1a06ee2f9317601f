"""A change between two trees as files, hunks and numbered lines, and the tree that holds only some of those hunks."""

import io
import re
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from syncmill.model.review import HunkChoice
from syncmill.snapshots.store import ABSENT, Difference, Store
from syncmill.system.regex import regex
from syncmill.system.text import path_name

_FILE_START = regex(rb"^(?=diff --git )", re.MULTILINE)
_HUNK_START = regex(rb"^(?=@@ -)", re.MULTILINE)
_RANGES = regex(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)")


class Line(NamedTuple):
    """One line of a hunk. A removed line has no new number, and an added one has no old number."""

    sign: Literal[" ", "+", "-"]
    old: int | None
    new: int | None
    content: bytes
    """With its line ending, if it has one."""

    @property
    def text(self) -> str:
        return self.content.decode(errors="backslashreplace").rstrip("\r\n")


class Hunk(NamedTuple):
    """Changed lines that lie close together. A change with no lines to show, such as a binary's, is one empty hunk."""

    choice: HunkChoice
    header: str = ""
    lines: tuple[Line, ...] = ()
    lines_before: int = 0
    """How many lines of the old file come before it."""


class FilePatch(NamedTuple):
    """The change to one file."""

    old_path: bytes
    old_mode: str
    old_object: str
    new: Difference
    is_binary: bool
    hunks: tuple[Hunk, ...]

    @property
    def name(self) -> str:
        return path_name(self.new.path)

    @property
    def paths(self) -> set[bytes]:
        """Its path, or both paths of a rename."""
        return {self.old_path, self.new.path}

    @property
    def remarks(self) -> list[str]:
        """What happens to the file, apart from its lines."""
        remarks = ["binary"] if self.is_binary else []
        if self.old_path != self.new.path:
            remarks.append(f"renamed from {path_name(self.old_path)}")
        if self.old_mode == ABSENT:
            remarks.append("new")
        elif self.new.new_mode == ABSENT:
            remarks.append("deleted")
        elif self.old_mode != self.new.new_mode:
            remarks.append(f"mode {self.old_mode} to {self.new.new_mode}")
        return remarks


def file_patches(store: Store, old: str, new: str) -> list[FilePatch]:
    """Split the change between two trees into its files."""
    fields = iter(store.git.records("diff-tree", "-r", "-z", "-M", old, new))
    sections = iter(_FILE_START.split(store.patch(old, new, "--patch"))[1:])
    patches = []
    for summary in fields:
        old_mode, new_mode, old_object, new_object, status = summary.decode().removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if status.startswith("R") else old_path
        head, *bodies = _HUNK_START.split(next(sections))
        if status == "T":
            # Git shows a file that becomes a link as a deletion and a creation, which make sense only together.
            next(sections)
            bodies = []
        hunks = [_hunk(HunkChoice(path_name(path), number), body) for number, body in enumerate(bodies, 1)]
        hunks = hunks or [Hunk(HunkChoice(path_name(path), 1))]
        difference = Difference(path, old_mode, new_mode, new_object)
        patches.append(FilePatch(old_path, old_mode, old_object, difference, b"\nBinary files " in head, tuple(hunks)))
    return patches


def hunks_in(name: str, patch: bytes) -> tuple[Hunk, ...]:
    """Read the hunks of a patch that changes one file."""
    bodies = _HUNK_START.split(patch)[1:]
    return tuple(_hunk(HunkChoice(name, number), body) for number, body in enumerate(bodies, 1))


def _hunk(choice: HunkChoice, body: bytes) -> Hunk:
    header, *rows = io.BytesIO(body).readlines()
    ranges = _RANGES.match(header)
    assert ranges
    old, new = int(ranges[1]), int(ranges[3])
    # An empty range names the line before it, and any other its own first line.
    lines_before = old if ranges[2] == b"0" else old - 1
    lines: list[Line] = []
    for row in rows:
        if row.startswith(b"\\"):  # "\ No newline at end of file"
            lines[-1] = lines[-1]._replace(content=lines[-1].content.removesuffix(b"\n"))
        elif row.startswith(b"+"):
            lines.append(Line("+", None, new, row[1:]))
            new += 1
        elif row.startswith(b"-"):
            lines.append(Line("-", old, None, row[1:]))
            old += 1
        else:
            # With `diff.suppressBlankEmpty`, an empty line has no space before it.
            lines.append(Line(" ", old, new, row.removeprefix(b" ")))
            old += 1
            new += 1
    return Hunk(choice, header.decode(errors="backslashreplace").rstrip(), tuple(lines), lines_before)


def with_hunks(store: Store, old: str, patches: Collection[FilePatch], chosen: Collection[HunkChoice]) -> str:
    """Return the old tree with the chosen hunks. A file's new name and mode come with any hunk of it."""
    removed = []
    written = []
    for patch in patches:
        hunks = [hunk for hunk in patch.hunks if hunk.choice in chosen]
        if not hunks:
            continue
        new = patch.new
        if len(hunks) < len(patch.hunks):
            content = store.git("cat-file", "blob", patch.old_object)
            new = new._replace(new_object=store.write_blob(b"".join(_patched(content, hunks))))
        if patch.old_path != new.path:
            removed.append(Difference(patch.old_path, patch.old_mode, ABSENT, "0" * len(new.new_object)))
        written.append(new)
    return store.overlay(old, [*removed, *written])


def _patched(content: bytes, hunks: list[Hunk]) -> Iterator[bytes]:
    old_lines = io.BytesIO(content).readlines()
    position = 0
    for hunk in hunks:
        yield from old_lines[position : hunk.lines_before]
        yield from (line.content for line in hunk.lines if line.sign != "-")
        position = hunk.lines_before + sum(line.sign != "+" for line in hunk.lines)
    yield from old_lines[position:]
