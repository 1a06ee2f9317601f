"""Telling which project a store belongs to."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path

from syncmill.config.schema import Settings
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.instructions.formats import UNKNOWN_PROJECT
from syncmill.sync.targets import InstalledTarget
from syncmill.system.checkout import Checkout, find_checkout
from syncmill.system.places import state_directory
from syncmill.system.problem import Problem
from syncmill.system.text import slug

SKIPPED_PROJECT = "-"


def matches(disk: Disk, path: str, patterns: tuple[str, ...]) -> bool:
    """A glob or a directory. One with no slash is matched against each part of the path."""
    anchored = [disk.expand(each) if "/" in each and not each.startswith("*") else f"*/{each}" for each in patterns]
    return any(fnmatchcase(path, each) or fnmatchcase(path, f"{each}/*") for each in anchored)


def _children(directory: str) -> list[tuple[str, str]]:
    try:
        return [(name, slug(f"/{name}")) for name in os.listdir(directory or "/")]
    except OSError:
        return []


class Projects:
    """A project is the root of its main worktree, or else a plain directory."""

    def __init__(self, disk: Disk, settings: Settings, places: list[InstalledTarget]) -> None:
        self._disk, self._settings = disk, settings
        self._gemini = next(place.directory for place in places if place.name == "gemini")
        self.checkouts: dict[str, Checkout] = {}
        self.of_directory = cache(self._of_directory)
        self._children = cache(_children)

    def _of_directory(self, directory: str) -> str:
        if directory == UNKNOWN_PROJECT:
            return directory
        directory = self._disk.expand(directory)
        ours = (state_directory(), *filter(None, [self._settings.workspace.root]))
        if matches(self._disk, directory, (*ours, *self._settings.sync.skip_projects)):
            return SKIPPED_PROJECT
        if not self._disk.is_directory(directory):
            return UNKNOWN_PROJECT
        self._disk.is_directory(f"{directory}/.git")
        try:
            checkout = find_checkout(Path(directory))
            if checkout.common_dir.name == ".git" and checkout.common_dir != checkout.git_dir:
                checkout = find_checkout(checkout.common_dir.parent)
        except Problem:
            return os.path.realpath(directory)
        # A repository of dotfiles does not make one project of the whole home.
        if str(checkout.root) == os.path.realpath(self._disk.home) != os.path.realpath(directory):
            return os.path.realpath(directory)
        self.checkouts[str(checkout.root)] = checkout
        return (
            SKIPPED_PROJECT
            if matches(self._disk, str(checkout.root), self._settings.sync.skip_projects)
            else str(checkout.root)
        )

    def of_slug(self, name: str) -> str:
        """A slug cannot be reversed, so the directories that fit it are looked for. Two are as bad as none."""
        if name.startswith(slug(state_directory()) + "-"):
            return SKIPPED_PROJECT
        found = {self.of_directory(directory) for directory in self._fitting("", name)}
        return found.pop() if len(found) == 1 else UNKNOWN_PROJECT

    def _fitting(self, directory: str, rest: str) -> Iterator[str]:
        fits = [(name, part) for name, part in self._children(directory) if f"{rest}-".startswith(f"{part}-")]
        # The project, or its twin, may yet appear here. The home and what is above it change too often to watch.
        if not fits or directory.startswith(f"{self._disk.home}/"):
            self._disk.exists(directory or "/")
        for name, part in fits:
            if rest != part:
                yield from self._fitting(f"{directory}/{name}", rest[len(part) :])
            elif os.path.isdir(f"{directory}/{name}"):
                yield f"{directory}/{name}"

    @cached_property
    def gemini_names(self) -> dict[str, str]:
        """Gemini's name for each directory that it has been started in."""
        with suppress(Unreadable, ValueError, LookupError, TypeError, AttributeError):
            listed = json.loads(self._disk.read(f"{self._gemini}/projects.json") or b"")["projects"]
            return {path: name for path, name in listed.items() if re.fullmatch(r"\w[\w.-]*", name)}
        return {}

    def of_gemini_name(self, name: str) -> str:
        with suppress(Unreadable):
            if root := self._disk.read(f"{self._gemini}/tmp/{name}/.project_root"):
                return self.of_directory(os.fsdecode(root).strip())
        return self.of_directory(
            next((path for path, each in self.gemini_names.items() if each == name), UNKNOWN_PROJECT)
        )
