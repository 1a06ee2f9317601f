"""The files of a repository as every clone has them: nothing that git ignores, and nothing behind a link out of it."""

import os
import stat
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from syncmill.sync.disk import Unreadable, decode
from syncmill.sync.link.folder import Folder
from syncmill.sync.markdown import normalised
from syncmill.sync.records import digest
from syncmill.system.checkout import find_checkout
from syncmill.system.git import Git

_LITTER = frozenset({"__pycache__", ".DS_Store", "node_modules", ".venv"})


class File(NamedTuple):
    """All that git keeps of a file."""

    content: bytes
    is_executable: bool = False

    @property
    def text(self) -> str:
        """The content with plain line ends and no byte order mark. Raises Unreadable."""
        return normalised(decode(self.content))


Files = dict[str, File]
"""By the path from the repository's root."""


def digest_of(files: Files) -> str:
    """Hash some files without their line ends, which git may change in a checkout."""
    parts: list[str | bytes] = []
    for path, file in sorted(files.items()):
        parts += [path, file.content.replace(b"\r\n", b"\n"), "x" if file.is_executable else ""]
    return digest(*parts)


class RepositoryFiles:
    """Lists and reads a repository's files, each named by its path from the root."""

    def __init__(self, directory: Path) -> None:
        self._folder = Folder(find_checkout(directory).root)
        self.root = self._folder.root
        self._git = Git(self.root)
        self.shared = self._listed("--exclude-standard")
        """The files that git tracks, or would add."""
        # One person's own ignore rules must not hide a copy from the next sync.
        self._unignored = self._listed("--exclude-per-directory=.gitignore")
        self.unfollowed: list[str] = []
        """The links that were passed over."""

    def _listed(self, exclusion: str) -> dict[str, None]:
        names = self._git("ls-files", "-z", "--cached", "--others", exclusion).split(b"\0")
        paths = sorted(map(os.fsdecode, filter(None, names)))
        # The lock could not hold a name that is not UTF-8.
        named = (path for path in paths if path == path.encode(errors="replace").decode())
        return dict.fromkeys(path for path in named if _LITTER.isdisjoint(path.split("/")))

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def is_link(self, path: str) -> bool:
        """Whether a path is a link, or lies behind one."""
        return self._folder.is_link(path)

    def real(self, path: str) -> str | None:
        """Return the path to which any links lead, or None if they lead out of the repository."""
        if not self._folder.is_inside(path):
            return None
        return os.path.relpath(os.path.realpath(self.root / path), self.root)

    def find(self, path: str) -> str | None:
        """Return the real path of a shared file, or None if there is none."""
        real = self.real(path)
        if real in self.shared and (self.root / real).is_file():
            return real
        if self.exists(path) and self.is_link(path):
            self.unfollowed.append(path)
        return None

    def below(self, folder: str, above: Collection[str] = ()) -> dict[str, str]:
        """Return the real path of each shared file in a folder, by its path from that folder."""
        real = self.real(folder)
        if real is None and self.exists(folder):
            self.unfollowed.append(folder)
        if real is None or real in above:
            return {}
        found: dict[str, str] = {}
        for path in _inside(real, self.shared):
            name = path.removeprefix(f"{real}/")
            if self.is_link(path) and self.real(path) and (self.root / path).is_dir():
                linked = self.below(path, (*above, real))
                found |= {f"{name}/{inner}": file for inner, file in linked.items()}
            elif file := self.find(path):
                found[name] = file
        return found

    def read(self, path: str) -> File | None:
        """Read a file, or return None if there is none. Raises Unreadable."""
        if not self._folder.is_inside(path):
            raise Unreadable("it is a link out of the repository")
        content = self._folder.disk.read(str(self.root / path))
        if content is None:
            return None
        return File(content, bool((self.root / path).stat().st_mode & stat.S_IXUSR))

    def text(self, path: str) -> str:
        """Read a file's text, which is empty if there is no file. Raises Unreadable."""
        file = self.read(path)
        return file.text if file else ""

    def at(self, path: str) -> Files:
        """Read the file at a path, or those in the folder there that .gitignore leaves. Raises Unreadable."""
        paths = _inside(path, self._unignored) if (self.root / path).is_dir() else [path]
        found = {}
        for name in paths:
            if self.is_link(name):
                raise Unreadable(f"{name} is a link")
            if file := self.read(name):
                found[name] = file
        return found

    def ignored(self, paths: Collection[str]) -> dict[str, bool]:
        """Return those of the paths that git ignores, each with whether the repository's own rules say so."""
        asked = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths if not self.is_link(path))
        fields = self._git.attempt("check-ignore", "-z", "-v", "--stdin", stdin=asked).stdout.split(b"\0")
        ignored = {}
        for start in range(0, len(fields) - 1, 4):
            rules, _line, pattern, path = map(os.fsdecode, fields[start : start + 4])
            if not pattern.startswith("!"):
                is_teams = os.path.basename(rules) == ".gitignore" and not os.path.isabs(rules)
                ignored[path.removeprefix("./")] = is_teams
        return ignored


def _inside(folder: str, paths: Collection[str]) -> list[str]:
    prefix = f"{folder}/"
    return [path for path in paths if path.startswith(prefix)]
