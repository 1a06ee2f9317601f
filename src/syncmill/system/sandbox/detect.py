"""Finding this machine's sandbox backend, and trying what it can do."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.system.regex import regex
from syncmill.system.sandbox.bubblewrap import Bubblewrap
from syncmill.system.sandbox.landlock.backend import Landlock
from syncmill.system.sandbox.landlock.options import COMPLAINT
from syncmill.system.sandbox.policy import SandboxBackend
from syncmill.system.sandbox.seatbelt.backend import Seatbelt
from syncmill.system.text import one_line

_BACKEND_VARIABLE = "SYNCMILL_SANDBOX_BACKEND"
_PROGRAMS: dict[str, type[SandboxBackend]] = {"bubblewrap": Bubblewrap, "seatbelt": Seatbelt}
_LANDLOCK = regex(r"landlock(?::([1-9]\d?))?")
_APPARMOR_LIMIT = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_HINT = (
    "AppArmor keeps user namespaces from bubblewrap here. Install `bubblewrap` and `apparmor-profiles`, copy "
    "`bwrap-userns-restrict` from /usr/share/apparmor/extra-profiles to /etc/apparmor.d, and reload AppArmor."
)
_NAMESPACES_HINT = "Allow user namespaces: in the container's options, or with `sysctl user.max_user_namespaces`."
# It asks for a user, a mount and a network namespace, and then for a power in them, which AppArmor may withhold.
_TRY_NAMESPACES = """import ctypes, sys
libc = ctypes.CDLL(None)
if libc.unshare(0x50020000) or libc.unshare(0x20000):
    sys.exit("user namespaces are refused")"""
_DO_NOTHING = ("/bin/sh", "-c", ":")
# This fails if Landlock's supervisor may not read the command's memory.
_LIST_A_FOLDER = ("/bin/sh", "-c", "set -- /*; test -e $1")


@cache
def find_backend() -> SandboxBackend | Problem:
    """Return this machine's working backend, or else the reason that there is none."""
    chosen = os.environ.get(_BACKEND_VARIABLE)
    if chosen:
        return _try_backend(chosen)
    if sys.platform == "darwin":
        return _try_backend("seatbelt")
    bubblewrap = _try_backend("bubblewrap")
    if not isinstance(bubblewrap, Problem):
        return bubblewrap
    landlock = _try_backend("landlock")
    if not isinstance(landlock, Problem):
        return landlock
    return Problem(f"{bubblewrap.cause}, and {landlock.cause}", bubblewrap.hint)


def has_backend() -> bool:
    """True if a sandbox works on this machine."""
    return not isinstance(find_backend(), Problem)


def backend_name(backend: SandboxBackend) -> str:
    """Return what to call a backend: its program's path, or `landlock`, which needs no program."""
    return backend.NAME if isinstance(backend, Landlock) else backend.program


@cache
def can_nest(backend: SandboxBackend) -> bool:
    """True if an agent's CLI can start a sandbox of its own inside this one."""
    if isinstance(backend, Landlock):  # it forbids mounts
        return False
    outer = [backend.program, *backend.probe_arguments()]
    inner = [backend.program, *backend.nested_probe_arguments()]
    return _probe([*outer, *inner, *_DO_NOTHING]) is None


@cache
def why_agents_cannot_confine() -> str | None:
    """Return why an agent's CLI cannot start a sandbox of its own, even with none of ours around it."""
    kind = Seatbelt if sys.platform == "darwin" else Bubblewrap
    program = _find_program(kind.NAME)
    if program:
        return _probe([program, *kind(program).nested_probe_arguments(), *_DO_NOTHING])
    # Codex brings a bubblewrap of its own.
    return _probe([sys.executable, "-I", "-S", "-c", _TRY_NAMESPACES])


def _try_backend(name: str) -> SandboxBackend | Problem:
    """Return the backend of this name if it works, or else the reason that it does not."""
    backend: SandboxBackend
    if landlock := _LANDLOCK.fullmatch(name):
        backend = Landlock(newest_abi=int(landlock[1]) if landlock[1] else None)
    elif name in _PROGRAMS:
        kind = _PROGRAMS[name]
        program = _find_program(kind.NAME)
        if not program:
            return Problem(f"`{kind.NAME}` is not installed", _cure(kind, is_installed=False))
        backend = kind(program)
    else:
        hint = "Set it to `bubblewrap`, `landlock` or `seatbelt`, or unset it."
        raise Problem(f"{_BACKEND_VARIABLE} is `{name}`, which is no sandbox", hint)
    command = _LIST_A_FOLDER if landlock else _DO_NOTHING
    failure = _probe([backend.program, *backend.probe_arguments(), *command])
    if failure:
        cause = f"`{backend.NAME}` does not work here ({failure.removeprefix(COMPLAINT)})"
        return Problem(cause, _cure(type(backend), is_installed=True))
    return backend


def _cure(kind: type[SandboxBackend], *, is_installed: bool) -> str:
    """Return what the user can do to make a backend work."""
    if kind is not Bubblewrap:
        return kind.INSTALL_HINT
    if _APPARMOR_LIMIT.exists() and _APPARMOR_LIMIT.read_text().strip() == "1":
        return _APPARMOR_HINT
    return _NAMESPACES_HINT if is_installed else kind.INSTALL_HINT


def _find_program(name: str) -> str | None:
    # A relative entry of PATH would lead into the repository.
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    return shutil.which(name, path=os.pathsep.join(folders))


def _probe(argv: list[str]) -> str | None:
    """Run a command that does nothing, and return the complaint if that fails."""
    debug.log_command("sandbox", argv, Path(), {})
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={})
    if done.returncode == 0:
        return None
    return one_line(done.stderr.decode(errors="replace")) or f"exit {done.returncode}"
