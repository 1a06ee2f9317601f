"""The folders in which the installed tools keep skills, commands and subagents."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk
from syncmill.sync.skills.restrictions import OPENCODE_EXTRA_FOLDER
from syncmill.sync.targets import SKILL_SUPPORT, InstalledTarget, named
from syncmill.system.problem import Problem

SourceKind = Literal["skill", "command", "subagent"]

KINDS: tuple[SourceKind, ...] = ("skill", "command", "subagent")
COMMANDS_AS_SKILLS = ("codex", "copilot")
"""These take a command only in the form of a skill."""

_SHARED_SKILLS = "~/.agents/skills"


class Root(NamedTuple):
    """A folder in which the user makes things of one kind."""

    kind: SourceKind
    path: str
    tools: Sequence[str]
    """Those that read it. Its files are in the format of the first."""
    is_main: bool
    """It is Claude Code's or `skills_source`, so its version goes first where several tools have one."""
    is_source: bool
    """The setting `skills_from` does not rule it out."""
    is_skipped: bool
    """This run is not to read it."""
    is_listable: bool
    """What is not found in it is known to be gone."""


class Folders:
    """Finds each tool's folders, by their real paths."""

    def __init__(self, disk: Disk, settings: SyncSettings, places: Sequence[InstalledTarget]) -> None:
        self._disk = disk
        self._settings = settings
        self.directories = {place.name: place.directory for place in places}
        self.installed = {place.name: place for place in places if place.installed and place.name in SKILL_SUPPORT}
        self.claudes_skills = self.of("claude", "skill")[0]
        self.skills_root = os.path.realpath(disk.expand(settings.skills_source or self.claudes_skills))
        if settings.skills_source and not disk.is_directory(self.skills_root):
            raise Problem(
                f"the skills source {settings.skills_source} is not a directory",
                "Correct `sync.skills_source` or AGENT_SYNC_SKILLS_SOURCE. Nothing was changed.",
            )
        self.skill_readers = {tool: self.of(tool, "skill") for tool in self.installed}

    def of(self, tool: str, kind: SourceKind) -> list[str]:
        """List the folders from which a tool reads one kind, the best to write to first."""
        return list(dict.fromkeys(map(os.path.realpath, self._as_written(tool, kind))))

    def readers_of(self, path: str) -> list[str]:
        """List the installed tools that read the folder in which a path lies."""
        readers = []
        for tool in self.installed:
            folders = [folder for kind in KINDS for folder in self.of(tool, kind)]
            if tool == "opencode":
                folders.append(os.path.realpath(self._disk.expand(OPENCODE_EXTRA_FOLDER)))
            if any(path.startswith(f"{folder}/") for folder in folders):
                readers.append(tool)
        return readers

    def own_skills(self, tool: str) -> str:
        """Return the folder of skills in a tool's own directory."""
        return os.path.realpath(f"{self.directories[tool]}/skills")

    def roots(self, kind: SourceKind) -> list[Root]:
        """List the folders in which a source may lie, each once, in the order in which their versions count."""
        settings = self._settings
        written = self._as_written("claude", kind)
        main = {os.path.realpath(written[0])}
        if kind == "skill":
            main.add(self.skills_root)
            written = [self.skills_root, *written, self._disk.expand(_SHARED_SKILLS)]
        written += [folder for tool in self.installed for folder in self._as_written(tool, kind)]
        senders = None if settings.skills_from is None else named(settings, settings.skills_from)
        skipped = named(settings, settings.skip)

        roots: dict[str, Root] = {}
        for folder in written:
            path = os.path.realpath(folder)
            if path in roots:
                continue
            tools = [tool for tool in dict.fromkeys(("claude", *self.installed)) if path in self.of(tool, kind)]
            is_main = path in main
            makers = tools[:1] if "claude" in tools else tools
            is_chosen_source = kind == "skill" and bool(settings.skills_source) and path == self.skills_root
            # Git takes a folder away with its last file. A main folder that is missing may only be unmounted.
            is_emptied = not (is_main or os.path.lexists(folder))
            roots[path] = Root(
                kind,
                path,
                tools,
                is_main,
                is_source=is_chosen_source or senders is None or not senders.isdisjoint(makers),
                is_skipped=not is_main and bool(tools) and skipped.issuperset(tools),
                is_listable=is_emptied or os.access(f"{path}/", os.R_OK | os.X_OK),
            )
        return list(roots.values())

    def _as_written(self, tool: str, kind: SourceKind) -> list[str]:
        support = SKILL_SUPPORT[tool]
        by_kind = {"skill": support.folders, "command": support.commands, "subagent": support.subagents}
        directory = self.directories[tool]
        paths = [pattern if pattern.startswith("~") else f"{directory}/{pattern}" for pattern in by_kind[kind]]
        return [self._disk.expand(path) for path in paths]
