"""Keeping the lessons that an interactive agent states, from what its hook is told when a turn ends."""

import json
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from syncmill.config.load import load
from syncmill.config.schema import Settings
from syncmill.memory.changes import forgotten_notes
from syncmill.memory.lessons import lessons_in
from syncmill.memory.note import LESSON, Note, note_id, private
from syncmill.memory.notebook import open_notebook
from syncmill.state.project import Project
from syncmill.sync.disk import Disk
from syncmill.sync.instructions.projects import Projects
from syncmill.sync.scanner import SecretScanner
from syncmill.sync.targets import locate_all
from syncmill.system import files
from syncmill.system.problem import Problem
from syncmill.system.secrets import MASK, dotenv_values, mask
from syncmill.system.text import one_line
from syncmill.workspaces.secrets import project_secrets

_TRANSCRIPT_TAIL_BYTES = 1 << 20


class _HookInput(msgspec.Struct):
    """What an agent tells its hook on stdin."""

    cwd: str = "."
    session_id: str = ""
    last_assistant_message: str | None = None
    prompt_response: str | None = None
    """Gemini's name for it."""


def _kimi_reply(directory: str, session: str) -> str:
    """Read the last reply from a session's transcript, since Kimi tells a hook only the session's id."""
    for transcript in Path(directory).glob("sessions/*/*/agents/main/wire.jsonl"):
        if transcript.parts[-4] != session:
            continue
        for line in reversed(files.tail(transcript, _TRANSCRIPT_TAIL_BYTES).split("\n")):
            with suppress(ValueError, LookupError, TypeError):
                part = json.loads(line)["event"]["part"]
                if part["type"] == "text":
                    return str(part["text"])
    return ""


def _known_secrets(*directories: str) -> set[str]:
    """The values in the `.env` files of these directories."""
    secrets: set[str] = set()
    for directory in directories:
        for path in Path(directory).glob(".env*"):
            if path.is_file():
                secrets.update(dotenv_values(path.read_text("utf-8-sig", errors="replace")))
    return secrets


def _lesson_notes(reply: str, secrets: set[str], project_id: str, tool: str) -> list[Note]:
    """Make a note of each lesson in a reply, with its secrets masked."""
    scanner = SecretScanner()
    notes = []
    # Masked before it is cut, since a secret that is cut short loses its shape.
    for lesson in lessons_in(mask(reply, secrets)):
        # Where the scanner finds what masking missed, the whole lesson stays out.
        if scanner.lines(lesson.replace(MASK, "*")):
            continue
        text = f"Lesson: {one_line(lesson, 400)}"
        name = note_id(project_id, text)
        note = Note(name, text, project_id, private(tool), tags=(LESSON,), created=time.time(), agent=tool)
        notes.append(note)
    return notes


def capture(settings: Settings, tool: str, payload: bytes) -> list[Note]:
    """Keep a turn's lessons as notes of its project, and return those that are new.

    No person has vouched for them, so they reach no other agent, and no agent's files, until one does.
    """
    try:
        turn = msgspec.convert(json.loads(payload), _HookInput)
    except ValueError:
        raise Problem("this is not what an agent tells a hook", "`syncmill sync hooks --lessons` calls it.") from None
    disk = Disk()
    places = locate_all(disk, settings.sync)
    reply = turn.last_assistant_message or turn.prompt_response or ""
    if tool == "kimi-code" and not reply:
        kimi = next(place for place in places if place.name == tool)
        reply = _kimi_reply(kimi.directory, turn.session_id)
    reply = reply.encode(errors="replace").decode()
    if not lessons_in(reply):
        return []
    projects = Projects(disk, settings, places)
    checkout = projects.checkouts.get(projects.of_directory(turn.cwd))
    if checkout is None:
        return []
    project = Project(checkout, load(checkout.root))
    if project.settings.memory.backend == "none":
        return []
    secrets = project_secrets(project) | _known_secrets(str(checkout.root), turn.cwd)
    notes = _lesson_notes(reply, secrets, project.id, tool)
    forgotten = forgotten_notes(project.database)
    with open_notebook(project.settings.memory, project.id) as notebook:
        fresh = [note for note in notes if note.id not in forgotten and not notebook.backend.get(note.id)]
        notebook.backend.put(fresh)
    return fresh
