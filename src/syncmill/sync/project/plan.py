"""What a sync of a project works with, and what it comes to."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.project.files import File, Files, RepositoryFiles
from syncmill.sync.project.lock import Choices, Lock, Record
from syncmill.sync.project.tools import TOOLS, Kind, Place, Tool, places_of
from syncmill.sync.scanner import SecretScanner

Action = Literal["add", "update", "remove"]


class Subject(NamedTuple):
    """What is copied, and from where."""

    kind: str
    name: str
    source: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class FileCopy(NamedTuple):
    """A file or a folder that a tool should have."""

    subject: Subject
    path: str
    files: Files


class ServerCopy(NamedTuple):
    """A server that a settings file should have."""

    subject: Subject
    place: Place
    entry: ServerEntry


class Step(NamedTuple):
    """A change, as it is reported."""

    action: Action
    path: str
    subject: Subject


class Version(NamedTuple):
    """One side of a disagreement: where it is, and the lines in which it differs."""

    path: str
    lines: list[str]


class Conflict(NamedTuple):
    """Versions between which only a person can choose."""

    text: str
    versions: Sequence[Version]


class Edit(NamedTuple):
    """A file before and after. None stands for no file."""

    before: File | None
    after: File | None


class ProjectPlan:
    """The copies that a repository should have, then the edits that give it them, and the remarks on both."""

    def __init__(self, files: RepositoryFiles, old: Lock, choices: Choices) -> None:
        self.files = files
        self.old = old
        self.new = Lock(choices)
        self.scanner = SecretScanner()
        self.records: dict[tuple[str, str], list[Record]] = {}
        """The lock's records by their keys. A merge may have left several for one."""
        for record in old.records:
            self.records.setdefault(record.key, []).append(record)
        self.tools = [tool for tool in TOOLS if self._is_chosen(tool)]

        self.file_copies: dict[str, FileCopy] = {}
        self.server_copies: dict[tuple[str, str], ServerCopy] = {}
        self.undecided_sources: set[str] = set()
        """The originals that cannot be read. Their copies stay as they are."""
        self.undecided_names: set[tuple[str, str]] = set()
        """The kind and the name of whatever is in dispute. Its copies stay as they are."""

        self.edits: dict[str, Edit] = {}
        self.steps: list[Step] = []
        self.problems: list[str] = []
        self.conflicts: list[Conflict] = []
        self._notices: list[str] = []
        self._refusals: dict[tuple[Subject, str], list[str]] = {}
        self._losses: dict[str, dict[str, None]] = {}

    def _is_chosen(self, tool: Tool) -> bool:
        choices = self.new.choices
        if tool.name in choices.skip:
            return False
        if tool.name in choices.also:
            return True
        if choices.only:
            return tool.name in choices.only
        if not tool.only_with:
            return True
        return not all(map(self.is_copy, self.files.below(tool.only_with).values()))

    def writes_for(self, name: str) -> bool:
        return any(tool.name == name for tool in self.tools)

    def sources_of(self, kind: Kind) -> list[Place]:
        """List the places in which originals are looked for."""
        return [place for place in places_of(kind) if place.owner not in self.new.choices.skip]

    def is_copy(self, path: str) -> bool:
        """Whether a file is a copy, or lies in a folder that is one."""
        while path and (path, "") not in self.records:
            path = os.path.dirname(path)
        return bool(path)

    def is_undecided(self, record: Record) -> bool:
        return record.source in self.undecided_sources or (record.kind, record.name) in self.undecided_names

    def leave_unread(self, path: str, fault: object) -> None:
        """Name a file that cannot be read, and keep whatever was made from it."""
        self.undecided_sources.add(path)
        text = f"{path} is left alone: {fault}"
        if text not in self.problems:
            self.problems.append(text)

    def want(self, subject: Subject, path: str, files: Files) -> None:
        """Ask for a copy, unless another has its path."""
        other = self.file_copies.setdefault(path, FileCopy(subject, path, files)).subject
        if other != subject:
            self.notice(f"{subject} is not copied to {path}, which {other} has")

    def edit(self, path: str, after: File | None) -> None:
        """Plan a file's new content. Raises Unreadable."""
        before = self.files.read(path)
        if before == after:
            self.edits.pop(path, None)
        else:
            self.edits[path] = Edit(before, after)

    def notice(self, text: str) -> None:
        self._notices.append(text)

    def refuse(self, subject: Subject, tool: str, why: object) -> None:
        """Note that a tool does not get something."""
        self._refusals.setdefault((subject, str(why)), []).append(tool)

    def lose(self, subject: Subject, settings: Sequence[str]) -> None:
        """Note the settings that a copy lacks."""
        for setting in settings:
            self._losses.setdefault(f"{subject.kind}s lack `{setting}`", {})[subject.name] = None

    @property
    def notices(self) -> list[str]:
        notices = list(self._notices)
        for (subject, why), tools in self._refusals.items():
            notices.append(f"{subject} is not for {', '.join(tools)}: {why}")
        for loss, names in self._losses.items():
            notices.append(f"some copies of these {loss}: {', '.join(names)}")
        for link in self.files.unfollowed:
            notices.append(f"{link} is not followed: it is a link to something that the repository does not hold")
        return list(dict.fromkeys(notices))

    @property
    def has_problems(self) -> bool:
        return bool(self.problems or self.conflicts)
