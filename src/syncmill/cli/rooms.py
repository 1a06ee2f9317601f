"""`room`, and those of its commands that change one."""

from typing import Any, BinaryIO, get_args

import click

from syncmill.api.results import AcceptedVerdict
from syncmill.api.rooms import ApplyRoom, CloseRoom, CreateRoom, PlayRound, RecoverRooms, SelectInRoom
from syncmill.cli.launch import carry_out, misuse_as_usage_error, result_of
from syncmill.cli.messages import print_result
from syncmill.cli.options import (
    accept_option,
    agents_option,
    allow_risky_option,
    detach_option,
    json_option,
    prompt_file_option,
    with_project,
    with_project_in_any_state,
)
from syncmill.cli.output import print_json, say
from syncmill.cli.progress import progress_display
from syncmill.cli.remote import offered_option, remote_option
from syncmill.cli.request import limit_options, read_prompt
from syncmill.cli.room_diff import room_diff_command
from syncmill.cli.room_reports import (
    compare_room,
    export_room,
    list_candidates,
    list_rooms,
    list_rounds,
    room_argument,
    show_room,
)
from syncmill.cli.room_viewer import attach_room, watch_member
from syncmill.model import RunRequest
from syncmill.rooms.decision import expired, prune_rooms
from syncmill.rooms.room import Lineage, RoundSetup
from syncmill.state.project import Project
from syncmill.system.text import count
from syncmill.views import messages
from syncmill.views.rooms import RoomSummary

_revision_option = click.option(
    "--expected-revision", "revision", type=int, metavar="N", help="Refuse if the room is at another revision."
)


@click.group(
    "room",
    commands=[
        *(list_rooms, show_room, list_rounds, list_candidates, compare_room, room_diff_command, export_room),
        *(attach_room, watch_member),
    ],
)
def room_command() -> None:
    """Have agents try a task over several rounds, then choose a result and apply it."""


def _report(room: RoomSummary, as_json: bool) -> None:
    print_result(room, messages.room_status(room), as_json)


@room_command.command("create")
@click.argument("prompt", required=False)
@agents_option("Make this agent a member. Repeat for more, or for the same again.")
@offered_option
@prompt_file_option
@json_option
@with_project
def create(
    project: Project,
    prompt: str | None,
    agents: tuple[str, ...],
    remote: bool,
    prompt_file: BinaryIO | None,
    as_json: bool,
) -> None:
    """Open a room for a task. No agent is called until its first round."""
    _report(result_of(project, CreateRoom(read_prompt(prompt, prompt_file), agents, remote)), as_json)


@room_command.command("round")
@room_argument
@click.argument("prompt", required=False)
@click.option(
    "--lineage",
    type=click.Choice(get_args(Lineage)),
    default="continue-own",
    help="Start from each member's own files (the default), the room's base, or one candidate.",
)
@click.option("--base-candidate", metavar="ID", help="The candidate to branch from.")
@click.option("--fresh-session", is_flag=True, help="Start new conversations, which are told what went before.")
@click.option("--fork", is_flag=True, help="Fork the conversations, and leave the earlier ones as they are.")
@remote_option
@prompt_file_option
@limit_options
@json_option
@detach_option
@with_project
def round_command(
    project: Project,
    name: str,
    prompt: str | None,
    lineage: Lineage,
    base_candidate: str | None,
    fresh_session: bool,
    fork: bool,
    prompt_file: BinaryIO | None,
    as_json: bool,
    detached: bool,
    **limits: Any,
) -> None:
    """Have every member attempt once. With no prompt, an interrupted round is finished."""
    text = None if prompt is None and prompt_file is None else read_prompt(prompt, prompt_file)
    setup = RoundSetup(lineage, base_candidate, fresh_session, fork)
    with misuse_as_usage_error():
        action = PlayRound(name, text, setup, RunRequest(**limits))
    carry_out(project, action, as_json, detached=detached)


@room_command.command("select")
@room_argument
@click.argument("candidate")
@_revision_option
@click.option("--expected-digest", "digest", metavar="SHA256", help="Refuse if its patch has another digest.")
@click.option("--rationale", metavar="TEXT", help="Why this one.")
@click.option("--rationale-file", type=click.File("rb"), help="Read the rationale from a file; - is stdin.")
@json_option
@with_project
def select_command(
    project: Project,
    name: str,
    candidate: str,
    revision: int | None,
    digest: str | None,
    rationale: str | None,
    rationale_file: BinaryIO | None,
    as_json: bool,
) -> None:
    """Choose a candidate of any round. It must have completed, and not failed the gate."""
    if rationale_file:
        if rationale is not None:
            raise click.UsageError("Give the rationale once: with --rationale or --rationale-file.")
        rationale = read_prompt(None, rationale_file)
    _report(result_of(project, SelectInRoom(name, candidate, rationale or "", revision, digest)), as_json)


@room_command.command("apply")
@room_argument
@click.option("--verify", is_flag=True, help="First run the gate on the merged result.")
@accept_option
@allow_risky_option
@_revision_option
@json_option
@detach_option
@with_project
def apply_room(
    project: Project,
    name: str,
    verify: bool,
    accept: tuple[AcceptedVerdict, ...],
    allow_risky: bool,
    revision: int | None,
    as_json: bool,
    detached: bool,
) -> None:
    """Merge the selection into your files as they are now."""
    action = ApplyRoom(name, verify, accept, revision, allow_risky)
    carry_out(project, action, as_json, detached=detached, live=verify)


@room_command.command("close")
@room_argument
@json_option
@with_project
def close_room(project: Project, name: str, as_json: bool) -> None:
    """End a room. Its candidates stay until it is pruned."""
    _report(result_of(project, CloseRoom(name)), as_json)


@room_command.command("recover")
@click.argument("name", metavar="[ROOM]", required=False)
@json_option
@with_project_in_any_state
def recover_rooms(project: Project, name: str | None, as_json: bool) -> None:
    """Settle a round or an apply whose process died. No agent is called. Default: every room."""
    rooms = result_of(project, RecoverRooms(name))
    print_result(rooms if name is None else rooms[0], messages.rooms_recovered(rooms), as_json)


@room_command.command("prune")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@json_option
@with_project
def prune_command(project: Project, dry_run: bool, as_json: bool) -> None:
    """Delete old applied and closed rooms, with their runs."""
    with progress_display(live=False) as progress:
        rooms = expired(project) if dry_run else prune_rooms(project, progress)
    names = [room.id for room in rooms]
    if as_json:
        print_json([{"id": name} for name in names])
    else:
        listed = f": {', '.join(names)}" if names else ""
        say(f"{'Would prune' if dry_run else 'Pruned'} {count(len(names), 'room')}{listed}.")
