"""Planning the commit that publishes a result: what it goes on, what goes along, and what stays behind."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from syncmill.model.pulls import Push
from syncmill.pulls.change import before_applied_turns, put_on
from syncmill.pulls.copies import copies_of
from syncmill.pulls.destination import Destination, holds
from syncmill.pulls.turns import Turn
from syncmill.snapshots.merge import Merge
from syncmill.snapshots.pin import pin
from syncmill.snapshots.revision import snapshot_of
from syncmill.snapshots.store import ABSENT, Size, Store
from syncmill.system.git import Git
from syncmill.system.problem import Problem
from syncmill.system.text import name_some, one_line, path_name


class CommitPlan(NamedTuple):
    """A commit that is about to be pushed."""

    start: str
    """Its parent, in the user's repository."""
    tip: str
    """Its files, as a commit in the store."""
    has_commit: bool
    """False if `start` has the result already."""
    own_commits: dict[str, str]
    """The user's unpushed commits up to `start`, oldest first, each with its subject."""
    size: Size
    """Of all that the forge does not have yet."""
    old_files: list[str]
    """The files of the base that the whole pull request changes or deletes."""
    left_out: list[str]
    """The files with work of the user's that the run began from, and that stays on this machine."""
    copies: dict[str, str]
    """The files to push that have some of that work all the same, each with the file that it is from."""
    cure: str
    """What to do if the result cannot stand on `start`."""
    notes: list[str]


def plan_commit(
    store: Store, place: Destination, turns: Sequence[Turn], known: Push | None, *, with_commits: bool
) -> CommitPlan:
    """Put a result on its branch, or for a new branch on the last published commit that its run began from."""
    git = Git(store.checkout.root)
    pin(store, store.checkout)
    run, candidate = turns[0]
    base = one_line(place.link.base)
    if with_commits:
        start = _head_to_publish(git, place)
    else:
        start = place.tip or (place.base_tip if place.merged else _shared(git, run.head, place.base_tip))
    merge = put_on(store, start, turns, known)
    notes = []
    if place.tip is None:
        on_base = merge if start == place.base_tip else put_on(store, place.base_tip, turns, known)
        if on_base == Merge(store.tree(place.base_tip)):
            raise Problem(f"{base} has the change of {candidate.id} already", "There is nothing to publish.")
        if merge.conflicts and not on_base.conflicts and not with_commits:
            # What the run began from may have reached the base as other commits, as by a squash.
            start, merge = place.base_tip, on_base
        elif on_base.conflicts and not with_commits:
            notes.append(f"The result conflicts with what {base} has gained in {name_some(on_base.conflicts, 5)}.")

    began_from = _shared(git, run.head, start)
    at_start = store.differences(snapshot_of(store, began_from)[0], run.base)
    unpublished = {entry.path for entry in at_start} & {entry.path for entry in store.differences(start, run.base)}
    if merge.conflicts:
        # Where the agent has renamed a file of the user's, the conflict is at a path that nobody else has touched.
        on_forge = {entry.path for entry in store.differences(began_from, start)}
        is_renamed = bool(unpublished) and on_forge.isdisjoint(merge.conflicts)
        raise _conflict(place, merge.conflicts, is_users=is_renamed or not unpublished.isdisjoint(merge.conflicts))
    tip = store.commit(merge.tree, "To publish")
    differing = {entry.path for entry in store.differences(tip, candidate.commit)}
    left_out = sorted(map(path_name, unpublished & differing))
    has_commit = merge.tree != store.tree(start)
    if left_out and has_commit:
        notes.append(f"Your own unpublished work in {name_some(left_out, 5)} is left out.")

    users_files, _ = before_applied_turns(store, start, turns)
    copies = copies_of(store, users_files, sorted(map(os.fsdecode, unpublished)), start, tip)

    published = filter(None, (place.base_tip, place.tip))
    log = git.line("log", "--reverse", "--no-show-signature", "--format=%H %s", start, "--not", *published, "--")
    own_commits = {line.partition(" ")[0]: line.partition(" ")[2] for line in log.split("\n") if line}
    if not (place.tip or has_commit or own_commits):
        raise Problem(
            f"{start[:10]} on {base} has the change of {candidate.id} already", "There is nothing to publish."
        )
    if known and place.tip and not holds(git, place.tip, known.commit):
        notes.append(f"Someone has rewritten the branch since {known.candidate} went there. What they did stands.")
    fork_point = _shared(git, start, place.base_tip)
    return CommitPlan(
        start=start,
        tip=tip,
        has_commit=has_commit,
        own_commits=own_commits,
        size=store.size(place.tip or fork_point, tip),
        old_files=[path_name(entry.path) for entry in store.differences(fork_point, tip) if entry.old_mode != ABSENT],
        left_out=left_out,
        copies=copies,
        cure=_cure(place, is_users=bool(left_out)),
        notes=notes,
    )


def _shared(git: Git, commit: str | None, tip: str) -> str:
    """Return the newest ancestor of a commit that a branch has. If they share nothing, it is the branch's tip."""
    found = git.attempt("merge-base", commit, tip).stdout.decode().strip() if commit else ""
    return found or tip


def _head_to_publish(git: Git, place: Destination) -> str:
    head = git.resolve("HEAD")
    if place.tip and not (head and holds(git, head, place.tip)):
        raise Problem(
            f"your HEAD lacks commits of {one_line(place.link.branch)}, so your commits cannot go on top of it",
            "Nothing was published. Check that branch out and commit there, or leave `--with-commits` out.",
        )
    if head is None or git.attempt("merge-base", head, place.base_tip).returncode:
        raise Problem(
            f"your HEAD shares no history with {one_line(place.link.base)}",
            "Nothing was published. Leave `--with-commits` out, or name another base with `--base`.",
        )
    return head


def _conflict(place: Destination, paths: Sequence[bytes], *, is_users: bool) -> Problem:
    cause = "builds on your unpublished work"
    if not is_users:
        cause = f"conflicts with what {one_line(place.link.branch if place.tip else place.link.base)} has now"
    hint = f"Nothing was published. {_cure(place, is_users=is_users)}"
    return Problem(f"the result {cause} in {name_some(paths)}", hint)


def _cure(place: Destination, *, is_users: bool) -> str:
    if is_users and place.tip:
        return f"Commit that work on {one_line(place.link.branch)} and push it, or publish it with `--with-commits`."
    if is_users:
        return "Commit that work and push it, or commit it and add `--with-commits` to publish your commits too."
    if place.tip:
        return "`syncmill continue --from-pr` has the agent work on the branch as it is now."
    return f"Pull {one_line(place.link.base)}, and have the agent adapt the result with `syncmill continue`."
