"""Standing in for a folder such as ~/.cargo, which holds a tool's settings beside its caches.

Ours is read-only and has only links: to the user's settings, and to our caches. So no command can leave a setting that
a later gate would obey.
"""

import os
from collections.abc import Collection
from pathlib import Path

from syncmill.system import files
from syncmill.system.sandbox.caches.own_folder import OwnFolder

CARGOS_OWN_FILES = (".package-cache", ".package-cache-mutate", ".global-cache")


def link_home(home: Path, original: Path, writable: Path, parts: Collection[str], left_out: Collection[str]) -> None:
    """Link each of `parts` into `writable`, and whatever else the user has to theirs."""
    names = os.listdir(original) if original.is_dir() else []
    wanted = {name: str(original / name) for name in names if name not in left_out}
    wanted |= {name: str(writable / name) for name in parts}
    with OwnFolder.opened(files.private_directory(home)) as folder:
        for name in folder.entries().keys() - wanted.keys():
            folder.remove(name)
        for name, target in wanted.items():
            if folder.target(name) != target:
                folder.link(name, target)
