"""A room's candidates: finding one, its digest, and what keeps it from being chosen."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import chain

from syncmill.model import Candidate
from syncmill.rooms.room import Room
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import one_line


def find_in_room(project: Project, room: Room, name: str) -> Candidate:
    """Find a candidate of the latest round by its number or agent, or one of any round by its id."""
    rounds = [project.run_store.candidates(round_.run) for round_ in room.rounds]
    found = _by_number_or_agent(rounds[-1], name) if rounds else []
    if not found:
        found = [candidate for candidate in chain.from_iterable(rounds) if _has_id(candidate, name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise Problem(f"{name!r} fits {', '.join(candidate.id for candidate in found)}", "Name one of these.")
    raise Problem(f"room {room.id} has no candidate {name!r}", f"`syncmill room candidates {room.id}` lists them.")


def _by_number_or_agent(candidates: Sequence[Candidate], name: str) -> list[Candidate]:
    """Find a round's candidates of this number or agent. An agent's name means only its members' last turns."""
    last_turns = {candidate.step: candidate for candidate in candidates}.values()
    return [
        candidate
        for candidate in candidates
        if name == str(candidate.number) or (name == candidate.agent and candidate in last_turns)
    ]


def _has_id(candidate: Candidate, name: str) -> bool:
    """True if the name is the candidate's id, with its run's part perhaps cut short."""
    run_prefix, _, number = name.lower().partition("-")
    return bool(run_prefix) and candidate.run.startswith(run_prefix) and str(candidate.number) == number


def digest(project: Project, candidate: Candidate) -> str:
    """Give the SHA-256 of a candidate's patch, which is what `room diff` prints into a pipe."""
    return sha256(Store(project).patch(project.run_store.find(candidate.run).base, candidate.commit)).hexdigest()


def blocker(candidate: Candidate) -> str | None:
    """Say why the candidate cannot be chosen, if so."""
    if candidate.status != "completed":
        return f"its agent did not complete ({candidate.status})"
    if candidate.question:
        return "its agent waits for an answer"
    return "it fails the gate" if candidate.verdict == "failed" else None


def require_eligible(candidate: Candidate, purpose: str) -> None:
    if not candidate.eligible:
        raise Problem(
            f"{candidate.label} cannot be {purpose}: {one_line(candidate.outcome, 400)}",
            f"Another round can mend it; `syncmill apply {candidate.id}` takes it as it is.",
        )
