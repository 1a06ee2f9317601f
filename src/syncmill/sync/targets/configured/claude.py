"""What Claude Code's settings and variables say about its instructions and memory."""

import os
from dataclasses import replace
from functools import cache
from typing import Any

from syncmill.sync.targets.configured.reader import SettingsReader, fits_glob, setting, strings
from syncmill.sync.targets.configured.setup import MemoryPlace, Setup
from syncmill.sync.targets.description import MemoryStore

_YES = ("1", "true", "yes", "on")
_NO = ("0", "false", "no", "off")
_RULES_FILE = "rules/syncmill.md"


def follow(reader: SettingsReader, usual: Setup) -> Setup:
    """Follow the user's settings now, and those of a project when its memory is asked for."""
    settings = _Settings(reader, usual.directory)
    directory = settings.directory
    excludes = strings(settings.user, "claudeMdExcludes")

    def is_excluded(path: str) -> bool:
        return any(fits_glob(name, glob) for glob in excludes for name in (path, os.path.realpath(path)))

    setup = replace(
        usual,
        directory=directory,
        is_excluded=is_excluded,
        memory=settings.memory([settings.user]),
        memory_in=cache(settings.memory_in),
    )
    if settings.memory_root:
        setup = setup.with_target(
            stores=(MemoryStore(f"{settings.memory_root}/projects/*/memory/**/*.md", project="slug"),),
            project_file=f"{settings.memory_root}/{usual.target.project_file}",
        )
    if is_excluded(os.path.join(directory, usual.target.file)):
        setup = setup.with_target(file=_RULES_FILE)
    return setup


class _Settings:
    """The layers of Claude's settings. In a list of them, the first that has a value wins."""

    def __init__(self, reader: SettingsReader, directory: str) -> None:
        self._reader = reader
        self.user = reader.load(f"{directory}/settings.json")
        self.directory = reader.path(setting(self.user, "env.CLAUDE_CONFIG_DIR", str)) or directory
        if self.directory != directory:  # Claude then takes its settings from there too
            self.user = reader.load(f"{self.directory}/settings.json")
        self.memory_root = reader.path(self._variable([self.user], "CLAUDE_CODE_REMOTE_MEMORY_DIR"))

    def _variable(self, layers: list[Any], name: str) -> str:
        """Read a variable. The `env` of the settings wins over the environment."""
        for layer in layers:
            value = setting(layer, f"env.{name}", object)
            if value is not None:
                return str(value)
        return self._reader.disk.variable(name)

    def memory_in(self, directory: str) -> MemoryPlace:
        """Find the memory of a session that starts in this directory."""
        local = self._reader.load(f"{directory}/.claude/settings.local.json")
        team = self._reader.load(f"{directory}/.claude/settings.json")
        place = self.memory([local, team, self.user])
        without_team = self.memory([local, self.user])
        # A repository that was only cloned must not choose a folder for sync to read and write.
        if place.folder != without_team.folder and not self._is_trusted(directory):
            return place._replace(folder=without_team.folder)
        return place

    def _is_trusted(self, directory: str) -> bool:
        disk = self._reader.disk
        folder = self.directory if disk.variable("CLAUDE_CONFIG_DIR") else disk.home
        projects = setting(self._reader.load(f"{folder}/.claude.json"), "projects", dict) or {}
        accepted = [path for path, project in projects.items() if setting(project, "hasTrustDialogAccepted", bool)]
        return any(f"{directory}/".startswith(f"{path}/") for path in accepted)

    def memory(self, layers: list[Any]) -> MemoryPlace:
        return MemoryPlace(self._is_memory_on(layers), self._memory_folder(layers))

    def _is_memory_on(self, layers: list[Any]) -> bool:
        disabled = self._variable(layers, "CLAUDE_CODE_DISABLE_AUTO_MEMORY").strip().lower()
        if disabled in (*_YES, *_NO):
            return disabled in _NO
        switches = [setting(layer, "autoMemoryEnabled", bool) for layer in layers]
        return next((switch for switch in switches if switch is not None), True)

    def _memory_folder(self, layers: list[Any]) -> str | None:
        named = [self._variable(layers, "CLAUDE_COWORK_MEMORY_PATH_OVERRIDE")]
        named += [setting(layer, "autoMemoryDirectory", str) or "" for layer in layers]
        folder = self._reader.path(next(filter(None, named), None))
        holds_the_home = f"{self._reader.disk.home}/".startswith(os.path.join(folder or "", ""))
        if folder and not holds_the_home:
            return folder
        # Claude takes this name only where its directory has been moved.
        name = self._variable(layers, "CLAUDE_CODE_PROJECT_DIR_NAME")
        if name and self._reader.disk.variable("CLAUDE_CONFIG_DIR"):
            return f"{self.memory_root or self.directory}/projects/{name}/memory"
        return None
