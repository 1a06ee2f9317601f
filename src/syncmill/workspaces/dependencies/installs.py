"""Sorting what an agent changed in its dependencies into what stays with its candidate and what is put back.

A package stays if the candidate declares it anew, or if such a package needs it. So does a regenerated client.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from syncmill.model import GeneratedClient
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.clients import GeneratorSearch
from syncmill.workspaces.dependencies.declarations import (
    canonical,
    declared,
    is_generated_lock_file,
    is_lock_file,
    redeclared,
)
from syncmill.workspaces.dependencies.listing import FOLDER, Listing, differences, is_cache, is_record, size_of
from syncmill.workspaces.dependencies.packages import Package, Packages, with_their_needs

_NODE_PROGRAM = regex(r"(^|/)\.bin/[^/]+$")


class Change(NamedTuple):
    """One dependency folder of a workspace, as it was made and as an agent has left it."""

    root: Path
    before: Listing
    after: Listing
    original: Path | None
    """The user's folder that it is a copy of, if it is one."""


@dataclass
class Installs:
    """What becomes of an agent's changes. The paths are those within each dependency folder, by that folder's name."""

    kept: dict[str, list[str]] = field(default_factory=dict)
    """A path that is no longer there stays removed."""
    generated: list[GeneratedClient] = field(default_factory=list)
    put_back: set[str] = field(default_factory=set)
    """The names of packages, and the paths of files that belong to none."""


class InstallSorter:
    """Decides on the changes to the dependencies that came with one candidate."""

    def __init__(self, store: Store, trees: Trees, base: str, commit: str, changes: Mapping[str, Change]) -> None:
        self._trees = trees
        self._commit = commit
        self._changes = changes
        self._after = {name: Packages(change.root, change.after) for name, change in changes.items()}
        self._before = {
            name: Packages(change.original or change.root, change.before) for name, change in changes.items()
        }
        changed = trees.changed(base, commit)
        requirements = redeclared(trees, base, commit, filter(is_lock_file, changed))
        self._wanted = with_their_needs(requirements, list(self._after.values()))
        self._unwanted = with_their_needs(requirements, list(self._before.values()))
        self._search = GeneratorSearch(store, trees, commit, changed)
        self._installs = Installs()

    def sort(self) -> Installs:
        for name in self._changes:
            if kept := self._sort_folder(name):
                self._installs.kept[name] = kept
        return self._installs

    def _sort_folder(self, folder: str) -> list[str]:
        """Return the paths that stay in one folder."""
        change = self._changes[folder]
        touched: dict[str, list[str]] = {}
        loose = []
        for path in differences(change.before, change.after):
            if is_cache(path) or change.after.get(path, change.before.get(path)) == FOLDER:
                continue
            owner = self._after[folder].owner(path) or self._before[folder].owner(path)
            if owner and not _NODE_PROGRAM.search(path):
                touched.setdefault(owner.place, []).append(path)
            else:
                loose.append(path)

        kept = []
        names = []
        for place, paths in touched.items():
            old = self._before[folder].by_place.get(place)
            new = self._after[folder].by_place.get(place)
            versions = [package for package in (old, new) if package]
            if self._is_declared(folder, old, new) or (new and self._is_generated(folder, new, paths)):
                kept += [path for package in versions for path in package.paths]
                names.append(versions[0].name)
            elif not _is_only_reinstalled(change, versions[0], paths):
                self._installs.put_back.add(versions[0].name)
        return kept + self._sort_loose_files(folder, loose, names)

    def _is_declared(self, folder: str, old: Package | None, new: Package | None) -> bool:
        """True if a package came, went or changed its version as the candidate's manifests ask."""
        if new is None:
            return old is not None and canonical(old.name) in self._unwanted
        if canonical(new.name) not in self._wanted:
            return False
        # The set-up installs it again by itself.
        if old and not self._changes[folder].original:
            return True
        is_patched = old is not None and old.version == new.version
        return not is_patched and self._after[folder].is_as_installed(new)

    def _is_generated(self, folder: str, package: Package, paths: list[str]) -> bool:
        old = self._before[folder].by_place.get(package.place)
        if package.version or (old and old.version):
            return False
        if not package.name.startswith(".") and canonical(package.name) in self._all_declared:
            return False
        root = self._changes[folder].root
        label = os.path.join(folder, package.paths[0])
        generated = self._search.explain(package.name, label, [root / path for path in paths])
        if generated:
            self._installs.generated.append(generated)
        return generated is not None

    @cached_property
    def _all_declared(self) -> set[str]:
        manifests = filter(is_lock_file, self._trees.files(self._commit))
        return {canonical(requirement.name) for requirement in declared(self._trees, self._commit, manifests)}

    def _sort_loose_files(self, folder: str, paths: list[str], kept_packages: list[str]) -> list[str]:
        """Of the files that belong to no package, return those that the kept packages came with."""
        change = self._changes[folder]
        holds_packages = bool(self._after[folder].by_place or self._before[folder].by_place)
        kept = []
        for path in paths:
            whole_path = os.path.join(folder, path).strip("/")
            if _NODE_PROGRAM.search(path):
                stays = _starts_one_of(change.root / path, kept_packages)
            elif is_record(whole_path) or (not path and is_generated_lock_file(folder)):
                stays = bool(self._wanted)
            else:
                stays = self._is_stored_package(change, path)
                if not stays:
                    self._installs.put_back.add(whole_path if holds_packages else folder)
            if stays:
                kept.append(path)
        return kept

    def _is_stored_package(self, change: Change, path: str) -> bool:
        """True for a new package's file in a folder from which the tools take only what a lock file names."""
        is_store = change.root.name == "vendor" or change.root.parent.name == ".yarn"
        if not (is_store and self._wanted):
            return False
        return path not in change.before or path == "modules.txt" or path not in change.after


def _is_only_reinstalled(change: Change, package: Package, paths: list[str]) -> bool:
    """True if an installer wrote a package again as it was, which is not worth naming."""
    if not any(os.path.basename(path) in ("package.json", "RECORD") for path in paths):
        return False
    if package.is_local:  # each `uv add` installs the project again
        return True
    pairs = [(change.before.get(path, FOLDER), change.after.get(path, FOLDER)) for path in paths]
    return all(FOLDER not in (old, new) and size_of(old) == size_of(new) for old, new in pairs)


def _starts_one_of(program: Path, packages: list[str]) -> bool:
    """True if a link or a script in `.bin` leads into one of these packages."""
    if program.is_symlink():
        text = os.readlink(program)
    elif program.is_file():
        text = os.fsdecode(program.read_bytes())
    else:
        return False
    return any(f"/{name}/" in text for name in packages)
