"""Moving files out of a directory for a while, in a way that a later process can reverse.

The stash is a flat folder, where each file's name is its former path in hexadecimal.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from syncmill.system.files import remove


@contextmanager
def stashed(directory: Path, names: Sequence[str], stash: Path) -> Iterator[None]:
    """Keep the named files of a directory in the stash while the context lasts."""
    try:
        for name in names:
            path = _path_or_link_to_it(directory, name)
            if os.path.lexists(path):
                stash.mkdir(exist_ok=True)
                stashed_name = os.fsencode(path.relative_to(directory)).hex()
                shutil.move(path, stash / stashed_name)
        yield
    finally:
        unstash(directory, stash)


def unstash(directory: Path, stash: Path) -> None:
    """Move every stashed file back, in place of whatever is there now."""
    for kept in stash.glob("*"):
        path = directory / os.fsdecode(bytes.fromhex(kept.name))
        remove(_path_or_link_to_it(directory, str(path.relative_to(directory))))
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(kept, path)


def _path_or_link_to_it(directory: Path, name: str) -> Path:
    """Return the named path or, if a link leads to it, that link: its target may be the user's own file."""
    path = directory
    for part in Path(name).parts:
        path /= part
        if path.is_symlink():
            break
    return path
