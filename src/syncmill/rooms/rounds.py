"""Opening a room, and playing its rounds."""

from dataclasses import replace
from functools import partial

from msgspec import structs

from syncmill.agents.catalogue import Agent
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.model import Owner, Run, RunRequest
from syncmill.rooms.candidates import find_in_room, require_eligible
from syncmill.rooms.decision import retire_pending
from syncmill.rooms.play import play
from syncmill.rooms.room import Room, Rooms, Round, RoundSetup
from syncmill.runs import states
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.request import with_limits_of
from syncmill.runs.start import resume, start
from syncmill.runs.start_point import StartPoint, from_checkout
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy, contest_calls
from syncmill.system.problem import Problem
from syncmill.system.text import count


def create_room(
    project: Project, prompt: str, agents: tuple[str, ...], progress: Progress, cluster: Cluster | None = None
) -> Room:
    """Open a room with the agents that a compete would use. No agent is called."""
    plan = resolve(project, RunRequest(prompt, "compete", agents), cluster)
    members = tuple(agent.in_words for agent in plan.lineup.agents)
    most = project.settings.rooms.max_members
    if len(members) > most:
        raise Problem(
            f"a room has at most {count(most, 'member')}, not {len(members)}",
            "Name fewer with `-a`, or raise `rooms.max_members`.",
        )
    for notice in plan.notices:
        progress.say(notice)
    return Rooms(project).add(prompt, members)


def play_round(
    project: Project,
    name: str,
    prompt: str | None,
    setup: RoundSetup,
    limits: RunRequest,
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
            setup = structs.replace(setup, base_candidate=seed.id)
        interrupted = rooms.runs(room)[-1] if rooms.state(room) == "recovery_required" else None
        if interrupted and _asks_for_the_same_round(room, interrupted, prompt, setup):
            progress.say(f"Round {len(room.rounds)} was interrupted, so only its unfinished members go on.")
            plan = _plan(project, room, interrupted.prompt, with_limits_of(interrupted.request, limits), cluster)
            run = resume(plan, interrupted.id, progress)
        else:
            run = _start_next(project, room, prompt, setup, limits, progress, cluster)
        if run.state in ("pending", "needs_input"):
            retire_pending(project, room, states.supersede, progress, spare=run.id)
    return run


def _asks_for_the_same_round(room: Room, interrupted: Run, prompt: str | None, setup: RoundSetup) -> bool:
    """True if the user gave nothing new: no prompt and no option, or those that the interrupted round had."""
    if prompt is None and setup == RoundSetup():
        return True
    return prompt in (None, interrupted.prompt) and setup == room.rounds[-1].setup


def _start_next(
    project: Project,
    room: Room,
    prompt: str | None,
    setup: RoundSetup,
    limits: RunRequest,
    progress: Progress,
    cluster: Cluster | None,
) -> Run:
    rooms = Rooms(project)
    most = project.settings.rooms.max_rounds
    # A round that called nobody, say because the gate could not start, neither counts nor fixes the base.
    played = [run for run in rooms.runs(room) if project.run_store.candidates(run.id)]
    if len(played) >= most:
        raise Problem(
            f"room {room.id} has had its {count(most, 'round')}", "Select a candidate, or raise `rooms.max_rounds`."
        )
    plan = _plan(project, room, room.prompt if prompt is None else prompt, limits, cluster)
    if prompt is None:
        progress.say("No prompt was given, so this round uses the one that the room was created with.")
    if played and played[-1].gate != plan.project.settings.gate.commands:
        progress.say("The gate has changed. It runs on the room's files, which lack your edits since the first round.")

    def find_start(store: Store) -> StartPoint:
        return StartPoint(played[0].base, played[0].head) if played else from_checkout(store)

    def add_round(run: Run) -> None:
        rooms.update(room, rounds=(*room.rounds, Round(len(room.rounds) + 1, run.id, setup)))

    return start(plan, progress, find_start, add_round)


def _plan(project: Project, room: Room, prompt: str, limits: RunRequest, cluster: Cluster | None) -> RunPlan:
    request = structs.replace(limits, prompt=prompt, folder=project.subfolder, agents=room.members)
    strategy = Strategy("room", "every member tries once", partial(play, room.id), contest_calls)
    plan = resolve(project, request, cluster, strategy=strategy, owner=Owner("room", room.id))
    limit = project.settings.rooms.output_max_bytes
    plan = plan.with_agents([_with_output_limit(agent, limit) for agent in plan.lineup.agents])
    # The lineage decides what members hear of earlier rounds.
    own_runs = {played.run for played in room.rounds}
    notes = {}
    for agent, recalled in plan.briefing.notes.items():
        notes[agent] = [note for note in recalled if note.run not in own_runs]
    return replace(plan, briefing=replace(plan.briefing, notes=notes))


def _with_output_limit(agent: Agent, limit: int) -> Agent:
    most = min(limit, agent.settings.output_max_bytes)
    return agent.with_settings(output_max_bytes=most)
