"""`room diff`: the `diff` command, which here also takes a room's id."""

from copy import copy
from pathlib import Path
from typing import Any

from syncmill.cli.review import diff_command
from syncmill.rooms.candidates import find_in_room
from syncmill.rooms.room import Rooms
from syncmill.state.ids import the_one
from syncmill.state.project import Project, open_project
from syncmill.system.problem import Problem


def _candidate_of_room(project: Project, name: str, candidate: str | None) -> str | None:
    """Return the id of a room's named or selected candidate. None if the name is no room's."""
    rooms = Rooms(project)
    found = rooms.matching(name.lower()) if name.isalnum() else []
    if not found:
        return None
    room = the_one(found, name, "room", "room list")
    if candidate:
        return find_in_room(project, room, candidate).id
    if selection := rooms.selection(room):
        return selection.candidate
    raise Problem(
        f"room {room.id} has no selection",
        f"Name a candidate with `--candidate`; `syncmill room candidates {room.id}` lists them.",
    )


def _diff(repo: Path | None, run_name: str | None, candidate: str | None, **options: Any) -> None:
    if run_name and (chosen := _candidate_of_room(open_project(repo), run_name, candidate)):
        run_name = chosen
        candidate = None
    assert diff_command.callback is not None
    diff_command.callback(repo=repo, run_name=run_name, candidate=candidate, **options)


room_diff_command = copy(diff_command)
room_diff_command.callback = _diff
room_diff_command.help = "Show the patch of a room's selection, or of a candidate. In a pipe it is exact."
room_diff_command.short_help = None
