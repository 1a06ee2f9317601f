"""`syncmill.lock`, the committed record of which files and servers are copies.

It has one JSON object a line, so git merges it by line. After a conflict both sides are read, and the next sync
writes it afresh.
"""

import re
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct

from syncmill.sync.disk import Unreadable
from syncmill.sync.project.files import RepositoryFiles
from syncmill.system.problem import Problem

LOCK = "syncmill.lock"

_HEADER = "# Written by `syncmill sync project`, to tell its copies from your originals. Commit it with them.\n"
_NO_RECORD = re.compile(r"\s*$|#|<{7}|={7}|>{7}|\|{7}")


class _Line(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="is"):
    """A line of the lock."""


class Choices(_Line, frozen=True, tag="choices"):
    """What the team has asked for."""

    only: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    leave: tuple[str, ...] = ()
    """The names that are not synced."""


class Record(_Line, frozen=True, tag="copy"):
    """A copy: a file, a skill's folder, or one server in a settings file."""

    path: str
    kind: str
    name: str
    source: str
    digest: str

    @property
    def key(self) -> tuple[str, str]:
        return self.path, self.name if self.kind == "server" else ""


class Layout(_Line, frozen=True, tag="layout"):
    """How to get a settings file back as it was, where taking its copies out is not enough."""

    path: str
    is_new: bool = False
    digest: str = ""
    """Of the text without the copies. The rest says which of its characters to replace."""
    start: int = 0
    end: int = 0
    text: str = ""


@dataclass
class Lock:
    """All that the lock says."""

    choices: Choices = field(default_factory=Choices)
    records: list[Record] = field(default_factory=list)
    layouts: dict[str, Layout] = field(default_factory=dict)

    @classmethod
    def read(cls, files: RepositoryFiles) -> "Lock":
        """Read a repository's lock. Raises Problem."""
        hint = f"Get it back with `git checkout -- {LOCK}`, or upgrade syncmill if a newer one wrote it."
        try:
            if files.is_link(LOCK):
                raise Unreadable("it is a link")
            lines = files.text(LOCK).split("\n")
        except Unreadable as fault:
            raise Problem(f"cannot use {LOCK}: {fault}", hint) from None
        lock = cls()
        for number, line in enumerate(lines, 1):
            if _NO_RECORD.match(line):
                continue
            try:
                lock._add(msgspec.json.decode(line, type=Choices | Record | Layout))
            except msgspec.DecodeError as error:
                raise Problem(f"cannot use {LOCK}, line {number}: {error}", hint) from None
        return lock

    def _add(self, line: Choices | Record | Layout) -> None:
        if isinstance(line, Choices):
            self.choices = line
        elif isinstance(line, Record):
            self.records.append(line)
        else:
            self.layouts[line.path] = line

    @property
    def text(self) -> str:
        """The file's text, which is empty if there is nothing to record."""
        lines: list[_Line] = [] if self.choices == Choices() else [self.choices]
        records = sorted(set(self.records), key=lambda record: (record.key, record.digest, record.source))
        lines += records
        lines += [self.layouts[path] for path in sorted(self.layouts)]
        body = "".join(f"{msgspec.json.encode(line).decode()}\n" for line in lines)
        return _HEADER + body if body else ""
