"""Keeping a repository's configuration from a CLI that has no switch to ignore it."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from syncmill.system.files import remove


@contextmanager
def files_hidden(workspace: Path, names: Sequence[str], shelf: Path) -> Iterator[None]:
    with ExitStack() as moved:
        for number, name in enumerate(names):
            path = _within(workspace, name)
            if os.path.lexists(path):
                kept = shelf / f"hidden-{number}"
                shutil.move(path, kept)
                moved.callback(_put_back, kept, path)
        yield


def _within(workspace: Path, name: str) -> Path:
    """The named path or, if a link leads to it, that link: its target may be the user's own file."""
    path = workspace
    for part in Path(name).parts:
        path /= part
        if path.is_symlink():
            break
    return path


def _put_back(kept: Path, path: Path) -> None:
    remove(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(kept, path)
