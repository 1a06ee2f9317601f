"""Naming the shared folder in the user's settings."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.config.edit import editing
from syncmill.config.schema import SharedKind
from syncmill.sync.disk import Disk
from syncmill.sync.exposure import Exposure
from syncmill.sync.tracked.files import SHARED_README_OPENING
from syncmill.system.places import config_file
from syncmill.system.problem import Problem

# Git carries no empty folder, and to the other machine a missing one is one that is not cloned yet.
_README = f"""\
{SHARED_README_OPENING} Commit all of it, and on each machine run:

    syncmill sync share THIS_FOLDER

To change a rule, edit it in any agent's block, and sync.
"""


class Named(NamedTuple):
    """The folder that is now shared."""

    folder: str
    """As it is written in the settings."""
    is_in_git: bool


def name_folder(directory: Path, kinds: Sequence[SharedKind] | None) -> Named:
    """Make the folder if need be, and put it in the user's settings, with the `kinds` to share if any are given."""
    disk = Disk()
    folder = disk.expand(str(directory))
    settings_file = Path(os.path.realpath(config_file()))
    try:
        Path(folder).mkdir(exist_ok=True)
        if not os.listdir(folder):
            Path(folder, "README.md").write_text(_README)
    except OSError as error:
        hint = "Name a folder inside your dotfiles, once they are cloned."
        raise Problem(f"cannot make the folder {disk.short(folder)}: {error.strerror}", hint) from None

    settings_file.parent.mkdir(parents=True, exist_ok=True)
    with editing(settings_file) as document:
        table = document.setdefault("sync", {})
        table["shared"] = disk.short(folder)
        if kinds is not None:
            table["share"] = list(kinds)
    return Named(disk.short(folder), is_in_git=not Exposure(disk).of(f"{folder}/rules/new.md").is_safe)
