"""The turns of work that make up a result: its own run's, and those of the runs that it follows up."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from syncmill.model import Candidate, Run, run_of
from syncmill.state.project import Project


class Turn(NamedTuple):
    """A run, with the candidate that the work went on from."""

    run: Run
    candidate: Candidate


def unpublished_turns(project: Project, run: Run, candidate: Candidate, published: Collection[str]) -> list[Turn]:
    """List a result's turns, the latest first, back to the last candidate that was published."""
    turns = [Turn(run, candidate)]
    while candidate.id not in published:
        later = turns[-1].run
        name = later.request.follows or next(iter(later.carries), None)
        earlier = _stored(project, name) if name and name not in published else None
        if earlier is None or earlier.run.kind.only_answers or earlier.run.kind.is_review:
            break
        came_by_checkout = earlier.run.applied == name and later.request.base_commit is None
        if not (came_by_checkout or is_carried(earlier.candidate.id, turns)):
            break
        turns.append(earlier)
    return turns


def is_carried(candidate_id: str, turns: Sequence[Turn]) -> bool:
    """True if a candidate's change is part of the change of one of these turns, and not of its base."""
    return any(candidate_id in turn.run.carries for turn in turns)


def _stored(project: Project, candidate_id: str) -> Turn | None:
    run = project.run_store.get(run_of(candidate_id))
    candidates = project.run_store.candidates(run.id) if run else []
    return next((Turn(run, found) for found in candidates if run and found.id == candidate_id), None)
