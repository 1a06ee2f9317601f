"""Finding the files of a checkout that a snapshot lacks, without looking through its installed packages."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.snapshots.source import SKIP_BY_PRODUCTS
from syncmill.system.git import Git, joined, rows_with
from syncmill.system.regex import regex
from syncmill.workspaces.included.patterns import Pattern, is_named

_PACKAGE_FOLDERS = ("node_modules", "__pycache__")
# Those of a virtual environment, a conda environment, and a cache such as Cargo's `target`.
_PACKAGE_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# The rows of `ls-files -t -s -o` for an untracked path and for a submodule.
_UNTRACKED_OR_SUBMODULE = regex(rb"\0(?:\? |. 160000 \w+ \d\t)([^\0]*)")
_WORKTREE = regex(rb"/worktrees/[^/]+\s*$")


class Listing(NamedTuple):
    """What one look at each repository in a checkout has found."""

    repositories: list[str]
    """The checkout's own, which is "", and its submodules and nested repositories. Each of those ends with a slash."""
    tracked: list[str]
    """The tracked paths that the patterns take."""
    untracked: list[str]
    """The others that they take, ignored or not."""


def list_matches(root: Path, lines: Sequence[str]) -> Listing:
    """Find what some patterns take, with one git call for each repository. No other ignored folder is entered."""
    patterns = [Pattern(line) for line in lines]
    options = [*SKIP_BY_PRODUCTS, *_unignoring(lines)]
    telling_names = _telling_names(lines)
    listing = Listing([""], [], [])
    for repository in listing.repositories:  # the list grows meanwhile
        asked = ("ls-files", "-z", "-t", "-s", "-o", "--exclude-standard", *options)
        rows = b"\0" + Git(root / repository).attempt(*asked).stdout
        for row in rows_with(rows, telling_names):
            is_untracked = row.startswith(b"?")
            name = row[2:] if is_untracked else row.partition(b"\t")[2]
            path = repository + os.fsdecode(name).rstrip("/")
            if is_taken(patterns, path):
                (listing.untracked if is_untracked else listing.tracked).append(path)
        for name in _UNTRACKED_OR_SUBMODULE.findall(rows):
            path = repository + os.fsdecode(name).rstrip("/")
            if _is_repository(root / path) and not is_taken(patterns, path):
                listing.repositories.append(path + "/")
    return listing


def _unignoring(lines: Sequence[str]) -> Iterator[str]:
    """Yield the options that have git list what the patterns take, though it is ignored."""
    for line in lines:
        if line.startswith("!"):
            yield f"--exclude={line[1:]}"
            continue
        anywhere = line if "/" in line else f"**/{line}"
        yield f"--exclude=!{anywhere}"
        yield f"--exclude=!{anywhere}/**"
        parent = os.path.dirname(anywhere)
        if parent.startswith("**/."):
            yield f"--exclude=!{parent}/"
    yield "--exclude=node_modules/"


def _telling_names(lines: Sequence[str]) -> set[bytes]:
    """Return some texts of which each path that the patterns take holds at least one."""
    starts = {line.removeprefix("**/").partition("*")[0] for line in lines if not line.startswith("!")}
    return {start.encode() for start in starts if not any(other in start for other in starts - {start})}


def is_taken(patterns: Sequence[Pattern], path: str) -> bool:
    """True if the patterns take a path, or a folder that it lies in."""
    parts = path.split("/")
    taken = False
    for length in range(1, len(parts) + 1):
        taken = is_named(patterns, "/".join(parts[:length]), is_folder=True, by_default=taken)
    return taken


def _is_repository(folder: Path) -> bool:
    """True for a submodule or a nested repository, and not for a link to one or another worktree."""
    git_directory = folder / ".git"
    if not os.path.exists(git_directory) or folder.is_symlink():
        return False
    return git_directory.is_dir() or not _WORKTREE.search(git_directory.read_bytes())


