"""Rooms, with their rounds and candidates."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from syncmill.model import Candidate, RunState
from syncmill.rooms.candidates import blocker, digest
from syncmill.rooms.room import Lineage, Room, Rooms, RoomSelection, RoomState, Round, member_of
from syncmill.state.project import Project
from syncmill.views.runs import ComparedCandidate, Comparison, comparison
from syncmill.views.timestamps import timestamp


class SelectionView(Struct, frozen=True):
    """The candidate that you chose in a room."""

    run: str
    """The run of its round."""
    candidate: str
    """The candidate's id."""
    digest: str
    """The digest of its patch."""
    rationale: str
    """Why you chose it."""
    rounds: int
    """How many rounds the room had had by then."""


class RoundSummary(Struct, frozen=True):
    """A round, as a list shows it."""

    round: int
    """Its number, from 1."""
    run: str
    """The id of its run."""
    lineage: Lineage
    """Which files its members started with."""
    base_candidate: str | None
    """The candidate that they started from, with `branch-from`."""
    fresh_session: bool
    """True if they started new conversations."""
    fork: bool
    """True if their conversations were forked."""
    state: RunState
    """The state of its run."""
    prompt: str
    """What the members were asked."""
    created: str
    """When it began, in ISO 8601."""


class RoomCandidate(ComparedCandidate, frozen=True):
    """A candidate in a room."""

    round: int
    """The number of its round."""
    member: int
    """The number of the member that made it, from 1."""
    eligible: bool
    """True if it can be selected."""
    blocker: str | None
    """Why it cannot be selected."""
    selected: bool
    """True if it is the room's selection."""
    digest: str | None
    """The digest of its patch, for `--expected-digest`. Null while its agent works."""


class RoundView(Comparison, frozen=True):
    """A round: its run, with the candidates set against each other."""

    candidates: tuple[RoomCandidate, ...]
    """What each member left."""
    round: int
    """Its number, from 1."""
    run: str
    """The id of its run."""
    lineage: Lineage
    """Which files its members started with."""
    base_candidate: str | None
    """The candidate that they started from, with `branch-from`."""
    fresh_session: bool
    """True if they started new conversations."""
    fork: bool
    """True if their conversations were forked."""


class _RoomFields(Struct, frozen=True):
    """What a room's summary and its whole view have in common."""

    id: str
    """The room's id."""
    state: RoomState
    """Where it stands."""
    revision: int
    """A number that grows with each change, for `--expected-revision`."""
    members: tuple[str, ...]
    """Each member's agent."""
    prompt: str
    """The task."""
    created: str
    """When it was opened, in ISO 8601."""
    selection: SelectionView | None
    """The candidate that you chose."""
    applied: str | None
    """The id of the candidate that was applied."""


class RoomSummary(_RoomFields, frozen=True):
    """A room, without its candidates."""

    rounds: tuple[RoundSummary, ...]
    """Its rounds, in order."""


class RoomView(_RoomFields, frozen=True):
    """A room, with the candidates of some or all of its rounds."""

    rounds: tuple[RoundView, ...]
    """The rounds that were asked for, in order."""
    candidates: tuple[RoomCandidate, ...]
    """The candidates of those rounds, in one list."""


class RoomViewer(Struct, frozen=True):
    """The tmux session in which a round can be watched."""

    id: str
    """The room's id."""
    round: int
    """The number of the round."""
    session: str
    """The session's name in tmux."""


class RoomEvent(Struct, frozen=True):
    """Something that happened in a round."""

    round: int
    time: str
    kind: str
    subject: str


def room_summary(project: Project, room: Room) -> RoomSummary:
    rounds = tuple(_round_summary(project, played) for played in room.rounds)
    return RoomSummary(**asdict(_room_fields(project, room)), rounds=rounds)


def room_view(project: Project, room: Room, rounds: Sequence[Round]) -> RoomView:
    """Read a room, and compare the candidates of these rounds. Each candidate's digest takes a git process."""
    fields = _room_fields(project, room)
    selected = fields.selection.candidate if fields.selection else None
    round_views = tuple(_round_view(project, played, selected) for played in rounds)
    candidates: list[RoomCandidate] = []
    for round_view in round_views:
        candidates += round_view.candidates
    return RoomView(**asdict(fields), rounds=round_views, candidates=tuple(candidates))


def room_events(project: Project, room: Room) -> list[RoomEvent]:
    """List the events of a room's rounds, the latest first."""
    events = []
    for played in room.rounds:
        for event in project.run_store.events(played.run):
            if event.kind != "run.updated":
                events.append(RoomEvent(played.number, timestamp(event.time), event.kind, event.subject))
    return events[::-1]


def _room_fields(project: Project, room: Room) -> _RoomFields:
    rooms = Rooms(project)
    selection = rooms.selection(room)
    applied_run = rooms.applied(room)
    return _RoomFields(
        id=room.id,
        state=rooms.state(room),
        revision=rooms.revision(room),
        members=room.members,
        prompt=room.prompt,
        created=timestamp(room.created),
        selection=_selection(selection) if selection else None,
        applied=applied_run.applied if applied_run else None,
    )


def _selection(selection: RoomSelection) -> SelectionView:
    return SelectionView(
        run=selection.run,
        candidate=selection.candidate,
        digest=selection.digest,
        rationale=selection.rationale,
        rounds=selection.rounds,
    )


def _round_summary(project: Project, played: Round) -> RoundSummary:
    run = project.run_store.find(played.run)
    return RoundSummary(
        round=played.number,
        run=run.id,
        lineage=played.setup.lineage,
        base_candidate=played.setup.base_candidate,
        fresh_session=played.setup.fresh_session,
        fork=played.setup.fork,
        state=run.state,
        prompt=run.prompt,
        created=timestamp(run.created),
    )


def _round_view(project: Project, played: Round, selected: str | None) -> RoundView:
    compared = comparison(project, project.run_store.find(played.run))
    stored = {candidate.id: candidate for candidate in project.run_store.candidates(played.run)}
    candidates = tuple(
        _room_candidate(project, played, view, stored[view.id], selected) for view in compared.candidates
    )
    fields = asdict(replace(compared, candidates=candidates)) | asdict(_round_summary(project, played))
    return RoundView(**fields)


def _room_candidate(
    project: Project, played: Round, view: ComparedCandidate, candidate: Candidate, selected: str | None
) -> RoomCandidate:
    return RoomCandidate(
        **asdict(view),
        round=played.number,
        member=member_of(candidate),
        eligible=candidate.eligible,
        blocker=blocker(candidate),
        selected=candidate.id == selected,
        digest=None if candidate.status == "running" else digest(project, candidate),
    )
