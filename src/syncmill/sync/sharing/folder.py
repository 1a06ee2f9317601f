"""Finding the folder that the user shares between machines."""

import os

from syncmill.config.schema import SharedKind, SyncSettings
from syncmill.sync.disk import Disk


def named_folder(disk: Disk, setting: str) -> str:
    """Make the setting an absolute path. A relative one starts at the home, since a hook may sync from anywhere."""
    return disk.expand(setting if setting.startswith("~") else os.path.join(disk.home, setting))


def shared_folder(disk: Disk, settings: SyncSettings, kind: SharedKind) -> str | None:
    """Return the real path of the shared folder, if this kind is shared and the folder is there.

    Sync never makes the folder: one that is missing belongs to dotfiles that are not cloned yet, and says nothing
    about what was deleted.
    """
    if not settings.shared or kind not in settings.share:
        return None
    folder = named_folder(disk, settings.shared)
    return os.path.realpath(folder) if disk.is_directory(folder) else None
