"""Finding the Unix sockets through which services on this machine take orders."""

import os
import re
import stat
from pathlib import Path

_TABLE = Path("/proc/net/unix")
# Seven columns, and then the path that the socket was bound to. An abstract socket's name starts with `@`.
_BOUND_PATH = re.compile(rb"^(?:\S+ +){7}(/.*)$", re.MULTILINE)


def bound_sockets() -> list[Path]:
    """List the real paths of the sockets that processes have bound. Only Linux tells."""
    try:
        table = _TABLE.read_bytes()
    except OSError:
        return []
    names = {os.fsdecode(name) for name in _BOUND_PATH.findall(table)}
    return sorted({Path(os.path.realpath(name)) for name in names if is_socket(name)})


def is_socket(path: str | Path) -> bool:
    """True if a path leads to a socket that we can reach."""
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False
