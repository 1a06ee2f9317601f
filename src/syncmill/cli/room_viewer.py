"""`room attach`, and the command that runs in each of its panes."""

import sys

import click

from syncmill.cli.options import json_option, with_project
from syncmill.cli.output import print_json, say
from syncmill.cli.panes import Feed, keep_showing, open_viewer
from syncmill.model import Call
from syncmill.rooms.room import ENDED, Rooms, chosen_rounds, member_step
from syncmill.state.project import Project
from syncmill.system.problem import Problem
from syncmill.system.tmux import Tmux
from syncmill.views.rooms import RoomViewer


@click.command("attach")
@click.argument("name", metavar="ROOM")
@click.option("--round", "number", type=int, metavar="N", help="Default: the latest.")
@json_option
@with_project
def attach_room(project: Project, name: str, number: int | None, as_json: bool) -> None:
    """Watch a round in tmux, with a pane for each member. Leaving it stops nothing."""
    room = Rooms(project).find(name)
    Rooms(project).require_open(room)
    rounds = chosen_rounds(room, number)
    if not rounds:
        raise Problem(f"room {room.id} has had no round", f"Start one with `syncmill room round {room.id} --detach`.")
    shown = str(rounds[0].number)
    panes = {
        f"{member}: {agent}": ["room", "watch", room.id, shown, str(member)]
        for member, agent in enumerate(room.members, 1)
    }
    session = open_viewer(project, f"room-{room.id}-{shown}", panes)
    if as_json:
        print_json(RoomViewer(room.id, rounds[0].number, session))
    elif sys.stdin.isatty() and sys.stdout.isatty():
        Tmux().attach(session)
    else:
        say(f"This is no terminal. In one, type: tmux attach -t {session}")


@click.command("watch", hidden=True)
@click.argument("name")
@click.argument("number", type=int)
@click.argument("member", type=int)
@with_project
def watch_member(project: Project, name: str, number: int, member: int) -> None:
    """Print what one member does in a round, and stay until the room ends."""
    rooms = Rooms(project)

    def members_calls(calls: list[Call]) -> list[Call]:
        step = member_step(member)
        return [call for call in calls if call.step in (step, f"{step}/repair", f"{step}/message")]

    def is_open() -> bool:
        room = rooms.get(name)
        return room is not None and rooms.state(room) not in ENDED

    run_id = chosen_rounds(rooms.find(name), number)[0].run
    keep_showing(project, run_id, Feed(project, run_id, members_calls).update, is_open)
