"""Setting what the agents did apart from the user's own work, and putting it on a commit of the forge's."""

from collections.abc import Sequence

from syncmill.model import run_of
from syncmill.model.pulls import Push
from syncmill.pulls.turns import Turn, is_carried
from syncmill.runs.applied_work import without_changes_to
from syncmill.snapshots.branch import require_outside_submodules
from syncmill.snapshots.merge import Merge, merge_trees
from syncmill.snapshots.store import Store


def put_on(store: Store, start: str, turns: Sequence[Turn], known: Push | None) -> Merge:
    """Merge the turns' work into a commit. `known` is the last result of their line that the commit has already."""
    run, candidate = turns[0]
    require_outside_submodules(store, start, run.base, candidate.commit, "a pull request")
    if known and known.candidate == candidate.id:
        return Merge(store.tree(start))
    base, mixed = before_applied_turns(store, start, turns)
    if mixed:
        return Merge(base, mixed)
    if known and (run_of(known.candidate) == run.id or is_carried(known.candidate, turns)):
        with_known = merge_trees(store, known.base, base, known.result)
        # Where the user's edits conflicted with that result, the agent has merged them, so they cannot be set apart.
        base = without_changes_to(store, with_known.conflicts, base, with_known.tree)
    return merge_trees(store, base, start, candidate.commit)


def before_applied_turns(store: Store, start: str, turns: Sequence[Turn]) -> tuple[str, tuple[bytes, ...]]:
    """Take the earlier turns that the user applied out of the last one's base, so that they count as its change.

    Only what the user took and kept of them is found there. Also list the files where it is mixed with their edits.
    """
    base = turns[0].run.base
    for run, candidate in turns[1:]:
        if is_carried(candidate.id, turns) or has_change(store, start, run.base, candidate.commit):
            continue
        reverted = merge_trees(store, candidate.commit, base, run.base)
        unpublished = {entry.path for entry in store.differences(start, base)}
        if mixed := tuple(path for path in reverted.conflicts if path in unpublished):
            return base, mixed
        base = without_changes_to(store, reverted.conflicts, base, reverted.tree)
    return base, ()


def has_change(store: Store, commit: str, base: str, result: str) -> bool:
    """True if merging a change into a commit would change nothing."""
    return merge_trees(store, base, commit, result) == Merge(store.tree(commit))
