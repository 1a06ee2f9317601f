"""Moving files out of a directory for a while, in a way that a later process can reverse."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from syncmill.system.files import remove


@contextmanager
def shelved(directory: Path, names: Sequence[str], shelf: Path) -> Iterator[None]:
    try:
        for name in names:
            path = _within(directory, name)
            if os.path.lexists(path):
                shelf.mkdir(exist_ok=True)
                shutil.move(path, shelf / os.fsencode(path.relative_to(directory)).hex())
        yield
    finally:
        put_back(directory, shelf)


def put_back(directory: Path, shelf: Path) -> None:
    for kept in shelf.glob("*"):
        path = directory / os.fsdecode(bytes.fromhex(kept.name))
        remove(_within(directory, str(path.relative_to(directory))))
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(kept, path)


def _within(directory: Path, name: str) -> Path:
    """The named path or, if a link leads to it, that link: its target may be the user's own file."""
    path = directory
    for part in Path(name).parts:
        path /= part
        if path.is_symlink():
            break
    return path
