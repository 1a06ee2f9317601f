"""Finding the folders in which a tool keeps each project's memories. One that projects share belongs to none."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from syncmill.sync.disk import Disk
from syncmill.sync.instructions.formats import UNKNOWN_PROJECT
from syncmill.sync.targets import InstalledTarget, MemoryStore
from syncmill.sync.targets.configured.setup import MemoryPlace
from syncmill.system.text import slug

if TYPE_CHECKING:
    from syncmill.sync.instructions.projects import Projects

_EVERY_PROJECT = "*"


class StoreFolder(NamedTuple):
    """A folder of memories, and the projects whose sessions load it."""

    path: str
    owners: frozenset[str]

    @property
    def is_for_all(self) -> bool:
        return _EVERY_PROJECT in self.owners

    @property
    def is_shared(self) -> bool:
        return self.is_for_all or len(self.owners) > 1

    @property
    def project(self) -> str:
        """The one project that its facts are about, or else UNKNOWN_PROJECT."""
        return UNKNOWN_PROJECT if self.is_shared else next(iter(self.owners), UNKNOWN_PROJECT)


class _Layout(NamedTuple):
    """A store's pattern, cut around the name of a project: `parent/NAME/folder/files`."""

    parent: str
    folder: str
    files: str


def layout_of(tool: InstalledTarget, store: MemoryStore) -> _Layout:
    parent, _, below = store.pattern.partition("/*/")
    folder, _, files = below.partition("/")
    return _Layout(os.path.join(tool.directory, parent), folder, files)


def _memory_in(tool: InstalledTarget, directory: str) -> MemoryPlace:
    return tool.setup.memory_in(directory) if tool.setup.memory_in else tool.setup.memory


class ProjectStores:
    """Says whose each folder is, for reading, and which file gets a project's facts, for writing."""

    def __init__(self, disk: Disk, projects: "Projects") -> None:
        self._disk = disk
        self._projects = projects
        self._owners: dict[str, frozenset[str]] = {}
        """By its real path, the projects that load each folder that has been listed."""
        self.notices: list[str] = []

    def folders(self, tool: InstalledTarget, store: MemoryStore) -> list[StoreFolder]:
        """List the folders of a store that the tool loads, as far as the projects are known by now."""
        paths: dict[str, str] = {}
        owners: defaultdict[str, set[str]] = defaultdict(set)
        for path, projects in self._claims(tool, store):
            real = os.path.realpath(path)
            paths.setdefault(real, path)
            owners[real] |= projects
        self._owners |= {real: frozenset(projects) for real, projects in owners.items()}
        return [StoreFolder(path, self._owners[real]) for real, path in paths.items()]

    def _claims(self, tool: InstalledTarget, store: MemoryStore) -> Iterator[tuple[str, set[str]]]:
        """Yield a folder and some projects that load it. Links and settings can lead to one folder many times."""
        layout = layout_of(tool, store)
        default = tool.setup.memory
        directories = self._projects.roots()
        named_by = self._projects.named_by_slug if store.project == "slug" else self._projects.named_by_gemini
        for name in self._disk.names(layout.parent):
            usual = f"{layout.parent}/{name}/{layout.folder}"
            is_there = self._disk.is_directory(usual)
            if not (is_there or tool.setup.memory_in) or self._projects.is_workspace_slug(name):
                continue
            named = named_by(name)
            directories += named
            places = [_memory_in(tool, directory) for directory in named] or [default]
            if is_there and MemoryPlace() in places:
                yield usual, self._projects_of(named)

        if default.is_on and default.folder:
            yield default.folder, {_EVERY_PROJECT}
        for directory in directories:
            place = _memory_in(tool, directory)
            if place.is_on and place.folder and place.folder != default.folder:
                yield place.folder, self._projects_of([directory])

    def _projects_of(self, directories: list[str]) -> set[str]:
        return {self._projects.of_directory(directory) for directory in directories} - {UNKNOWN_PROJECT}

    def private_files(self, tool: InstalledTarget, project: str) -> list[str]:
        """List the files in a tool's memory that this project's sessions load, and no others do."""
        pattern = tool.target.project_file or ""
        place = _memory_in(tool, project)
        if not place.is_on:
            return []
        owners = {project}
        if place.folder:
            files = [os.path.join(place.folder, os.path.basename(pattern))]
            if place.folder == tool.setup.memory.folder:
                owners.add(_EVERY_PROJECT)
        elif "{gemini}" in pattern:
            # Gemini keeps a memory for each directory that it has been started in.
            files = [pattern.replace("{gemini}", name) for name in self._projects.gemini_names_of(project)]
        else:
            files = [pattern.replace("{slug}", slug(project))]
            owners |= self._projects_of(self._projects.named_by_slug(slug(project)))

        private = []
        for file in files:
            path = os.path.join(tool.directory, file)
            folder = os.path.dirname(path)
            if owners.union(self._owners.get(os.path.realpath(folder), ())) == {project}:
                private.append(path)
            else:
                shown = self._disk.short(folder)
                self.notices.append(f"{tool.name} gets no project facts in {shown}: projects share it")
        return private
