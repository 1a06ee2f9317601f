"""What carrying needs to know of one tool: how to read what the user has there, and how to write a copy."""

import os
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

from syncmill.sync.carry.editing import Copy, CopyEditor, JsonEditor, Traces
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.editors.settings_file import SettingsFile, syntax_of

Meaning = TypeVar("Meaning", bound=Hashable)


class NotKept(Exception):
    """A rule or a hook would not mean the same elsewhere. The text says why."""


class Original(NamedTuple, Generic[Meaning]):
    """A rule or a hook of the user's."""

    text: str
    """As the user would know it."""
    meaning: Meaning | None
    """None if it has no meaning outside its tool."""
    obstacle: str = ""
    """Why it goes to no other tool."""


class Dialect(ABC, Generic[Meaning]):
    """One tool's deny rules, or its hooks."""

    marks_copies = False
    """A copy can be told from the user's own without our record."""
    notice = ""
    """What a person should know when the copies change."""

    def __init__(self, tool: str, directory: str, disk: Disk, ours: Mapping[str, Sequence[Copy]]) -> None:
        """`ours` has the recorded copies, by file."""
        self.tool = tool
        self.directory = directory
        self.disk = disk
        self._ours = ours
        self._parsed: dict[str, Any] = {}

    def our_copies(self, path: str) -> list[Copy]:
        """List the recorded copies in a file, under whichever name they were put there."""
        copies: list[Copy] = []
        for recorded, found in self._ours.items():
            if os.path.realpath(recorded) == os.path.realpath(path):
                copies += found
        return copies

    @abstractmethod
    def originals(self) -> Iterator[Original[Meaning]]:
        """List what the user has in this tool, without our copies. Raises Unreadable, with the file's name."""

    @abstractmethod
    def copies(self, meaning: Meaning) -> list[Copy]:
        """Write a rule or a hook in this tool's way. Raises NotKept."""

    @abstractmethod
    def files(self) -> list[str]:
        """List the files that could take the copies, the best first."""

    def editor(self, text: str | None, traces: Traces) -> CopyEditor:
        """Open one of those files, or with no text start it. Raises Unreadable."""
        return JsonEditor(text, traces)

    def weak_spots(self, copies: Sequence[Copy]) -> list[str]:
        """Say what in the tool's settings may keep these copies from working as their originals do."""
        return []

    @contextmanager
    def reading(self, path: str) -> Iterator[str]:
        """Give a file's text, which is empty if it is absent, and put its name into any Unreadable."""
        try:
            yield decode(read_file(self.disk, path) or b"")
        except Unreadable as fault:
            raise Unreadable(f"{self.disk.short(path)} is left alone: {fault}") from None

    def setting(self, path: str, keys: Sequence[str], kind: type | tuple[type, ...] = object) -> Any:
        """Read one value of a settings file, or None if it is not set. Raises Unreadable unless it is of this kind."""
        with self.reading(path) as text:
            if path not in self._parsed:
                self._parsed[path] = SettingsFile(text, syntax_of(path), ()).data
            value = self._parsed[path]
            for key in keys:
                if not isinstance(value, dict | None):
                    raise Unreadable(f"it does not hold `{'.'.join(keys)}` in the usual way")
                value = (value or {}).get(key)
            if value is not None and not isinstance(value, kind):
                raise Unreadable(f"it does not hold `{'.'.join(keys)}` in the usual way")
            return value


def read_file(disk: Disk, path: str) -> bytes | None:
    """Read a file, or return None if it is absent. Raises Unreadable, also for a broken link: that is no deletion."""
    content = disk.read(path)
    if content is None and os.path.islink(path):
        raise Unreadable("it is a link that leads nowhere")
    return content
