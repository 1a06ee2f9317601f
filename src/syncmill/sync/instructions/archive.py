"""The archive: store files that `compact` took from their agents. They go on being gathered from here."""

import os
import re
from contextlib import suppress
from pathlib import Path

from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.writer import SyncWriter
from syncmill.system import files
from syncmill.system.problem import Problem


def archive_folded(writer: SyncWriter, plan: SyncPlan) -> list[str]:
    """Only a file as the last sync captured it, and all of it folded. So a project's facts stay in its store."""
    state, archived = writer.state, []
    covered = {name for fold in state.folds.values() for name in fold.covers}
    for path, gathered in plan.gatherer.gathered.items():
        source = plan.gatherer.sources[path]
        is_ours_to_move = gathered.store and gathered.store.archivable and os.path.basename(path) != "MEMORY.md"
        is_folded = gathered.whole and gathered.entries and all(entry.id in covered for entry in gathered.entries)
        if (
            is_ours_to_move
            and is_folded
            and writer.captured.get(path) == source.digest
            and (content := plan.gatherer.file(path).content)
        ):
            kept = files.private_directory(
                writer.directory / "archive" / source.digest / os.path.dirname(path)[1:]
            ) / os.path.basename(path)
            files.replace(kept, content)
            state.archived[str(kept)] = source
            writer.save()
            try:
                writer.replace(path, content, None)
            except Problem:  # it changed meanwhile, so it stays live
                del state.archived[str(kept)]
                kept.unlink()
            else:
                _drop_from_index(writer, Path(path))
                archived.append(path)
    return archived


def _drop_from_index(writer: SyncWriter, path: Path) -> None:
    for index in (parent / "MEMORY.md" for parent in path.parents[:2]):
        with suppress(OSError, Problem):
            link, old = re.escape(os.fsencode(path.relative_to(index.parent))), index.read_bytes()
            if (new := re.sub(rb"(?m)^[-*] \[[^\]]*\]\(" + link + rb"\).*\n?", b"", old)) != old:
                writer.replace(str(index), old, new)


def restore(writer: SyncWriter) -> list[str]:
    """Put each back where it was. Return a line on each that cannot be."""
    problems = []
    for kept in [Path(name) for name in writer.state.archived]:
        original = Path("/", *kept.relative_to(writer.directory / "archive").parts[1:])
        try:
            if kept.exists():
                writer.replace(str(original), None, kept.read_bytes())
                kept.unlink()
            del writer.state.archived[str(kept)]
        except Problem:
            problems.append(f"{original} could not be put back; it is in {kept}")
    return problems
