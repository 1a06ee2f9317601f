"""Committing just a result on the checked-out branch, around the user's staged and unstaged work.

The same change is merged into three trees: HEAD's, the index's and that of the files. So whatever set those apart
before still does afterwards. The commit exists before the journal writes anything, and moving the branch comes last.
"""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress

from syncmill.engine.progress import Progress
from syncmill.journal.head import HeadMove, IndexChange
from syncmill.journal.journal import Drift, Journal
from syncmill.model import Run
from syncmill.runs.commit_hooks import Hooks
from syncmill.runs.staging import stage
from syncmill.snapshots.branch import Draft, require_outside_submodules
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.pin import pin
from syncmill.snapshots.publish import commit_as_user, send_tree
from syncmill.snapshots.source import Snapshot, hidden_from_status, snapshot
from syncmill.snapshots.store import GITLINK, Store
from syncmill.system.git import Git
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, path_name

_WITHOUT_COMMIT = "Nothing was changed. Commit that work first, or apply without `--commit`."


class Commit:
    """A commit of one change, from its plan to the move of the branch."""

    def __init__(self, store: Store, run: Run, ours: Snapshot, changes: Sequence[tuple[str, str]]) -> None:
        """`changes` holds the change from each base that it might be merged from. The first that fits is taken."""
        self._store = store
        self._run = run
        self._ours = ours
        self._ref = _checked_out(store)
        self._head = ours.head or store.git.line("mktree")
        self.tree = self._merge_into_head(changes)
        self._paths = {entry.path for entry in store.differences(self._head, self.tree)}
        if not self._paths:
            raise Problem(f"there is nothing to commit: HEAD has that change of run {run.id}", "See `git log`.")
        if hidden := sorted(self._paths & hidden_from_status(store.checkout)):
            raise Problem(
                f"the result changes files that git is told to overlook: {name_some(hidden)}",
                "Nothing was changed. Apply without `--commit`, or with `--branch NAME`.",
            )
        self._merged(self._head, _staged_tree(store), self.tree, "what you have staged conflicts with the result")

    @property
    def draft(self) -> Draft:
        return Draft(self._head, [], self._head, self.tree)

    @property
    def files(self) -> list[str]:
        return sorted(map(path_name, self._paths))

    def _merge_into_head(self, changes: Sequence[tuple[str, str]]) -> str:
        for base, result in changes:
            require_outside_submodules(self._store, self._head, base, result, "a commit")
            merge = merge_trees(self._store, base, self._head, result)
            if not merge.conflicts:
                return merge.tree
        hint = _WITHOUT_COMMIT
        if self._run.parent and not self._run.carries:
            hint += f" If it is the work of run {self._run.parent}, `syncmill apply {self._run.parent} --commit` does."
        raise Problem(f"the result builds on your uncommitted work in {name_some(merge.conflicts)}", hint)

    def _merged(self, base: str, ours: str, theirs: str, trouble: str) -> str:
        merge = merge_trees(self._store, base, ours, theirs)
        if merge.conflicts:
            raise Problem(f"{trouble}: {name_some(merge.conflicts)}", _WITHOUT_COMMIT)
        return merge.tree

    def left_out(self) -> list[bytes]:
        """List the files whose uncommitted work the run began from, and that the commit goes without."""
        store = self._store
        submodules = self._submodules()
        at_start = {entry.path for entry in store.differences(self._head, self._run.base)}
        now = (entry.path for entry in store.differences(self._head, self._ours.commit))
        return [path for path in now if path in at_start and not (path + b"/").startswith(submodules)]

    def _submodules(self) -> tuple[bytes, ...]:
        uncommitted = self._store.differences(self._head, self._ours.commit)
        return tuple(entry.path + b"/" for entry in uncommitted if entry.old_mode == GITLINK)

    def to_test(self) -> tuple[Snapshot, str]:
        """Return the files before and after the commit for the gate, which needs those of the submodules too."""
        store = self._store
        submodules = self._submodules()
        uncommitted = store.differences(self._head, self._ours.commit)
        inside = [entry for entry in uncommitted if (entry.path + b"/").startswith(submodules)]
        before = store.commit(store.overlay(self._head, inside), "Committed")
        return Snapshot(before, self._ours.head), store.overlay(self.tree, inside)

    def make(self, journal: Journal, merged: str, message: str, progress: Progress) -> tuple[str, str, HeadMove]:
        """Run the hooks and make the commit. `merged` is the user's files with the change.

        Return the files as they are now, the files as they are to be, and the move that is still to be made.
        """
        store = self._store
        planned = self.tree
        final_message = self._pass_hooks(journal, message, progress)
        trouble = "what your hook changed conflicts with your uncommitted work"
        now = snapshot(store, is_limited=False)
        if now.head != self._ours.head or _checked_out(store) != self._ref:
            raise Drift(b"HEAD")
        merged = self._merged(planned, merged, self.tree, trouble)
        merged = self._merged(self._ours.commit, now.commit, merged, trouble)
        staged = _staged_tree(store)
        to_stage = self._merged(planned, self._merged(self._head, staged, planned, trouble), self.tree, trouble)
        send_tree(store, self._head, self.tree)
        commit = commit_as_user(OwnGit(store.checkout.root), self.tree, now.head, final_message)
        reason = "commit: " + os.fsdecode(final_message).partition("\n")[0]
        return (
            now.commit,
            merged,
            HeadMove(self._ref, now.head, commit, _index_changes(store, staged, to_stage), reason),
        )

    def _pass_hooks(self, journal: Journal, message: str, progress: Progress) -> bytes:
        """Take what the hooks make of the tree, and return what they make of the message.

        Meanwhile the commit's files are on disk without the user's edits, which a hook would check, format and stage.
        """
        store = self._store
        ours = self._ours.commit
        differing = store.differences(ours, self.tree)
        shown = store.overlay(ours, [entry for entry in differing if entry.path in self._paths])
        send_tree(store, self._head, self.tree)
        with store.scratch() as scratch, journal.plan(store.checkout.root) as plan:
            stage(plan, store, ours, shown)
            with journal.on_loan(plan, self._run.id, store.logs_of(self._run.id) / "after-hooks"):
                hooks = Hooks(store.checkout, scratch, progress)
                checked = hooks.check_files(self.tree, self._paths)
                final_message = hooks.check_message(message)
        pin(store, store.checkout)
        # A hook that runs `git add .` has staged the user's other work too.
        others = {entry.path for entry in differing} - self._paths
        by_hook = [entry for entry in store.differences(self.tree, checked) if entry.path not in others]
        self.tree = store.overlay(self.tree, by_hook)
        self._paths = {entry.path for entry in store.differences(self._head, self.tree)}
        return final_message


