"""Hard-linking a repository's objects into the store, where no gc of the user's can remove them."""

import os
import shutil
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.system import debug, files
from syncmill.system.checkout import Checkout

# A pack is seen once its index exists, so the index comes last.
_PACK_PARTS = (".pack", ".promisor", ".idx")
_ALTERNATES_MAX_DEPTH = 5


def pin(store: Store, source: Checkout, lfs_storage: str = "lfs") -> None:
    """Link every object of a repository into the store. Where links fail, the store borrows them instead."""
    for objects in _with_alternates(source.common_dir / "objects"):
        try:
            # A gc moves objects while we list them; a second look finds where they went.
            while not _link_objects(objects, store.objects):
                pass
        except OSError as error:  # another file system, or another user's files
            debug.log("git", "borrowing %s, since it cannot be linked: %s", objects, error)
            borrowed = store.alternates.read_bytes().splitlines() if store.alternates.exists() else []
            if os.fsencode(objects) not in borrowed:
                files.replace(store.alternates, b"\n".join([*borrowed, os.fsencode(objects), b""]))
    share_lfs_objects(source.common_dir / lfs_storage, store.directory / "lfs")


def _with_alternates(objects: Path, depth: int = 0) -> list[Path]:
    """List an object directory, and all those that it borrows from."""
    listing = objects / "info/alternates"
    found = [objects]
    if not listing.exists() or depth >= _ALTERNATES_MAX_DEPTH:
        return found
    for line in listing.read_bytes().splitlines():
        if not line or line.startswith(b"#"):
            continue
        other = (objects / os.fsdecode(line)).resolve()
        if other.is_dir():
            found += _with_alternates(other, depth + 1)
    return found


def _names(directory: str) -> set[str]:
    try:
        return set(os.listdir(directory))
    except FileNotFoundError:
        return set()


def _link_objects(source: Path, store: Path) -> bool:
    """Link what is missing, and say whether everything listed was still there."""
    complete = True
    loose_folders = [name for name in os.listdir(source) if len(name) == 2]
    for folder in [*loose_folders, "pack"]:
        missing = _names(f"{source}/{folder}") - _names(f"{store}/{folder}")
        if folder == "pack":
            packs = [name for name in missing if not name.startswith((".", "tmp"))]
            names = []
            for part in _PACK_PARTS:
                names += [name for name in packs if name.endswith(part)]
        else:
            names = [name for name in missing if not name.startswith("tmp")]
        if names:
            os.makedirs(f"{store}/{folder}", exist_ok=True)
        for name in names:
            try:
                os.link(f"{source}/{folder}/{name}", f"{store}/{folder}/{name}")
            except FileExistsError:
                continue
            except FileNotFoundError:
                if os.path.lexists(f"{source}/{folder}/{name}"):
                    raise
                complete = False
    return complete


def share_lfs_objects(source: Path, destination: Path, only: set[str] | None = None) -> None:
    """Link, or else copy, the Git LFS objects that the destination lacks: all of them, or `only` these."""
    for content in source.glob("objects/??/??/*"):
        target = destination / content.relative_to(source)
        if not target.exists() and (only is None or content.name in only):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(content, target)
            except OSError:
                draft = shutil.copy(content, destination / f"{content.name}.{os.getpid()}.tmp")
                os.replace(draft, target)
