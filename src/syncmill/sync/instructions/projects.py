"""Telling which project a store belongs to."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path

from syncmill.config.schema import Settings
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.instructions.formats import UNKNOWN_PROJECT
from syncmill.sync.instructions.stores import ProjectStores
from syncmill.sync.targets import InstalledTarget
from syncmill.system.checkout import Checkout, find_checkout
from syncmill.system.places import VISIBLE_POOL, state_directory
from syncmill.system.problem import Problem
from syncmill.system.stamp import fitting_names
from syncmill.system.text import slug

SKIPPED_PROJECT = "-"


def matches(disk: Disk, path: str, patterns: Sequence[str]) -> bool:
    """True if the path fits a glob or lies in a directory. A pattern with no slash may fit any part of the path."""
    for pattern in patterns:
        is_anchored = "/" in pattern and not pattern.startswith("*")
        glob = disk.expand(pattern) if is_anchored else f"*/{pattern}"
        if fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*"):
            return True
    return False


def _children(directory: str) -> list[tuple[str, str]]:
    """List each name in a directory, with the part of a slug that it makes."""
    try:
        return [(name, slug(f"/{name}")) for name in os.listdir(directory or "/")]
    except OSError:
        return []


def _main_checkout(directory: str) -> Checkout | None:
    try:
        checkout = find_checkout(Path(directory))
        is_linked_worktree = checkout.common_dir.name == ".git" and checkout.common_dir != checkout.git_dir
        return find_checkout(checkout.common_dir.parent) if is_linked_worktree else checkout
    except Problem:
        return None


class Projects:
    """Finds and remembers projects. A project is the root of its main worktree, or else a plain directory.

    Each lookup may also give UNKNOWN_PROJECT or SKIPPED_PROJECT.
    """

    def __init__(self, disk: Disk, settings: Settings, targets: Sequence[InstalledTarget]) -> None:
        self._disk = disk
        self._settings = settings
        self._gemini = next(target.directory for target in targets if target.name == "gemini")
        self.checkouts: dict[str, Checkout] = {}
        """By its root, each repository that a lookup has met."""
        self.of_directory = cache(self._of_directory)
        self.named_by_slug = cache(self._named_by_slug)
        self.stores = ProjectStores(disk, self)
        self._children = cache(_children)

    def roots(self) -> list[str]:
        """List the repositories met so far, less those that are skipped."""
        return [root for root in self.checkouts if self.of_directory(root) == root]

    def _of_directory(self, directory: str) -> str:
        if directory == UNKNOWN_PROJECT:
            return directory
        directory = self._disk.expand(directory)
        skipped = self._settings.sync.skip_projects
        our_own = self._our_folders()
        if self._settings.workspace.root:
            our_own.append(self._settings.workspace.root)
        if matches(self._disk, directory, (*our_own, *skipped)):
            return SKIPPED_PROJECT
        if not self._disk.is_directory(directory):
            return UNKNOWN_PROJECT

        self._disk.is_directory(f"{directory}/.git")  # for the stamp: it may yet become a repository
        real = os.path.realpath(directory)
        checkout = _main_checkout(directory)
        if checkout is None:
            return real
        root = str(checkout.root)
        # A repository of dotfiles does not make one project of the whole home.
        if root == os.path.realpath(self._disk.home) and real != root:
            return real
        self.checkouts[root] = checkout
        return SKIPPED_PROJECT if matches(self._disk, root, skipped) else root

    def _our_folders(self) -> list[str]:
        """List where workspaces lie by default. What an agent remembers of one is about no project of the user's."""
        return [state_directory(), os.path.join(os.path.realpath(self._disk.home), VISIBLE_POOL)]

    def is_workspace_slug(self, name: str) -> bool:
        return name.startswith(tuple(f"{slug(folder)}-" for folder in self._our_folders()))

    def _named_by_slug(self, name: str) -> list[str]:
        """List the directories whose sessions keep their memory under a slug.

        A slug cannot be reversed, so the directories that fit it are looked for. One that is deep in a repository
        uses that repository's memory, and so is no twin: `app/web` does not stand in the way of `app-web`.
        """
        fitting = list(self._fitting("", name))
        if len(fitting) < 2:
            return fitting
        return [directory for directory in fitting if not self._is_deep_in_repository(directory)] or fitting

    def _is_deep_in_repository(self, directory: str) -> bool:
        real = os.path.realpath(directory)
        return real.startswith(f"{self.of_directory(directory)}/") and not self._disk.exists(f"{real}/.git")

    def _fitting(self, directory: str, rest: str) -> Iterator[str]:
        """Yield the directories below this one that the rest of a slug could name."""
        fits = [(name, part) for name, part in self._children(directory) if f"{rest}-".startswith(f"{part}-")]
        # The project, or its twin, may yet appear here. The home, and all outside it, are too busy to watch whole.
        if directory.startswith(f"{self._disk.home}/"):
            self._disk.exists(directory)
        elif not any(f"{self._disk.home}/".startswith(f"{directory}/{name}/") for name, _ in fits):
            self._disk.exists(fitting_names(directory or "/", rest))
        for name, part in fits:
            if rest != part:
                yield from self._fitting(f"{directory}/{name}", rest[len(part) :])
            elif os.path.isdir(f"{directory}/{name}"):
                yield f"{directory}/{name}"

    @cached_property
    def _gemini_names(self) -> dict[str, str]:
        """Gemini's name for each directory that it has been started in."""
        with suppress(Unreadable, ValueError, LookupError, TypeError, AttributeError):
            listed = json.loads(self._disk.read(f"{self._gemini}/projects.json") or b"")["projects"]
            return {path: name for path, name in listed.items() if re.fullmatch(r"\w[\w.-]*", name)}
        return {}

    def gemini_names_of(self, project: str) -> list[str]:
        """List Gemini's names for the directories of a project."""
        names = []
        for directory, name in self._gemini_names.items():
            if directory == project or self.of_directory(directory) == project:
                names.append(name)
        return names

    def named_by_gemini(self, name: str) -> list[str]:
        """List the directories that Gemini knows by this name."""
        with suppress(Unreadable):
            root = self._disk.read(f"{self._gemini}/tmp/{name}/.project_root")
            if root:
                return [os.fsdecode(root).strip()]
        return [directory for directory, known_as in self._gemini_names.items() if known_as == name]
