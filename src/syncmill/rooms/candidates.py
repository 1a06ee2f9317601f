"""A room's candidates: finding one, its digest, and what keeps it from being chosen."""

from hashlib import sha256

from syncmill.model import Candidate
from syncmill.rooms.room import Room
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import one_line


def find_in_room(project: Project, room: Room, name: str) -> Candidate:
    """By id; or in the latest round, by number or agent."""
    rounds = [project.run_store.candidates(each.run) for each in room.rounds]
    prefix, _, number = name.lower().partition("-")
    latest = [each for made in rounds[-1:] for each in made]
    last_turns = {each.step: each for each in latest}.values()
    found = [each for each in latest if name == str(each.number) or (name == each.agent and each in last_turns)]
    found = found or [each for made in rounds for each in made if _is_named(each, prefix, number)]
    if len(found) == 1:
        return found[0]
    if found:
        raise Problem(f"{name!r} fits {', '.join(each.id for each in found)}", "Name one of these.")
    raise Problem(f"room {room.id} has no candidate {name!r}", f"`syncmill room candidates {room.id}` lists them.")


def _is_named(candidate: Candidate, run_prefix: str, number: str) -> bool:
    return bool(run_prefix) and candidate.run.startswith(run_prefix) and str(candidate.number) == number


def digest(project: Project, candidate: Candidate) -> str:
    """The SHA-256 of what `room diff` prints into a pipe."""
    return sha256(Store(project).patch(project.run_store.find(candidate.run).base, candidate.commit)).hexdigest()


def blocker(candidate: Candidate) -> str | None:
    if candidate.status != "completed":
        return f"its agent did not complete ({candidate.status})"
    return "it fails the gate" if candidate.verdict == "failed" else None


def require_eligible(candidate: Candidate, purpose: str) -> None:
    if not candidate.eligible:
        raise Problem(
            f"{candidate.label} cannot be {purpose}: {one_line(candidate.outcome, 400)}",
            f"Another round can mend it; `syncmill apply {candidate.id}` takes it as it is.",
        )
