"""Where workspaces lie.

Each has a *home* in the pool's root, with its lock beside it and `.state` in it. Its files lie in a *place*, which is
that home unless a dot-folder is on the way there. Both end in the project's id and the workspace's number.
"""

import os
from pathlib import Path

from syncmill.model import Conversation
from syncmill.state.project import Project, open_home
from syncmill.system import files
from syncmill.system.places import VISIBLE_POOL, home_directory
from syncmill.workspaces.surroundings import mirrored_path

_RECORD = ".state/location"


def pool_root(project: Project) -> Path:
    """Return the directory that holds the homes of every project's workspaces."""
    chosen = project.settings.workspace.root
    if chosen:
        return Path(chosen).expanduser().resolve()
    return open_home() / "workspaces"


def places_root(project: Project) -> Path:
    """Return the directory that holds the files of every project's workspaces.

    Some programs treat a path with a dot-folder in it as hidden, and the state home usually lies under `~/.local`.
    """
    root = pool_root(project)
    default = open_home() / "workspaces"
    if not (root.is_relative_to(default) and _is_hidden(root)):
        return root
    users_home = Path(home_directory()).resolve()
    if _is_hidden(users_home) or not os.access(users_home, os.W_OK):
        return root
    visible = users_home / VISIBLE_POOL
    if not (visible / ".gitignore").exists():
        # The home may be a checkout of dotfiles.
        files.replace(files.private_directory(visible) / ".gitignore", b"*\n")
    return visible.resolve() / root.relative_to(default)


def _is_hidden(path: Path) -> bool:
    return any(name.startswith(".") for name in path.parts)


def has_surroundings(project: Project) -> bool:
    """True unless the checkout is a worker's, which lies in the state home and stands for one on another machine."""
    return not project.checkout.root.is_relative_to(open_home())


def usual_directory(project: Project, number: int) -> Path:
    """Return where the workspace with this number lies for the project's present checkout."""
    place = places_root(project) / project.id / str(number)
    if not has_surroundings(project):
        return place / project.name
    return place / mirrored_path(project.checkout.root, place)


def conversation_directory(project: Project, conversation: Conversation) -> Path:
    """Return where a conversation began. A CLI finds it only from there, though the checkout may be another by now."""
    within_root = Path(project.id, str(conversation.workspace))
    if conversation.folder is None:
        return pool_root(project) / within_root / project.name
    folder = Path(conversation.folder)
    # On a worker it comes with a job, and must not lead out of the pool.
    if not folder.parts or folder.is_absolute() or {"..", ".state"} & {*folder.parts}:
        return usual_directory(project, conversation.workspace)
    return places_root(project) / within_root / folder


def place_of(home: Path, directory: Path) -> Path:
    """Return the place that a workspace's directory is in. Nothing outside that is ever removed."""
    for folder in reversed(directory.parents):
        if folder.parts[-2:] == home.parts[-2:]:
            return folder
    return home


def recorded_directory(home: Path) -> Path | None:
    """Return where a workspace's files were last put. A pool of release 0.3.0 has no such record."""
    record = home / _RECORD
    return Path(os.fsdecode(record.read_bytes())) if record.exists() else None


def record_directory(home: Path, directory: Path) -> None:
    files.private_directory((home / _RECORD).parent)
    files.replace(home / _RECORD, os.fsencode(directory))


def remove_workspace(home: Path) -> None:
    """Remove a workspace. Its stamp goes first, so that what a crash leaves is not taken for a warm one."""
    (home / ".state/conversions").unlink(missing_ok=True)
    if directory := recorded_directory(home):
        files.remove(place_of(home, directory))
    files.remove(home)
