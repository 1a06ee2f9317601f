"""Turning the difference between two trees into a plan for the files on disk."""

from pathlib import Path

from msgspec.structs import replace

from syncmill.journal.journal import Drift
from syncmill.journal.plan import Change, Content, InTheWay, Plan, is_directory, parents
from syncmill.snapshots.source import snapshot
from syncmill.snapshots.store import ABSENT, GITLINK, TREE, Difference, Store
from syncmill.system.git import merge_files
from syncmill.system.letter_case import file_system_ignores_case, respelt
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

_NOT_A_FILE = (ABSENT, TREE, GITLINK)


def stage(plan: Plan, store: Store, ours: str, merged: str) -> None:
    """Fill the plan that takes the checkout from the snapshot `ours` to the merged tree."""
    differences = store.differences(ours, merged, directories=True)
    old = {entry.path: entry for entry in differences if entry.old_mode not in _NOT_A_FILE}
    new = {entry.path: entry for entry in differences if entry.new_mode not in _NOT_A_FILE}
    lost_directories = [entry.path for entry in differences if entry.old_mode == TREE and entry.new_mode != TREE]
    paths = {*old, *new, *lost_directories}
    added = new.keys() - old.keys()
    removed = old.keys() - new.keys()
    plan.respelt = _case_renames(plan.root, differences)

    # `before` is what is on disk, `expected` is how git writes the snapshot, and `after` how it writes the result.
    with store.scratch() as scratch:
        store.export(ours, old, scratch / "old")
        store.export(merged, new, scratch / "new")
        before = {path: plan.keep(plan.root, path) for path in paths}
        expected = {path: plan.keep(scratch / "old", path) for path in old}
        after = {path: plan.keep(scratch / "new", path) for path in new}

    _require_unchanged(store, ours, [path for path in old if not _same_content(before[path], expected[path])])
    absent = sorted(path for path in removed if before[path] is None)
    if absent:
        raise Problem(
            f"the result deletes files outside your sparse checkout: {name_some(absent)}",
            "Bring them in with `git sparse-checkout add`, or apply with `--branch NAME`.",
        )

    # A file that is on disk but not in the snapshot is one that git ignores.
    ignored = [path for path in added if before[path] and not is_directory(before[path])]
    in_the_way = [path for path in ignored if not _same_content(before[path], after[path])]
    if in_the_way:
        raise InTheWay(in_the_way)

    former_names = store.renames(ours, merged) if removed and added else {}
    changes = {}
    for path in paths:
        content = after.get(path)
        former = former_names.get(path, path)
        existing = before.get(former)
        if content and existing and content.kind == existing.kind == "file":
            content = _in_disk_form(plan, path, content, existing, expected.get(former))
            content = replace(content, mode=_mode(existing.mode, old.get(former), new[path]))
        changes[path] = Change(path, before[path], content)
    plan.set_changes(changes)


def _case_renames(root: Path, differences: list[Difference]) -> set[bytes]:
    """List the old and new paths of the renames that change only case, or refuse one that cannot be made here."""
    gone = {entry.path for entry in differences if entry.new_mode == ABSENT}
    come = {entry.path for entry in differences if entry.old_mode == ABSENT}
    spellings = respelt(gone | come)
    paths = set()
    for old in gone.intersection(spellings):
        for new in come.intersection(spellings[old]):
            paths |= {old, new}
            for old_folder, new_folder in zip(parents(old), parents(new), strict=True):
                is_whole = old_folder == new_folder or (old_folder in gone and new_folder in come)
                if not is_whole and file_system_ignores_case(root):
                    folders = name_some([old_folder, new_folder])
                    raise Problem(
                        f"the result moves files between folders that this file system takes for one: {folders}",
                        "Nothing was changed. Apply with `--branch NAME`.",
                    )
    return paths


def _same_content(one: Content | None, other: Content | None) -> bool:
    return one is not None and other is not None and (one.kind, one.digest) == (other.kind, other.digest)


def _require_unchanged(store: Store, ours: str, doubtful: list[bytes]) -> None:
    """Raise Drift if any of these files was edited since the snapshot.

    They hold bytes that git would not have written, which come from such an edit or from a filter.
    """
    if not doubtful:
        return
    edited = {entry.path for entry in store.differences(ours, snapshot(store, is_limited=False).commit)}
    changed = edited.intersection(doubtful)
    if changed:
        raise Drift(*sorted(changed))


def _in_disk_form(plan: Plan, path: bytes, content: Content, existing: Content, expected: Content | None) -> Content:
    """Keep what git's view of a file leaves out: its line endings, or what a filter strips, such as cell output."""
    if expected is None or expected.digest == existing.digest:
        return content
    on_disk = plan.read(existing)
    from_git = plan.read(expected)
    for git_ending, disk_ending in ((b"\r\n", b"\n"), (b"\n", b"\r\n")):
        if from_git.replace(git_ending, disk_ending) == on_disk:
            text = plan.read(content).replace(b"\r\n", b"\n").replace(b"\n", disk_ending)
            return content if b"\0" in text else replace(content, digest=plan.keep_bytes(text))
    merged, clean = merge_files(*(plan.directory / version.digest for version in (existing, expected, content)))
    if merged is None or not clean:
        raise Problem(
            f"the result would overwrite a part of {name_some([path])} that a git filter hides",
            "Nothing was changed. Apply with `--branch NAME`, or first save a copy and check the file out again.",
        )
    return replace(content, digest=plan.keep_bytes(merged))


def _mode(existing: int, old: Difference | None, new: Difference) -> int:
    """Work out a file's new permissions. Git knows only whether it is executable; the other bits stay as they are."""
    if old is None or old.old_mode == new.new_mode:
        return existing
    if new.new_mode == "100755":
        # Whoever may read it may run it.
        return existing | ((existing & 0o444) >> 2)
    return existing & ~0o111
