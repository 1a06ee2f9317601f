"""Our block in each repository's `info/exclude`, which keeps the files that sync makes from git."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from syncmill.journal.journal import Drift
from syncmill.state.database import Database
from syncmill.sync import block
from syncmill.sync.disk import Disk
from syncmill.sync.exposure import Exposure, exclude_line, excluded_path
from syncmill.sync.records import Written, load_part, save_part
from syncmill.sync.repository import EXCLUDE
from syncmill.system.problem import Problem

_PART = "hidden"

Replace = Callable[[str, bytes | None, bytes | None], None]


class ExcludeFile(Struct, frozen=True):
    """The record of one `info/exclude`. Its lines are not recorded: the file itself has them."""

    roots: frozenset[str] = frozenset()
    """The work trees in which it hides something. Linked worktrees share one file."""
    written: Written = Written(EXCLUDE)


class HiddenPaths:
    """Adds and removes our lines. `replace_file` is the writer's."""

    def __init__(self, database: Database, replace_file: Replace) -> None:
        self._database = database
        self._replace_file = replace_file
        self._files = load_part(database, _PART, dict[str, ExcludeFile]) or {}

    def adopt(self, file: str, written: Written, projects: Collection[str]) -> None:
        """Take over an `info/exclude` that 0.3.0 recorded among the blocks, without saying which project's it is."""
        roots = [project for project in projects if file.startswith(f"{project}/.git/")] or projects
        self._record(file, ExcludeFile(frozenset(roots), written))

    def add(self, path: str) -> None:
        """Hide a path in each repository that would pick it up. Raises Problem if git can still take it."""
        standings = Exposure(Disk()).in_each_repository(path)
        if all(standing.is_safe for standing in standings):
            return
        if not any(standing.is_exposed for standing in standings):
            for standing in standings:
                if standing.repository and standing.is_hideable:
                    self._add_line(standing.repository.exclude_file, standing.repository.root, standing.relative)
        standing = Exposure(Disk()).of(path)
        if not standing.is_safe:
            raise Problem(standing.reason, "")

    def keep_only(self, is_wanted: Callable[[str], bool]) -> None:
        """Remove the line of each path that is not wanted. One that cannot be removed is tried again next time."""
        for file, record in list(self._files.items()):
            with suppress(Problem):
                content, parts = _read(file)
                kept = set()
                for line in _lines(parts):
                    if any(is_wanted(os.path.join(root, excluded_path(line))) for root in record.roots):
                        kept.add(line)
                if kept != _lines(parts) or not kept:
                    self._write(file, record, content, parts, kept)

    def _add_line(self, file: str, root: str, relative: str) -> None:
        record = self._files.get(file, ExcludeFile())
        content, parts = _read(file)
        record = replace(record, roots=record.roots | {root})
        self._write(file, record, content, parts, _lines(parts) | {exclude_line(relative)})

    def _write(
        self, file: str, record: ExcludeFile, content: bytes | None, parts: block.Parts, lines: set[str]
    ) -> None:
        try:
            if lines:
                text, padding = block.with_block(parts, "\n".join(sorted(lines)), comment=False)
                if not parts.block:
                    record = replace(record, written=Written(EXCLUDE, padding=padding, created=content is None))
                # First, so that the line is known whenever a kill comes.
                self._record(file, record)
                self._replace_file(file, content, os.fsencode(text))
                return
            if parts.block:
                rest = os.fsencode(block.without_block(parts, record.written))
                self._replace_file(file, content, None if record.written.created and not rest else rest)
            self._record(file, None)
        except (OSError, Drift, Problem) as error:
            raise Problem(f"git would pick it up, and {file} cannot be written: {error}", "") from None

    def _record(self, file: str, record: ExcludeFile | None) -> None:
        if record:
            self._files[file] = record
        else:
            del self._files[file]
        save_part(self._database, _PART, self._files)


def _read(file: str) -> tuple[bytes | None, block.Parts]:
    try:
        content = Path(file).read_bytes() if os.path.exists(file) else None
        return content, block.split(os.fsdecode(content or b""))
    except (OSError, block.Damaged) as error:
        raise Problem(f"git would pick it up, and {file} cannot be read: {error}", "") from None


def _lines(parts: block.Parts) -> set[str]:
    return set(filter(None, parts.body.split("\n")))
