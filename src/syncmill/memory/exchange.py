"""Notes as JSON Lines, each with at least a `text`."""

import os
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from syncmill.memory.note import SHARED, Note, Outcome, private
from syncmill.memory.notebook import Notebook
from syncmill.system.problem import Problem

FILE_MAX_BYTES = 256 << 20
_LINE_MAX_BYTES = 16 << 20


class _Line(msgspec.Struct):
    text: str
    tags: tuple[str, ...] | None = None
    namespace: str = SHARED
    created: float | str | None = None
    run: str | None = None
    agent: str | None = None
    outcome: Outcome | None = None
    durable: bool = True


def read_notes(notebook: Notebook, file: BinaryIO) -> list[Note]:
    """Read every note in the file, or raise a Problem that names the first bad line.

    The notes go to the notebook's scope, whatever they say.
    """
    notes = {}
    too_large = Problem(f"{file.name} is over 256 MiB", "Nothing was imported; split the file.")
    if os.fstat(file.fileno()).st_size > FILE_MAX_BYTES:
        raise too_large
    bytes_read = 0
    lines = iter(partial(file.readline, _LINE_MAX_BYTES + 1), b"")
    for number, line in enumerate(lines, 1):
        bytes_read += len(line)
        if bytes_read > FILE_MAX_BYTES:  # a pipe states no size
            raise too_large
        try:
            if len(line) > _LINE_MAX_BYTES:
                raise ValueError("it is over 16 MiB")
            if text := line.decode("utf-8-sig").strip():
                note = _note(notebook, msgspec.json.decode(text, type=_Line))
                notes[note.id] = note
        except (ValueError, RecursionError) as error:
            raise Problem(
                f"{file.name}, line {number}: {error}",
                'Nothing was imported. Each line is one UTF-8 JSON object, such as {"text": "a note"}.',
            ) from None
    return list(notes.values())


def _agent_of(namespace: str) -> str | None:
    """Name the agent whose namespace this is, or None for the shared one. Raises ValueError for any other."""
    if namespace == SHARED:
        return None
    agent = namespace.removeprefix(private(""))
    is_a_name = agent.replace("-", "_").replace(".", "_").isidentifier()
    if agent == namespace or not is_a_name:
        raise ValueError(f"the namespace is neither `{SHARED}` nor `{private('AGENT')}`")
    return agent


def _note(notebook: Notebook, line: _Line) -> Note:
    note = notebook.draft(line.text, line.tags or (), _agent_of(line.namespace))
    created = _seconds(line.created) if line.created else note.created
    return replace(
        note, created=created, run=line.run, agent=line.agent or note.agent, outcome=line.outcome, durable=line.durable
    )


def _seconds(created: float | str) -> float:
    """Read a time as Unix seconds. Other tools write milliseconds, or a date."""
    with suppress(ValueError, OverflowError):
        is_a_date = isinstance(created, str) and "-" in created
        seconds = datetime.fromisoformat(str(created)).timestamp() if is_a_date else float(created)
        if 0 < seconds < 1e13:
            return seconds if seconds < 1e10 else seconds / 1000
    raise ValueError("`created` is neither a Unix time nor a date such as 2026-01-31T09:00:00Z")
