"""Learning which files the set-up commands read, so that they run again when those change, and only then.

The access times of the tracked files and folders are put back before the set-up, and read afterwards.
"""

import filecmp
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from syncmill.snapshots.trees import Blob, Trees
from syncmill.system import files
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.declarations import is_generated_lock_file, is_lock_file
from syncmill.workspaces.dependencies.listing import FOLDER, Listing, size_of
from syncmill.workspaces.dependencies.relocate import signature
from syncmill.workspaces.git.setup_changes import GitWatch
from syncmill.workspaces.included.inclusions import read_text
from syncmill.workspaces.workspace import Workspace

_LONG_AGO_NS = 10**17
_NODE_MODULE = regex(r"\.([cm]?[jt]sx?|json)$")
_UPWARD_PATH = regex(r"(?<![\w./])\.\./[\w./@+-]+")
_PROSE = regex(r"\.(md|rst)$|LICEN[CS]E|README")
# A tool looks for its settings by a name that it has built in, and a look that finds nothing leaves no trace.
_SETTINGS = regex(r"\..+|.*\.config\..*|.*\.(toml|cfg|ini|gyp|mk)|[jt]sconfig.*\.json|(GNUm|[Mm])akefile|build\.rs")


class OtherInputs(Struct):
    """What a set-up can read besides the tracked files, each as a text that changes when it does."""

    included: dict[str, str]
    variables: dict[str, str]
    history: str


class SetupSources(Struct):
    """The files that a set-up ran on, and which of them it used."""

    tracked: dict[str, Blob]
    other_inputs: OtherInputs
    read: set[str]
    """Tracked and included files."""
    listed: set[str]
    """Folders, of which the root is the empty one."""
    reads_history: bool
    is_guessed: bool = False
    """Reads could not be seen, so that every file counts."""
    siblings: dict[str, str] = {}
    """What it names beside the checkout, by its real path, each with the signature that it had."""

    def builds_from(self, paths: Iterable[str]) -> bool:
        """True if the set-up is known to read one of these files, other than for what to install."""
        read = [path for path in paths if path in self.read and not _PROSE.search(path)]
        return not self.is_guessed and not all(map(is_lock_file, read))

    def have_changed(self, trees: Trees, commit: str, now: OtherInputs, commands: Sequence[str]) -> bool:
        """True if the set-up might make something else of this commit. `commands` has their scripts' texts too."""
        tracked = trees.files(commit)
        before = self.other_inputs
        changed = _changed(self.tracked, tracked) | _changed(before.included, now.included)
        if changed & self.read or any(map(is_lock_file, changed)):
            return True
        if any(signature(Path(path)) != was for path, was in self.siblings.items()):
            return True
        if self.reads_history and before.history != now.history:
            return True
        come_or_gone = _with_folders([*self.tracked, *before.included]) ^ _with_folders([*tracked, *now.included])
        if any(os.path.dirname(path) in self.listed for path in come_or_gone):
            return True
        # A script can test for a file, or for its mode, without reading it.
        tested = {path for path in changed - come_or_gone if _mode(self.tracked, path) != _mode(tracked, path)}
        names = {os.path.basename(path) for path in come_or_gone | tested}
        if any(map(_SETTINGS.fullmatch, names)):
            return True
        # Node finds a module by a path that lacks its extension.
        names |= {f"/{Path(name).stem}" for name in names if _NODE_MODULE.search(name)}
        return self._mentions(names | _changed(before.variables, now.variables), trees, commands)

    def _mentions(self, words: Collection[str], trees: Trees, commands: Sequence[str]) -> bool:
        """True if one of the words is in the commands, or in a file that they read."""
        if not words:
            return False
        blobs = [self.tracked[path] for path in self.read if path in self.tracked and not is_generated_lock_file(path)]
        trees.preload(blobs)
        choices = "|".join(map(re.escape, words))
        pattern = re.compile(rf"(?:(?<![\w.-])|(?=/))({choices})(?![\w-])")
        return any(map(pattern.search, [*commands, *map(trees.text, blobs)]))


