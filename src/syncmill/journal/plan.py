"""Plans: what each path is now and what it should become, with both contents kept."""

import hashlib
import os
import shutil
import stat
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal

from msgspec import Struct

from syncmill.system import files
from syncmill.system.letter_case import is_spelled_so
from syncmill.system.problem import Problem
from syncmill.system.text import name_some


class Content(Struct, frozen=True):
    """What is at a path. The digest names a file's bytes, or a link's target."""

    kind: Literal["file", "link", "directory", "special"]
    mode: int = 0
    digest: str = ""


class Change(Struct, frozen=True):
    """What a path is before and after.

    None stands for an absent path. A directory is removed only if it is empty by then.
    """

    path: bytes
    before: Content | None
    after: Content | None

    @property
    def is_of_a_file(self) -> bool:
        """True if either side is something other than a directory."""
        return any(side and side.kind != "directory" for side in (self.before, self.after))

    def reversed(self) -> "Change":
        return Change(self.path, self.after, self.before)


class InTheWay(Problem):
    """A plan would have to overwrite files that it knows nothing of."""

    def __init__(self, paths: list[bytes]) -> None:
        super().__init__(
            f"files that git ignores are in the way: {name_some(sorted(set(paths)))}",
            "Move them aside and try again. Nothing was changed.",
        )


def is_directory(content: Content | None) -> bool:
    return content is not None and content.kind == "directory"


def parents(path: bytes) -> list[bytes]:
    """List the directories that lead to a path, the outermost first."""
    parts = path.split(b"/")
    return [b"/".join(parts[:length]) for length in range(1, len(parts))]


def look(root: Path, path: bytes, exact: Collection[bytes] = ()) -> Content | None:
    """Return what is at a path. Nothing is, below a link or a file, or if a path in `exact` has another case there."""
    if path in exact and not is_spelled_so(root, path):
        return None
    target = root / os.fsdecode(path)
    try:
        if not all(stat.S_ISDIR(os.lstat(root / os.fsdecode(parent)).st_mode) for parent in parents(path)):
            return None
        mode = target.lstat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISLNK(mode):
        return Content("link", 0, hashlib.sha256(os.fsencode(os.readlink(target))).hexdigest())
    if not stat.S_ISREG(mode):
        return Content("directory" if stat.S_ISDIR(mode) else "special", stat.S_IMODE(mode))
    with target.open("rb") as file:
        return Content("file", stat.S_IMODE(mode), hashlib.file_digest(file, "sha256").hexdigest())


class Plan:
    """Changes to the files under one root, which are not made yet."""

    def __init__(self, root: Path, directory: Path) -> None:
        self.root = root
        self.directory = directory
        """Holds every content that the changes name, by digest."""
        self.changes: list[Change] = []
        self.respelt: Collection[bytes] = ()
        """The paths of renames that change only case. Set it before looking at them."""

    @property
    def files(self) -> list[bytes]:
        """The paths that change, without those that are only directories."""
        return [change.path for change in self.changes if change.is_of_a_file]

    def keep(self, root: Path, path: bytes) -> Content | None:
        """Look at a path, and keep a copy of what is there."""
        found = look(root, path, self.respelt)
        source = root / os.fsdecode(path)
        if found is None or not found.digest:
            return found
        if found.kind == "link":
            return Content("link", 0, self.keep_bytes(os.fsencode(os.readlink(source))))
        # Named after the copy, in case the file changes meanwhile.
        copy = Path(shutil.copyfile(source, self.directory / "incoming"))
        with copy.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        copy.replace(self.directory / digest)
        return Content("file", found.mode, digest)

    def keep_bytes(self, content: bytes) -> str:
        """Keep a content, and return its digest."""
        digest = hashlib.sha256(content).hexdigest()
        (self.directory / digest).write_bytes(content)
        return digest

    def read(self, content: Content) -> bytes:
        return (self.directory / content.digest).read_bytes()

    def set_changes(self, changes: Mapping[bytes, Change]) -> None:
        """Take these changes, with the directories that they need, or refuse if something is in the way."""
        planned = {path: change for path, change in changes.items() if change.before != change.after}
        obstacles = []
        for change in list(planned.values()):
            if change.after is None:
                continue
            obstacles += self._plan_parents(change.path, planned)
            if is_directory(change.before) and not is_directory(change.after):
                obstacles += [path for path in self._paths_inside(change.path) if path not in planned]
        if obstacles:
            raise InTheWay(obstacles)
        self.changes = [change for _, change in sorted(planned.items()) if change.before != change.after]

    def _plan_parents(self, path: bytes, planned: dict[bytes, Change]) -> list[bytes]:
        """Add the directories that a path needs to `planned`, and return the parents that are in the way."""
        obstacles = []
        for parent in parents(path):
            change = planned.get(parent)
            if change and is_directory(change.after):
                continue
            found = change.before if change else look(self.root, parent, self.respelt)
            is_removed = change is not None and change.after is None
            if found is None or is_removed:
                directory = found if is_directory(found) else _new_directory()
                planned[parent] = Change(parent, found, directory)
            elif not is_directory(found):
                obstacles.append(parent)
        return obstacles

    def _paths_inside(self, directory: bytes) -> list[bytes]:
        inside = (self.root / os.fsdecode(directory)).rglob("*")
        return [os.fsencode(path.relative_to(self.root)) for path in inside]

    def flush(self) -> None:
        """Have the former contents reach the disk, since they will soon be the only copy."""
        digests = {change.before.digest for change in self.changes if change.before}
        for digest in digests - {""}:
            files.flush(self.directory / digest)
        files.flush(self.directory)


def _new_directory() -> Content:
    """Return a directory with the mode that `mkdir` would give it. The umask can be read only by setting it."""
    umask = os.umask(0o022)
    os.umask(umask)
    return Content("directory", 0o777 & ~umask)
