"""A note as the flat JSON object that a vector store keeps beside its text, and filters on."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from syncmill.memory.note import Note
from syncmill.state.database import encode


def label(name: str) -> str:
    """Hash a name for use in a filter, where libraries give a meaning to dots, commas and stars."""
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def tag_fields(tags: Iterable[str]) -> dict[str, Any]:
    """Give each tag a key of its own, as the stores' filters cannot ask for every member of a list."""
    return {f"tag_{label(tag)}": True for tag in tags}


def record(note: Note) -> str:
    """Encode all of a note but its text, as one line that no library will look into."""
    return encode(replace(note, text=""))


def restore(text: str, record: str) -> Note:
    """Put a note together again from its text and its `record`."""
    return replace(msgspec.json.decode(record, type=Note), text=text)


def payload(note: Note, model: str) -> dict[str, Any]:
    """Make the fields that are stored beside a note's text. `model` is the one that embedded it."""
    fields = {"record": record(note), "scope": label(note.scope), "space": label(note.space), "model": label(model)}
    return fields | tag_fields(note.tags)
