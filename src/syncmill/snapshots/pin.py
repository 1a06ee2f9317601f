"""Hard-linking a repository's objects into the store, where no gc of the user's can remove them."""

import os
import shutil
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.system import files
from syncmill.system.checkout import Checkout

# A pack is seen once its index exists, so the index comes last.
_PACK_PARTS = (".pack", ".promisor", ".idx")


def pin(store: Store, source: Checkout, lfs_storage: str = "lfs") -> None:
    for objects in _with_alternates(source.common_dir / "objects"):
        try:
            # A gc moves objects while we list them; a second look finds where they went.
            while not _link_objects(objects, store.objects):
                pass
        except OSError:  # another file system, or another user's files
            borrowed = store.alternates.read_bytes().splitlines() if store.alternates.exists() else []
            if os.fsencode(objects) not in borrowed:
                files.replace(store.alternates, b"\n".join([*borrowed, os.fsencode(objects), b""]))
    share_lfs_objects(source.common_dir / lfs_storage, store.directory / "lfs")


def _with_alternates(objects: Path, depth: int = 0) -> list[Path]:
    listing = objects / "info/alternates"
    lines = listing.read_bytes().splitlines() if listing.exists() and depth < 5 else []
    others = [(objects / os.fsdecode(line)).resolve() for line in lines if line and not line.startswith(b"#")]
    return [objects, *(found for other in others if other.is_dir() for found in _with_alternates(other, depth + 1))]


def _names(directory: str) -> set[str]:
    try:
        return set(os.listdir(directory))
    except FileNotFoundError:
        return set()


def _link_objects(source: Path, store: Path) -> bool:
    """Link what is missing, and say whether everything listed was still there."""
    complete = True
    for folder in [*(name for name in os.listdir(source) if len(name) == 2), "pack"]:
        missing = _names(f"{source}/{folder}") - _names(f"{store}/{folder}")
        if folder == "pack":
            packs = [name for name in missing if not name.startswith((".", "tmp"))]
            names = [name for part in _PACK_PARTS for name in packs if name.endswith(part)]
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
    for content in source.glob("objects/??/??/*"):
        target = destination / content.relative_to(source)
        if not target.exists() and (only is None or content.name in only):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(content, target)
            except OSError:
                draft = shutil.copy(content, destination / f"{content.name}.{os.getpid()}.tmp")
                os.replace(draft, target)
