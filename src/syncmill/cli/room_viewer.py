"""`room attach`, and the command that runs in each of its panes."""

import os
import sys
import time
from pathlib import Path

import click

from syncmill.cli.jobs import new_lines
from syncmill.cli.options import json_option, with_project
from syncmill.cli.output import print_json, say
from syncmill.rooms.room import ENDED, Rooms, chosen_rounds, member_step
from syncmill.state.project import Project
from syncmill.system import tmux
from syncmill.system.places import PLACE_VARIABLES, state_directory
from syncmill.system.problem import Problem

_POLL_SECONDS = 0.3
_IDLE_SECONDS = 2


@click.command("attach")
@click.argument("name", metavar="ROOM")
@click.option("--round", "number", type=int, metavar="N", help="Default: the latest.")
@json_option
@with_project
def attach_room(project: Project, name: str, number: int | None, as_json: bool) -> None:
    """Watch a round in tmux, with a pane for each member. Leaving it stops nothing."""
    room = Rooms(project).find(name)
    Rooms(project).require_open(room)
    if not (rounds := chosen_rounds(room, number)):
        raise Problem(f"room {room.id} has had no round", f"Start one with `syncmill room round {room.id} --detach`.")
    session, shown = f"syncmill-room-{room.id}-{rounds[0].number}", str(rounds[0].number)
    watch = [sys.executable, "-P", "-m", "syncmill", "room", "watch", "--repo", str(project.checkout.root), room.id]
    panes = [tmux.Pane(f"{n}: {agent}", [*watch, shown, str(n)]) for n, agent in enumerate(room.members, 1)]
    variables = {key: os.environ[key] for key in (*PLACE_VARIABLES, "PATH", "PYTHONPATH") if key in os.environ}
    tmux.open_session(session, panes, variables | {"SYNCMILL_HOME": state_directory()})
    if as_json:
        print_json({"id": room.id, "round": rounds[0].number, "session": session})
    elif sys.stdin.isatty() and sys.stdout.isatty():
        tmux.attach(session)
    else:
        say(f"This is no terminal. In one, type: tmux attach -t {session}")


@click.command("watch", hidden=True)
@click.argument("name")
@click.argument("number", type=int)
@click.argument("member", type=int)
@with_project
def watch_member(project: Project, name: str, number: int, member: int) -> None:
    """Print what one member does in a round, and stay until the room ends."""
    rooms, ledger = Rooms(project), project.ledger
    offsets, said = dict[Path, int](), set[tuple[object, str]]()

    def say_once(source: object, text: str, *, bold: bool = False) -> None:
        if text and (source, text) not in said:
            said.add((source, text))
            say(text, bold=bold)

    # A pane lacks the user's environment, so it must not be the one to save a dead round's edits.
    while (room := rooms.get(name)) and rooms.state(room) not in ENDED:
        run_id = chosen_rounds(room, number)[0].run
        is_running = ledger.find(run_id).state == "running"
        for candidate in (each for each in ledger.candidates(run_id) if each.step == member_step(member)):
            for call in (each for each in ledger.calls(run_id) if each.candidate == candidate.id):
                for line in new_lines(project.logs(run_id) / f"call-{call.number}.activity", offsets):
                    if line not in call.reply:
                        say(f"> {line}")
                say_once(call.number, call.reply)
            if candidate.checks or not is_running:
                say_once(candidate.id, f"{candidate.label}: {candidate.outcome}", bold=True)
        time.sleep(_POLL_SECONDS if is_running else _IDLE_SECONDS)