def way_back(store: Store, made: HeadMove) -> HeadMove | None:
    """Plan the removal of a commit. None if that would rewrite history: it is not the last, or another ref has it."""
    git = Git(store.checkout.root)
    if not made.new or _checked_out(store) != made.ref or git.resolve("HEAD") != made.new:
        return None
    holders = git.line("for-each-ref", "--format=%(refname)", "--contains", made.new).split()
    if set(holders) - {made.ref, "refs/stash"}:
        return None
    pin(store, store.checkout)
    staged = _staged_tree(store)
    merge = merge_trees(store, made.new, staged, made.old or store.git.line("mktree"))
    if merge.conflicts:
        raise Problem(
            f"what you have staged conflicts with taking the commit back: {name_some(merge.conflicts)}",
            "Nothing was changed. Unstage it with `git restore --staged`, and undo again.",
        )
    return HeadMove(made.ref, made.new, made.old, _index_changes(store, staged, merge.tree), "syncmill undo")


def _checked_out(store: Store) -> str:
    return os.fsdecode(Git(store.checkout.root).attempt("symbolic-ref", "-q", "HEAD").stdout).strip() or "HEAD"


def _staged_tree(store: Store) -> str:
    with store.scratch() as scratch:
        with suppress(FileNotFoundError):
            shutil.copy2(store.checkout.git_dir / "index", scratch / "index")
        return store.write_tree(store.as_user(store.checkout.root, scratch / "index"), "--missing-ok")


def _index_changes(store: Store, old: str, new: str) -> tuple[IndexChange, ...]:
    """List what takes the index from one tree to another, and give the user's repository the contents."""
    send_tree(store, old, new)
    before = {entry.path: f"{entry.new_mode} {entry.new_object}" for entry in store.differences(new, old)}
    return tuple(
        IndexChange(entry.path, before[entry.path], f"{entry.new_mode} {entry.new_object}")
        for entry in store.differences(old, new)
    )
