"""Making the paths in a variable or a file lead to a workspace, where they led to the checkout."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from syncmill.system.git import Git
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.inventory import is_virtual_environment
from syncmill.workspaces.dependencies.relocate import Moves

# A path begins after no character of a name, or after a compiler's `-I`. In a URL, it begins at the last slash.
_START = regex(r"(?:(?<![\w.~})-])|(?<=(?<![\w-])-[A-Z]))(~|\$HOME|\$\{HOME\})?(?=/[^/\s])")
# A name may end at any of these, or hold it.
_END = regex(r"[\s\"'`:,;)\]}>?#&=|\\]|\.(?=\s|$)|$")
_PATH_MAX = 1024
_ENDINGS_MAX = 8
_SCHEME = regex(r"([\w+]*):/*$")
_PLACEHOLDER = regex(rb"(?:^|/)(?:\.(?:git)?keep|\.gitignore|README[.\w]*)$")
_BUILD_FOLDER = regex(r"[._]?build(dir|-.+)?|cmake-build-.+|dist|out|target|\.next|\.output")
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


class Mention(NamedTuple):
    """A path into the checkout, and its place in a text."""

    start: int
    end: int
    path: Path
    """Spelled with the checkout's real path."""
    scheme: str
    """That of the URL which holds it, if one does."""

    @property
    def is_database(self) -> bool:
        return self.scheme.startswith("sqlite") or self.path.suffix in _DATABASE_SUFFIXES


class Redirect:
    """Rewrites the paths that lead to the checkout, however they are spelled.

    What git ignores and the workspace lacks, such as a folder of data, is still the user's. A build is not,
    since broken code would pass on it.
    """

    def __init__(self, moves: Moves) -> None:
        self._moves = moves
        self._real_path = cache(_real_path)

    def __call__(self, text: str, *, always: bool = False) -> str:
        """Return a text with its paths rewritten. With `always`, none stays the user's."""
        pieces = []
        done = 0
        for mention in self.mentions(text):
            ours = self.moved(mention.path)
            # A database is written to, even by a reader.
            if not (always or mention.is_database) and self.lacks(mention.path):
                continue
            _make_folder(mention.path, ours)
            written = quote(str(ours)) if mention.scheme == "file" else str(ours)
            if text[mention.end - 1] == "/":
                written += "/"
            pieces += [text[done : mention.start], written]
            done = mention.end
        return "".join([*pieces, text[done:]])

    def moved(self, path: Path) -> Path:
        """Return the place in the workspace of a path that `locate` gave."""
        return Path(self._moves(str(path)))

    def lacks(self, path: Path) -> bool:
        """True if the workspace lacks a path that `locate` gave, because git ignores it, and it is no build."""
        return _only_the_user_has(path, self.moved(path)) and not self._is_built(path)

    def _is_built(self, path: Path) -> bool:
        """True for a path within an ignored folder of the checkout that is named for a build."""
        named = [folder for folder in (path, *path.parents) if _BUILD_FOLDER.fullmatch(folder.name)]
        return any(self.moved(folder.parent) != folder.parent and _is_left_out_of_git(folder) for folder in named)

    def lacks_a_program_in(self, folder: Path) -> bool:
        if _holds_packages(folder):
            return False
        return any(self.lacks(path) for path in folder.glob("*") if path.is_file() and os.access(path, os.X_OK))

    def locate(self, written: str) -> Path | None:
        """Return a path with the checkout's real path in it, or None if it does not lead there.

        Links are followed only as far as the checkout, since the workspace has its own.
        """
        parts = Path(os.path.normpath(written)).parts
        for length in range(2, len(parts) + 1):
            real = self._real_path(os.path.join(*parts[:length]))
            if real is None:
                return None
            if self._moves(real) != real:
                path = Path(real, *parts[length:])
                return path if self.moved(path) != path else None
        return None

    def mentions(self, text: str) -> Iterator[Mention]:
        """Yield each path in a text that leads to the checkout."""
        done = 0
        for start in _START.finditer(text):
            if start.start() >= done and (mention := self._mention_at(text, start)):
                done = mention.end
                yield mention

    def _mention_at(self, text: str, start: re.Match[str]) -> Mention | None:
        """Read the path that starts here: the longest that exists, or else the shortest that leads to the checkout."""
        home = os.path.expanduser("~") if start[1] else ""
        url = _SCHEME.search(text[max(0, start.start() - 40) : start.start()])
        scheme = url[1] if url else ""
        line = text[start.end() : start.end() + _PATH_MAX].partition("\n")[0]
        found = None
        for end in islice(_END.finditer(line), _ENDINGS_MAX):
            written = line[: end.start()]
            path = self.locate(home + (unquote(written) if scheme == "file" else written))
            if path and (found is None or os.path.lexists(path)):
                found = Mention(start.start(), start.end() + end.start(), path, scheme)
        return found


def mentioned_databases(texts: Sequence[str], root: Path) -> set[str]:
    """Return the database files in a checkout that some text names by their full path."""
    # Only the finding is wanted, so any other place will do.
    redirect = Redirect(Moves({root: Path(os.devnull)}))
    names: set[str] = set()
    for text in texts:
        if "sqlite" in text or ".db" in text:
            paths = [mention.path for mention in redirect.mentions(text) if mention.is_database]
            names.update(str(path.relative_to(root)) for path in paths if os.path.isfile(path))
    return names


def _real_path(path: str) -> str | None:
    try:
        return os.path.realpath(path, strict=True)
    except (OSError, ValueError):
        return None


def _only_the_user_has(theirs: Path, ours: Path) -> bool:
    """True for something that git ignores, and that the workspace therefore lacks."""
    if _has_content(ours) or not _has_content(theirs):
        return False
    # An install must never reach the user's packages, nor a test a file that the candidate has deleted.
    return not _holds_packages(theirs) and _is_left_out_of_git(theirs)


def _holds_packages(path: Path) -> bool:
    """True for a path within a virtual environment or `node_modules`."""
    return "node_modules" in path.parts or any(map(is_virtual_environment, (path, *path.parents)))


def _is_left_out_of_git(path: Path) -> bool:
    """True for a path of the checkout of which a snapshot holds nothing, or only the files that keep a folder."""
    asked = ("ls-files", "-z", "-c", "-o", "--exclude-standard", "--", f":(literal){path.name}")
    in_snapshot = Git(path.parent).attempt(*asked).stdout.split(b"\0")[:-1]
    if not path.is_dir():
        return not in_snapshot
    return all(_PLACEHOLDER.search(name) for name in in_snapshot)


def _has_content(path: Path) -> bool:
    """True for a file, and for a folder with a file in it that does more than keep the folder in git."""
    if not os.path.isdir(path):
        return os.path.exists(path)
    for _, folders, names in os.walk(path):
        if ".git" in folders or not all(_PLACEHOLDER.search(os.fsencode(name)) for name in names):
            return True
    return False


def _make_folder(theirs: Path, ours: Path) -> None:
    """Make the folder that a path is or lies in, if only the user has it: git holds no empty or ignored folder."""
    if not os.path.isdir(theirs):
        theirs = theirs.parent
        ours = ours.parent
    if os.path.lexists(ours) or not os.path.isdir(theirs) or _holds_packages(theirs):
        return
    is_behind_a_link = os.path.realpath(ours) != str(ours)
    if not is_behind_a_link and _is_left_out_of_git(theirs):
        with suppress(OSError):  # a candidate has made a file of a parent
            ours.mkdir(parents=True)
