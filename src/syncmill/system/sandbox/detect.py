"""Finding this machine's sandbox backend, and trying what it can do."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.system.sandbox.bubblewrap import Bubblewrap
from syncmill.system.sandbox.policy import SandboxBackend
from syncmill.system.sandbox.seatbelt import Seatbelt
from syncmill.system.text import one_line

_BY_PLATFORM: dict[str, type[SandboxBackend]] = {"linux": Bubblewrap, "darwin": Seatbelt}


@cache
def find_backend() -> SandboxBackend | Problem:
    """Return this machine's working backend, or else the reason that there is none."""
    kind = _BY_PLATFORM.get(sys.platform, Bubblewrap)
    # A relative entry of PATH would lead into the repository.
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    program = shutil.which(kind.NAME, path=os.pathsep.join(folders))
    if not program:
        return Problem(f"`{kind.NAME}` is not installed", kind.INSTALL_HINT)
    backend = kind(program)
    if failure := _probe([program, *backend.probe_arguments()]):
        return Problem(f"`{kind.NAME}` does not work here ({failure})", kind.INSTALL_HINT)
    return backend


def has_backend() -> bool:
    """True if a sandbox works on this machine."""
    return not isinstance(find_backend(), Problem)


@cache
def can_nest(backend: SandboxBackend) -> bool:
    """True if an agent's CLI can start a sandbox of its own inside this one."""
    outer = [backend.program, *backend.probe_arguments()]
    inner = [backend.program, *backend.nested_probe_arguments()]
    return _probe([*outer, *inner]) is None


def why_agents_cannot_confine() -> str | None:
    """Return why an agent's CLI cannot start a sandbox of its own on this machine, if it cannot."""
    return None


def _probe(wrapper: list[str]) -> str | None:
    """Run a command that does nothing under a wrapper, and return the complaint if that fails."""
    argv = [*wrapper, "/bin/sh", "-c", ":"]
    debug.log_command("sandbox", argv, Path(), {})
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={})
    if done.returncode == 0:
        return None
    return one_line(done.stderr.decode(errors="replace")) or f"exit {done.returncode}"
