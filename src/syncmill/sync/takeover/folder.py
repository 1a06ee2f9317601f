"""agent-sync's own folder, which is only ever read."""

from syncmill.sync.disk import Disk, decode
from syncmill.sync.markdown import normalised

FOLDER = "~/.config/agent-sync"


def in_folder(disk: Disk, name: str) -> str:
    return disk.expand(f"{FOLDER}/{name}")


def read_text(disk: Disk, path: str) -> str:
    """Read a file, as empty if there is none. Raises Unreadable."""
    return normalised(decode(disk.read(path) or b""))
