"""Which two trees `diff` compares: a whole result, its last follow-up, or two candidates."""

from collections.abc import Sequence
from typing import NamedTuple

from syncmill.model import Candidate, Run
from syncmill.runs.find import find_candidate, find_named, find_run, named_candidate
from syncmill.snapshots.merge import merge_trees
from syncmill.snapshots.pathspecs import changed_under
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


class Comparison(NamedTuple):
    """Two trees, and the candidate that the newer one stands for."""

    run: Run
    candidate: Candidate
    old: str
    new: str
    notices: tuple[str, ...] = ()


def of_result(project: Project, run_name: str | None, candidate_name: str | None, *, last: bool) -> Comparison:
    """Compare a candidate with its run's base, or with the files that its last follow-up was given."""
    run_name, candidate_name = named_candidate(run_name, candidate_name)
    run = find_run(project, run_name)
    candidate = find_candidate(project, run, candidate_name)
    if not last:
        return Comparison(run, candidate, run.base, candidate.commit)
    notices = () if run.parent else (f"Run {run.id} is no follow-up, so this is all that its agent did.",)
    return Comparison(run, candidate, run.start or run.base, candidate.commit, notices)


def of_two(project: Project, store: Store, first: str, second: str) -> Comparison:
    """Compare two candidates, without what the user changed between the starts of their runs."""
    old_run, old = _named(project, first)
    run, new = _named(project, second)
    moved = merge_trees(store, old_run.base, run.base, old.commit)
    if not moved.conflicts:
        return Comparison(run, new, moved.tree, new.commit)
    as_it_was = [entry for entry in store.differences(moved.tree, old.commit) if entry.path in moved.conflicts]
    notice = f"The two runs began from different versions of {name_some(moved.conflicts)}, and that shows here too."
    return Comparison(run, new, store.overlay(moved.tree, as_it_was), new.commit, (notice,))


def _named(project: Project, name: str) -> tuple[Run, Candidate]:
    try:
        run, candidate_name = find_named(project, name)
    except Problem as problem:
        raise Problem(problem.cause, f"{problem.hint} Paths go after `--`.") from None
    return run, find_candidate(project, run, candidate_name)


def narrowed(project: Project, store: Store, whole: Comparison, pathspecs: Sequence[str]) -> Comparison:
    """Keep only some paths of a comparison. Either name of a renamed file stands for both."""
    if not pathspecs:
        return whole
    paths = changed_under(store, whole.old, whole.new, pathspecs, project.subfolder)
    if not paths:
        return whole._replace(new=whole.old, notices=(*whole.notices, f"Nothing differs in {name_some(pathspecs)}."))
    for rename in store.renames(whole.old, whole.new).items():
        if paths.intersection(rename):
            paths.update(rename)
    kept = [entry for entry in store.differences(whole.old, whole.new) if entry.path in paths]
    return whole._replace(new=store.overlay(whole.old, kept))
