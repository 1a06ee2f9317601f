"""Committing a result to a branch that is not checked out, and taking that back.

The branch's reflog says which of its commits an apply made, and from which candidate.
"""

import os
from typing import NamedTuple

from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.pin import pin
from syncmill.snapshots.publish import commit_as_user, send_tree
from syncmill.snapshots.store import GITLINK, IDENTITY, Store
from syncmill.system.git import Git
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.text import name_some

_REASON = "syncmill apply "


class Draft(NamedTuple):
    """A commit that is about to be made, as commits and trees in the store."""

    start: str
    """What is committed already."""
    uncommitted: list[bytes]
    """The files whose uncommitted edits come first, in a commit of their own."""
    before: str
    """The start, with those edits."""
    tip: str


class BranchCommit(NamedTuple):
    """A commit that an apply put on a branch."""

    commit: str
    candidate: str


class Branch:
    """A branch of the user's, which need not exist yet."""

    def __init__(self, store: Store, name: str) -> None:
        self.name = name
        self._store = store
        self._user = Git(store.checkout.root)
        self._ref = f"refs/heads/{name}"
        require_branch_name(self._user, name)
        self.tip = self._user.resolve(self._ref)
        pin(store, store.checkout)

    @property
    def is_checked_out(self) -> bool:
        return os.fsencode(f"branch {self._ref}") in self._user.records("worktree", "list", "--porcelain", "-z")

    def applies(self) -> list[BranchCommit]:
        """List the commits that applies have put on it and not taken back, the latest first."""
        if not self.tip:
            return []
        log = self._user.line("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", self._ref, "--")
        moves = (line.partition(" ") for line in log.splitlines())
        made = [BranchCommit(commit, why.removeprefix(_REASON)) for commit, _, why in moves if why.startswith(_REASON)]
        return [applied for applied in made if self._holds(applied.commit)]

    def _holds(self, commit: str) -> bool:
        return self._user.attempt("merge-base", "--is-ancestor", commit, self._ref).returncode == 0

    def draft(self, head: str | None, base: str, result: str) -> Draft:
        """Put the change from `base` to `result` on top of `head`.

        Uncommitted work stays out, unless the change cannot do without it. Then the user's edits to
        the files that it touches come first.
        """
        store = self._store
        if head and not self._user.resolve(f"{head}^{{commit}}"):
            head = self._user.resolve("HEAD")
        start = head or store.git.line("mktree")
        require_outside_submodules(store, start, base, result, "a branch")
        merge = merge_trees(store, base, start, result)
        if not merge.conflicts:
            return Draft(start, [], start, store.commit(merge.tree, "Draft"))
        touched = store.differences(base, result)
        paths = {entry.path for entry in touched}
        needed = [entry for entry in store.differences(start, base) if entry.path in paths]
        before = store.overlay(start, needed)
        tip = store.commit(store.overlay(before, touched), "Draft")
        return Draft(start, [entry.path for entry in needed], before, tip)

    def commit(self, draft: Draft, message: str, candidate: str) -> str:
        """Make a draft's commits, move the branch to them, and return the last."""
        store = self._store
        has_identity = self._user.attempt("var", "GIT_COMMITTER_IDENT").returncode == 0
        git = OwnGit(store.checkout.root, **({} if has_identity else IDENTITY))
        steps = [(draft.before, "Uncommitted work that the next commit builds on\n")] if draft.uncommitted else []
        tip = self._user.resolve(f"{draft.start}^{{commit}}")
        for tree, text in [*steps, (draft.tip, message)]:
            send_tree(store, draft.start, tree)
            tip = commit_as_user(git, store.tree(tree), tip, os.fsencode(text))
        assert tip
        self._user("update-ref", "--create-reflog", "-m", _REASON + candidate, self._ref, tip, self.tip or "")
        return tip

    def take_back(self, commit: str) -> BranchCommit | None:
        """Remove an apply's commit. Return the apply before it, or None if the branch went with it."""
        if self.tip != commit or self.is_checked_out:
            raise Problem(
                f"the branch {self.name} is checked out or has new commits",
                f"If you no longer want it, remove it with `git branch -D {self.name}` and undo again.",
            )
        earlier = next((applied for applied in self.applies() if applied.commit != commit), None)
        if earlier:
            self._user("update-ref", "-m", "syncmill undo", self._ref, earlier.commit, commit)
        else:
            self._user("update-ref", "-d", self._ref, commit)
        return earlier


def require_branch_name(git: Git, name: str) -> None:
    if name.startswith("-") or name == "HEAD" or git.attempt("check-ref-format", f"refs/heads/{name}").returncode:
        raise Problem(f"{name!r} is not a valid branch name", "Choose one like `fix/parser`.")


def require_outside_submodules(store: Store, committed: str, base: str, result: str, holder: str) -> None:
    """Refuse a change inside a submodule, which the outer repository cannot commit."""
    links = tuple(entry.path + b"/" for entry in store.differences(committed, base) if entry.old_mode == GITLINK)
    inside = sorted(entry.path for entry in store.differences(base, result) if entry.path.startswith(links))
    if inside:
        raise Problem(
            f"{holder} cannot hold changes inside a submodule: {name_some(inside)}",
            "Apply the result to the checkout instead.",
        )
