"""The folders above a workspace, which mirror those above the checkout, so that `../common` leads where it did.

~/code/app       the checkout        <place>/code/app       the workspace
~/code/shared    its sibling         <place>/code/shared    a link to ~/code/shared
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from syncmill.system import files

LINKS_MAX = 2000
"""The most entries of one folder that are mirrored."""
# Git must find no repository above the workspace, and `.state` is our own.
_NEVER_LINKED = (".git", ".state")


def mirrored_path(checkout: Path, place: Path) -> Path:
    """Return the path within a place for a checkout's workspace.

    The mirror goes up to the first folder that holds the checkout, the place and the home. Whatever searches further
    up than that finds the real folders.
    """
    top = os.path.commonpath([checkout.parent, place, Path.home().resolve()])
    *folders, name = checkout.relative_to(top).parts or ("root",)
    # Some programs refuse any path with a dot-folder in it, as Express does.
    return Path(*(f"_{folder[1:]}" if folder.startswith(".") else folder for folder in folders), name)


def _levels(place: Path, directory: Path) -> list[Path]:
    """List the folders from a workspace's parent up to its place."""
    return [folder for folder in directory.parents if folder.is_relative_to(place)]


def strays(place: Path, directory: Path) -> Iterator[Path]:
    """Yield the files and folders that someone has made beside a workspace, or further up in its place."""
    for folder in _levels(place, directory):
        for path in folder.glob("*"):
            if not (path.is_symlink() or directory.is_relative_to(path) or path == place / ".state"):
                yield path


class Surroundings:
    """Fills the folders above workspaces with links to what lies around one checkout, if there is one."""

    def __init__(self, checkout: Path | None) -> None:
        self._checkout = checkout or Path("/")
        self._entries = cache(_entries)

    def mirror(self, place: Path, directory: Path, kept: Sequence[str]) -> None:
        """Make each folder above a workspace hold its links, and nothing that an earlier attempt left.

        The paths in `kept`, such as `../build`, stay.
        """
        kept_paths = [Path(os.path.normpath(directory / name)) for name in kept]
        inner = directory
        real_inner = self._checkout
        for folder, real in zip(_levels(place, directory), self._checkout.parents, strict=False):
            links = {name: self._target(real / name, directory) for name in self._names(real, place)}
            if real_inner.name != inner.name:  # so that a path which goes up and down again stays in the mirror
                links[real_inner.name] = str(inner)
            links.pop(inner.name, None)
            kept_here = [path.name for path in kept_paths if path.parent == folder]
            _fill(folder, links, keep=(inner.name, ".state", *kept_here))
            inner = folder
            real_inner = real

    def _names(self, real: Path, place: Path) -> list[str]:
        """Name the entries of a real folder to link. One that holds the place would make a loop."""
        way_down = place.relative_to(real).parts[:1] if place.is_relative_to(real) else ()
        return [name for name in self._entries(real) if name not in way_down]

    def _target(self, path: Path, directory: Path) -> str:
        """Return where the link for a real entry leads. One that leads into the checkout leads into the workspace."""
        resolved = self._entries(path.parent)[path.name]
        if resolved and resolved.is_relative_to(self._checkout):
            return str(directory / resolved.relative_to(self._checkout))
        return str(path)


def _entries(folder: Path) -> dict[str, Path | None]:
    """List a folder's entries, each with its real path if it is a link. Folders come first."""
    is_home = folder == Path.home().resolve()
    found = []
    with suppress(OSError), os.scandir(folder) as listing:  # one that cannot be listed shows nothing
        for entry in listing:
            is_folder = os.path.isdir(entry)
            # A CLI would take a second `.claude` or `.config` above it for the project's own.
            holds_settings = is_home and is_folder and entry.name.startswith(".")
            if entry.name not in _NEVER_LINKED and not holds_settings:
                found.append((not is_folder, entry.name, Path(os.path.realpath(entry)) if entry.is_symlink() else None))
    return {name: resolved for _, name, resolved in sorted(found)[:LINKS_MAX]}


def _fill(folder: Path, links: dict[str, str], keep: tuple[str, ...]) -> None:
    """Make a folder hold these links, by name and target, and otherwise only what it has of `keep`."""
    missing = dict(links)
    for entry in list(os.scandir(folder)):
        if entry.is_symlink() and os.readlink(entry) == links.get(entry.name):
            del missing[entry.name]
        elif entry.name not in keep:
            files.remove(Path(entry))
    for name, target in missing.items():
        with suppress(FileExistsError):  # the pool's file system may ignore case where the checkout's does not
            (folder / name).symlink_to(target)