def _changed(old: Mapping[str, object], new: Mapping[str, object]) -> set[str]:
    return {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


def _mode(tracked: Mapping[str, Blob], path: str) -> str:
    return tracked[path].mode if path in tracked else ""


def _with_folders(paths: Iterable[str]) -> set[str]:
    """Return the paths and every folder that holds one, down to the root."""
    found = {""}
    for path in paths:
        while path not in found:
            found.add(path)
            path = os.path.dirname(path)
    return found


class ReadWatch:
    """Watches one run of the set-up in a workspace. Make it just before the first command."""

    def __init__(
        self, workspace: Workspace, tracked: Mapping[str, Blob], other_inputs: OtherInputs, commands: Sequence[str]
    ) -> None:
        self._root = workspace.directory
        self._place = workspace.place
        self._commands = commands
        self._tracked = dict(tracked)
        self._other_inputs = other_inputs
        self._files = {*tracked, *other_inputs.included}
        self._folders = _with_folders(self._files) - self._files
        refs = (self._root / ".git/packed-refs", *self._root.glob(".git/refs/**/*"))
        self._refs = [path for path in refs if path.is_file()]
        # Every git command reads HEAD, so that says something only where it alone holds the commit.
        if not (self._root / ".git/HEAD").read_bytes().startswith(b"ref:"):
            self._refs.append(self._root / ".git/HEAD")
        self.git = GitWatch(self._root / ".git")
        self._index = self._root / ".git/index"
        self._sees_reads = access_times_move(workspace.state)
        if self._sees_reads:
            for path in (*(self._root / name for name in self._files | self._folders), *self._refs, self._index):
                _put_access_time_back(path)

    def sources(self) -> SetupSources:
        """Say what the set-up read. Call it before anything else reads the workspace."""
        sources = self._sources_inside()
        sources.siblings = {str(path): signature(path) for path in self._named_siblings(sources)}
        return sources

    def _named_siblings(self, sources: SetupSources) -> set[Path]:
        """Find what the commands, and the files that they read, name beside the checkout. No read shows there."""
        texts = [(self._root, command) for command in self._commands]
        for name in sources.read:
            path = self._root / name
            if not _PROSE.search(name) and (text := read_text(path)):
                texts.append((path.parent, text))
        found = set()
        for folder, text in texts:
            for relative in set(_UPWARD_PATH.findall(text)):
                real = Path(os.path.realpath(folder / relative))
                if real.exists() and not (real.is_relative_to(self._place) or self._place.is_relative_to(real)):
                    found.add(real)
        return found

    def _sources_inside(self) -> SetupSources:
        if not self._sees_reads:
            return SetupSources(
                self._tracked, self._other_inputs, self._files, self._folders, reads_history=True, is_guessed=True
            )
        read = {name for name in self._files if _was_read(self._root / name)}
        listed = {name for name in self._folders if _was_read(self._root / name)}
        for name, blob in self._tracked.items():
            # A link may be copied unread, and so may an empty file.
            is_empty = name not in read and os.path.dirname(name) in listed and not (self._root / name).lstat().st_size
            if is_empty or not blob.is_regular_file:
                read.add(name)
        if _was_read(self._index):  # as by `git ls-files`
            listed = self._folders
        return SetupSources(self._tracked, self._other_inputs, read, listed, any(map(_was_read, self._refs)))

    def cloned(self, sources: SetupSources, made: Mapping[Path, Listing]) -> set[str]:
        """Name the files that the set-up copied without reading them, by a hard link or by sharing disk blocks."""
        by_name_and_size: dict[tuple[str, int], list[str]] = {}
        cloned = set()
        for name in self._files - sources.read:
            status = (self._root / name).lstat()
            if status.st_nlink > 1:
                cloned.add(name)
            elif status.st_size:
                by_name_and_size.setdefault((os.path.basename(name), status.st_size), []).append(name)
        for root, listing in made.items():
            for path, description in listing.items():
                if description == FOLDER:
                    continue
                alike = by_name_and_size.get((os.path.basename(path) or root.name, size_of(description)), [])
                cloned.update(name for name in alike if _same_content(root / path, self._root / name))
        return cloned


def _same_content(copy: Path, original: Path) -> bool:
    return copy.is_file() and filecmp.cmp(copy, original, shallow=False)


def access_times_move(folder: Path) -> bool:
    """True if reading a file and listing a folder both leave a trace on this folder's disk."""
    with files.scratch_directory(folder) as scratch:
        probe = scratch / "probe"
        probe.write_bytes(b"probe")
        _put_access_time_back(probe)
        _put_access_time_back(scratch)
        probe.read_bytes()
        os.listdir(scratch)
        return _was_read(probe) and _was_read(scratch)


def _put_access_time_back(path: Path) -> None:
    """Give a file an access time before its last change, since most systems move no later one."""
    if os.path.lexists(path):
        os.utime(path, ns=(_LONG_AGO_NS, path.lstat().st_mtime_ns), follow_symlinks=False)


def _was_read(path: Path) -> bool:
    """True if a file was read, replaced or removed since its access time was put back."""
    return not os.path.lexists(path) or path.lstat().st_atime_ns != _LONG_AGO_NS
