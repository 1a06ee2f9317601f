"""Planning the reverse of an entry, around whatever was edited since."""

from pathlib import Path

from msgspec.structs import replace

from syncmill.journal.journal import Entry
from syncmill.journal.plan import Change, Content, Plan, is_directory, look
from syncmill.journal.writer import same
from syncmill.system.git import merge_files
from syncmill.system.letter_case import respelt


def plan_undo(plan: Plan, entry: Entry, contents: Path) -> list[bytes]:
    """Fill the plan, and return the paths in conflict: those get markers, or stay as they are."""
    changes = {}
    conflicts = []
    other_spellings = respelt(change.path for change in entry.changes)
    plan.respelt = other_spellings
    for change in entry.changes:
        now = plan.keep(plan.root, change.path)
        wanted = change.before
        if same(now, wanted):
            continue
        is_missing_directory = now is None and is_directory(wanted)
        if same(now, change.after) or is_missing_directory:
            if wanted and wanted.digest:
                plan.keep(contents, wanted.digest.encode())
        elif now and wanted and change.after and now.kind == wanted.kind == change.after.kind == "file":
            wanted, clean = _merge(plan, contents, now, change.after, wanted)
            if not clean:
                conflicts.append(change.path)
        else:
            conflicts.append(change.path)
            continue
        changes[change.path] = Change(change.path, now, wanted)
    # Where names ignore case, the old spelling cannot come back while an edited file stays under the new one.
    for path in conflicts:
        for other in other_spellings.get(path, ()):
            if other in changes and changes[other].before is None and look(plan.root, other):
                del changes[other]
    plan.set_changes(changes)
    return conflicts


def _merge(plan: Plan, contents: Path, now: Content, applied: Content, before: Content) -> tuple[Content, bool]:
    """Take an apply's change out of a file that was edited since. Return the result, and whether it is clean."""
    mode = before.mode if now.mode == applied.mode else now.mode
    if applied.digest == before.digest or now.digest == before.digest:
        return replace(now, mode=mode), True
    if now.digest == applied.digest:
        plan.keep(contents, before.digest.encode())
        return replace(before, mode=mode), True
    sides = (plan.directory / now.digest, contents / applied.digest, contents / before.digest)
    merged, clean = merge_files(*sides, labels=("yours", "applied", "before the apply"))
    if merged is None:
        return now, clean
    return Content("file", mode, plan.keep_bytes(merged)), clean
