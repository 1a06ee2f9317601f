"""The archive: store files that `compact` took from their agents. They go on being gathered from here."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from syncmill.sync.instructions.gather import Gathered
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.records import Source
from syncmill.sync.writer import SyncWriter
from syncmill.system import files
from syncmill.system.problem import Problem

_INDEX = "MEMORY.md"


def archive_folded(writer: SyncWriter, plan: SyncPlan) -> list[str]:
    """Move to the archive each store file that is wholly folded, and return their paths.

    A file goes only as the last sync captured it. A project's facts are never folded, so they stay in its store.
    """
    covered = writer.state.covered()
    archived = []
    for path, gathered in plan.gatherer.gathered.items():
        source = plan.gatherer.sources[path]
        is_as_captured = writer.captured.get(path) == source.digest
        if not (is_as_captured and _is_archivable(gathered) and _is_folded(gathered, covered)):
            continue
        content = plan.gatherer.file(path).content
        if content and _move_to_archive(writer, path, source, content):
            _drop_from_index(writer, Path(path))
            archived.append(path)
    return archived


def _is_archivable(gathered: Gathered) -> bool:
    return gathered.store is not None and gathered.store.archivable and os.path.basename(gathered.path) != _INDEX


def _is_folded(gathered: Gathered, covered: Collection[str]) -> bool:
    return gathered.whole and bool(gathered.entries) and all(entry.id in covered for entry in gathered.entries)


def _move_to_archive(writer: SyncWriter, path: str, source: Source, content: bytes) -> bool:
    """Copy a file, record the copy, and only then remove the file. Return False if it had to stay."""
    folder = writer.directory / "archive" / source.digest / os.path.dirname(path).removeprefix("/")
    kept = files.private_directory(folder) / os.path.basename(path)
    files.replace(kept, content)
    writer.state.archived[str(kept)] = source
    writer.save()
    try:
        writer.replace(path, content, None)
    except Problem:  # it changed meanwhile, so it stays live
        del writer.state.archived[str(kept)]
        kept.unlink()
        return False
    return True


def _drop_from_index(writer: SyncWriter, path: Path) -> None:
    """Remove the line that links to a file from its store's index."""
    for folder in path.parents[:2]:
        index = folder / _INDEX
        link = re.escape(os.fsencode(path.relative_to(folder)))
        with suppress(OSError, Problem):
            old = index.read_bytes()
            new = re.sub(rb"(?m)^[-*] \[[^\]]*\]\(" + link + rb"\).*\n?", b"", old)
            if new != old:
                writer.replace(str(index), old, new)


def restore(writer: SyncWriter) -> list[str]:
    """Put each archived file back where it was. Return a line on each that cannot be."""
    problems = []
    for kept in [Path(name) for name in writer.state.archived]:
        _digest, *parts = kept.relative_to(writer.directory / "archive").parts
        original = Path("/", *parts)
        try:
            if kept.exists():
                writer.replace(str(original), None, kept.read_bytes())
                kept.unlink()
            del writer.state.archived[str(kept)]
        except Problem:
            problems.append(f"{original} could not be put back; it is in {kept}")
    return problems
