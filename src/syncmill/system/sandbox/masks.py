"""Laying bubblewrap's mounts over each other, with those that hide what a command may not read.

Every mount costs time in every command, so there is none for a path that is out of sight, or in sight, already.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from syncmill.system import files
from syncmill.system.sandbox.mount import Mount
from syncmill.system.sandbox.policy import SandboxPolicy

_HIDE = "hide"
_SHOW = "show"
_EMPTY_FOLDER = "--tmpfs"


def layered_arguments(policy: SandboxPolicy, mounts: Sequence[Mount], stand_ins: Path) -> list[str]:
    """Return the arguments for these mounts and for the policy's hidden and visible paths. The innermost decides.

    `stand_ins` is a folder for the files that take the place of hidden ones.
    """
    wishes = [Mount.in_place(_HIDE, path) for path in dict.fromkeys([*policy.hidden, *policy.closed_sockets()])]
    wishes += mounts
    wishes += [Mount.in_place(_SHOW, path) for path in (*policy.visible, *policy.sockets)]
    made: dict[Path, Mount] = {}
    arguments = []
    # The sort is stable: of two wishes for one path, the later one covers the earlier.
    for wish in sorted(wishes, key=lambda wish: len(wish.destination.parts)):
        path = wish.destination
        if policy.covered in path.parents:
            continue
        if wish.option == _HIDE:
            mount = _mask(path, policy, stand_ins / str(len(made))) if _is_in_sight(path, made) else None
        elif wish.option == _SHOW:
            mount = None if _is_in_sight(path, made) else Mount.in_place("--ro-bind-try", path)
        else:
            mount = wish
        if mount:
            made[path] = mount
            sources = [] if mount.option == _EMPTY_FOLDER else [str(mount.source)]
            arguments += [mount.option, *sources, str(path)]
    # Only now, since bubblewrap makes the mount points within them.
    for path, mount in made.items():
        if mount.option == _EMPTY_FOLDER:
            arguments += ["--remount-ro", str(path)]
    return arguments


def _is_in_sight(path: Path, made: dict[Path, Mount]) -> bool:
    """True if a command with these mounts would find something at a path."""
    for folder in (path, *path.parents):
        if mount := made.get(folder):
            return mount.option != _EMPTY_FOLDER and os.path.lexists(mount.source / path.relative_to(folder))
    return os.path.lexists(path)


def _mask(path: Path, policy: SandboxPolicy, stand_in: Path) -> Mount:
    """Return a mount that makes a folder or a file look empty. A program fails less on that than on a refusal."""
    if path.is_dir():
        return Mount.in_place(_EMPTY_FOLDER, path)
    files.private_directory(stand_in.parent)
    stand_in.touch(0o600)
    stand_in.write_bytes(policy.stand_ins.get(path, b"{}\n" if path.suffix == ".json" else b""))
    return Mount("--ro-bind", stand_in, path)
