"""Opening a room, and playing its rounds."""

from dataclasses import replace as with_fields
from functools import partial

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.model import Run
from syncmill.rooms.candidates import find_in_room, require_eligible
from syncmill.rooms.decision import retire_pending
from syncmill.rooms.play import play
from syncmill.rooms.room import Room, Rooms, Round, RoundSetup
from syncmill.runs.order import Order, Wishes, make_order
from syncmill.runs.start import resume, start
from syncmill.runs.start_point import StartPoint, from_checkout
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.text import count


def create_room(
    project: Project, prompt: str, agents: tuple[str, ...], progress: Progress, cluster: Cluster | None = None
) -> Room:
    order = make_order(project, prompt, Wishes("compete", agents, cluster=cluster))
    members, most = tuple(agent.name for agent in order.lineup.agents), project.settings.rooms.max_members
    if len(members) > most:
        raise Problem(
            f"a room has at most {count(most, 'member')}, not {len(members)}",
            "Name fewer with `-a`, or raise `rooms.max_members`.",
        )
    for notice in order.notices:
        progress.say(notice)
    return Rooms(project).add(prompt, members)


def play_round(
    project: Project,
    name: str,
    prompt: str | None,
    setup: RoundSetup,
    progress: Progress,
    cluster: Cluster | None = None,
) -> Run:
    """Finish an interrupted round, unless something else is asked for. Otherwise start the next."""
    rooms = Rooms(project)
    with rooms.holding(name, progress) as room:
        rooms.require_open(room)
        if setup.base_candidate is not None:
            seed = find_in_room(project, room, setup.base_candidate)
            require_eligible(seed, "branched from")
            setup = replace(setup, base_candidate=seed.id)
        last = rooms.runs(room)[-1] if rooms.state(room) == "recovery_required" else None
        if last and (prompt, setup) in (
            (None, RoundSetup()),
            *((text, room.rounds[-1].setup) for text in (None, last.prompt)),
        ):
            progress.say(f"Round {len(room.rounds)} was interrupted, so only its unfinished members go on.")
            run = resume(_order(project, room, last.prompt, cluster), last.id, progress)
        else:
            run = _start_next(project, room, prompt, setup, progress, cluster)
        if run.state == "pending":
            retire_pending(project, room, "superseded", progress, spare=run.id)
    return run


def _start_next(
    project: Project, room: Room, prompt: str | None, setup: RoundSetup, progress: Progress, cluster: Cluster | None
) -> Run:
    rooms, most = Rooms(project), project.settings.rooms.max_rounds
    # A round that called nobody, say because the gate could not start, neither counts nor fixes the base.
    played = [run for run in rooms.runs(room) if project.run_store.candidates(run.id)]
    if len(played) >= most:
        raise Problem(
            f"room {room.id} has had its {count(most, 'round')}", "Select a candidate, or raise `rooms.max_rounds`."
        )
    order = _order(project, room, room.prompt if prompt is None else prompt, cluster)
    if prompt is None:
        progress.say("No prompt was given, so this round uses the one that the room was created with.")

    def start_point(store: Store) -> StartPoint:
        return StartPoint(played[0].base, played[0].head) if played else from_checkout(store)

    def record(run: Run) -> None:
        rooms.update(room, rounds=(*room.rounds, Round(len(room.rounds) + 1, run.id, setup)))

    if played and played[-1].gate != project.settings.gate.commands:
        progress.say("The gate has changed. It runs on the room's files, which lack your edits since the first round.")
    return start(order, progress, start_point, record)


def _order(project: Project, room: Room, prompt: str, cluster: Cluster | None) -> Order:
    order = make_order(project, prompt, Wishes("compete", room.members, cluster=cluster))
    limit, own_runs = project.settings.rooms.output_max_bytes, {each.run for each in room.rounds}
    agents = [
        Agent(agent.name, replace(agent.settings, output_max_bytes=min(limit, agent.settings.output_max_bytes)))
        for agent in order.lineup.agents
    ]
    return with_fields(
        order,
        strategy=order.strategy._replace(name="room", play=partial(play, room.id)),
        lineup=order.lineup._replace(agents=agents),
        owner=f"room {room.id}",
        # The lineage decides what members hear of earlier rounds.
        notes={name: [note for note in notes if note.run not in own_runs] for name, notes in order.notes.items()},
    )
