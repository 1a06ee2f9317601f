"""A JSON file in the state home, for records that hold secrets and so stay out of the database."""

import os
from typing import TypeVar

import msgspec

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.exposure import Exposure
from syncmill.sync.writer import SyncWriter
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem

Data = TypeVar("Data")


class PrivateFile:
    """Only its owner can read it, and git does not pick it up."""

    def __init__(self, disk: Disk, name: str) -> None:
        self._path = os.path.join(state_directory(), "sync", name)
        try:
            self._content = disk.read(self._path)
        except Unreadable as error:
            raise self.damaged(error) from None

    @property
    def exists(self) -> bool:
        return self._content is not None

    def damaged(self, error: Exception) -> Problem:
        return Problem(f"{self._path} is damaged: {error}", "Mend it, or restore it from a backup.")

    def load(self, kind: type[Data]) -> Data | None:
        """Return the data, or None if there is no file. Raises Problem."""
        if self._content is None:
            return None
        try:
            return msgspec.json.decode(decode(self._content).removeprefix("\ufeff"), type=kind)
        except (Unreadable, msgspec.DecodeError) as error:
            raise self.damaged(error) from None

    def save(self, writer: SyncWriter, data: object) -> None:
        """Write the data if it has changed. Raises Problem if git would take it."""
        content = msgspec.json.format(msgspec.json.encode(data)) + b"\n"
        if content == self._content:
            return
        standing = Exposure(Disk()).of(self._path, is_ours=True)
        if standing.is_exposed:
            hint = "Have git ignore it. To share servers without their secrets, set `sync.shared`."
            raise Problem(f"{self._path} is for secrets, and {standing.reason}", hint)
        if standing.is_hideable:
            writer.hide(self._path)
        writer.replace(self._path, self._content, content, mode=0o600)
        self._content = content