def find_untracked(root: Path, repositories: Sequence[str], patterns: Sequence[Pattern]) -> list[str]:
    """List the untracked files, links and folders that the patterns take. A folder stands for what is in it."""
    found: list[str] = []
    for repository in repositories:
        listed = Git(root / repository).attempt("ls-files", "-z", "-o", "--directory").stdout
        for name in listed.split(b"\0")[:-1]:
            path = repository + os.fsdecode(name).rstrip("/")
            if _is_taken_by_a_parent(patterns, path):
                found.append(path)
            else:
                found += _search(root, path, patterns, repositories)
    return list(dict.fromkeys(found))


def _is_taken_by_a_parent(patterns: Sequence[Pattern], path: str) -> bool:
    parent = os.path.dirname(path)
    return bool(parent) and is_taken(patterns, parent) and is_taken(patterns, path)


def _search(root: Path, path: str, patterns: Sequence[Pattern], repositories: Sequence[str]) -> Iterator[str]:
    """Yield an untracked path if the patterns take it, or else what they take within it."""
    on_disk = os.path.join(root, path)
    is_folder = os.path.isdir(on_disk)
    if is_named(patterns, path, is_folder=is_folder):
        yield path
        return
    if not is_folder or f"{path}/" in repositories:
        return
    if os.path.islink(on_disk) or _holds_packages(on_disk) or os.path.isfile(f"{on_disk}/.git"):
        patterns = [pattern for pattern in patterns if pattern.is_negated or pattern.leads_into(path)]
    if any(pattern.may_match_within(path) and not pattern.is_negated for pattern in patterns):
        for name in _names_in(on_disk):
            yield from _search(root, f"{path}/{name}", patterns, repositories)


def _holds_packages(folder: str) -> bool:
    if os.path.basename(folder) in _PACKAGE_FOLDERS:
        return True
    return any(os.path.exists(os.path.join(folder, marker)) for marker in _PACKAGE_MARKERS)


def _names_in(folder: str | Path) -> list[str]:
    """List a folder, without a repository's own files. One that cannot be read is empty."""
    try:
        return sorted(name for name in os.listdir(folder) if name != ".git")
    except OSError:
        return []


def contents(root: Path, path: str, patterns: Sequence[Pattern], above: Sequence[Path] = ()) -> Iterator[str]:
    """Yield the files, the empty folders and the links into the checkout that a path stands for.

    A link that leads out of the checkout stands for its content. `above` has the folders that led here.
    """
    on_disk = root / path
    if link_within(root, path) is not None or os.path.isfile(on_disk):
        yield path
    elif os.path.isdir(on_disk):
        real = on_disk.resolve()
        if any(folder.is_relative_to(real) for folder in (root, *above)):  # a link that goes round
            return
        names = _names_in(on_disk)
        if not names:
            yield path
        for name in names:
            inner = f"{path}/{name}"
            if is_named(patterns, inner, is_folder=os.path.isdir(root / inner), by_default=True):
                yield from contents(root, inner, patterns, [*above, real])


def link_within(root: Path, path: str) -> str | None:
    """Return the path in the checkout that a link leads to, if this is such a link."""
    if not os.path.islink(root / path):
        return None
    target = Path(os.path.realpath(root / path))
    return str(target.relative_to(root)) if target.is_relative_to(root) and target.exists() else None


def ignored_among(root: Path, repositories: Sequence[str], paths: Iterable[str]) -> set[str]:
    """Return those of the paths that are ignored, each by the repository that it lies in."""
    questions: dict[str, dict[bytes, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        repository = max((name for name in repositories if path.startswith(name)), key=len)
        asked = _up_to_a_link(root, path).removeprefix(repository)
        questions[repository][b"./" + os.fsencode(asked)].append(path)
    ignored = set()
    for repository, by_question in questions.items():
        answer = Git(root / repository).attempt("check-ignore", "-z", "--stdin", stdin=joined(by_question)).stdout
        for question in answer.split(b"\0")[:-1]:
            ignored.update(by_question[question])
    return ignored


def _up_to_a_link(root: Path, path: str) -> str:
    """Cut a path after its first link, since git refuses to say anything of what lies beyond one."""
    parts = path.split("/")
    for length in range(1, len(parts)):
        if os.path.islink(os.path.join(root, *parts[:length])):
            return "/".join(parts[:length])
    return path
