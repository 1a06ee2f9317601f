"""Finding the Unix sockets through which services on this machine take orders."""

import os
import re
import stat
from collections.abc import Mapping
from glob import escape, glob
from pathlib import Path

from syncmill.system.regex import regex
from syncmill.system.sandbox.credentials import real_paths

_TABLE = Path("/proc/net/unix")
# Seven columns, and then the path that the socket was bound to. An abstract socket's name starts with `@`.
_BOUND_PATH = regex(rb"^(?:\S+ +){7}(/.*)$", re.MULTILINE)
_ABSTRACT_LISTENER = regex(rb"^(?:\S+ +){3}00010000 (?:\S+ +){3}@(.*)$", re.MULTILINE)
_ADDRESS = regex(r"(?:unix://|unix:path=|unix:)?(/[^,:]+)")
_DATABASE_SOCKET = regex(r"/(\.s\.PGSQL\.\d+|(mysql|mariadb|redis|valkey|mongo|memcached)[^/]*\.sock(et)?)$")
_DATABASE_FOLDERS = ("/run/postgresql", "/run/mysqld", "/run/mariadb", "/run/redis", "/run/valkey", "/run/memcached")
_LOGS_AND_USERS = ("/run/systemd/journal", "/run/systemd/userdb", "/var/lib/sss/pipes/nss", "/var/run/syslog")
_HOST_NAMES = ("/run/systemd/resolve", "/run/nscd", "/run/avahi-daemon", "/var/run/mDNSResponder")


def bound_sockets() -> list[Path]:
    """List the real paths of the sockets that processes have bound, and that this user may use. Only Linux tells."""
    names = _names_in_table(_BOUND_PATH)
    return sorted({Path(os.path.realpath(name)) for name in names if is_socket(name) and os.access(name, os.W_OK)})


def abstract_listeners() -> set[str]:
    """Return the names of the sockets with no path on which services listen."""
    return _names_in_table(_ABSTRACT_LISTENER)


def _names_in_table(row: re.Pattern[bytes]) -> set[str]:
    try:
        return {os.fsdecode(name) for name in row.findall(_TABLE.read_bytes())}
    except OSError:
        return set()


def is_socket(path: str | Path) -> bool:
    """True if a path leads to a socket that we can reach."""
    try:
        return stat.S_ISSOCK(os.stat(path).st_mode)
    except (OSError, ValueError):
        return False


def database_sockets(environment: Mapping[str, str]) -> list[Path]:
    """List the real paths of the sockets of local databases, and the folders that hold nothing else."""
    named = [environment.get(name, "") for name in ("MYSQL_UNIX_PORT", "DB_SOCKET")]
    folders = {"/tmp", environment.get("PGHOST", "/tmp")}
    candidates = [path for folder in folders if os.path.isabs(folder) for path in glob(f"{escape(folder)}/.s.PGSQL.*")]
    candidates += [*map(str, bound_sockets()), "/tmp/mysql.sock", "/tmp/redis.sock", "/tmp/mongodb-27017.sock"]
    found = [*named, *(path for path in candidates if _DATABASE_SOCKET.search(path))]
    return real_paths([*filter(is_socket, found), *_DATABASE_FOLDERS])


def system_sockets(*, has_network: bool) -> list[Path]:
    """List the sockets through which the C library logs, and looks up users and hosts."""
    # The names that are looked up would leave the machine.
    return real_paths(_LOGS_AND_USERS + _HOST_NAMES if has_network else _LOGS_AND_USERS)


def socket_variables(environment: Mapping[str, str]) -> dict[str, Path]:
    """Find the variables that lead to a socket, each with the socket's real path."""
    found = {}
    for name, value in environment.items():
        address = _ADDRESS.match(value)
        if address and is_socket(address[1]):
            found[name] = Path(os.path.realpath(address[1]))
    if screen := re.match(r":(\d+)", environment.get("DISPLAY", "")):
        found["DISPLAY"] = Path(os.path.realpath(f"/tmp/.X11-unix/X{screen[1]}"))
    if screen_name := environment.get("WAYLAND_DISPLAY"):
        found["WAYLAND_DISPLAY"] = Path(environment.get("XDG_RUNTIME_DIR", "/"), screen_name).resolve()
    return found
