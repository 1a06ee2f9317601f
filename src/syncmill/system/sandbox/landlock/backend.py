"""Writing a policy as the options of the Landlock program."""

import sys
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from glob import glob
from pathlib import Path
from typing import ClassVar

from syncmill.system import files
from syncmill.system.sandbox.homes.lent_homes import lent_homes
from syncmill.system.sandbox.landlock.ledger import clear_ledger
from syncmill.system.sandbox.landlock.options import COMPLAINT
from syncmill.system.sandbox.paths import within
from syncmill.system.sandbox.policy import Entry, SandboxPolicy

_DEVICES = (
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"),
    *("/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"),
    # Graphics cards, and virtual machines.
    *("/dev/nvidia*", "/dev/k[vf][md]", "/dev/dri", "/dev/dxg"),
)


class Landlock:
    """Enforces a policy with rights on folder trees. It has no mounts, so /tmp and /proc are the machine's own."""

    NAME: ClassVar[str] = "landlock"
    INSTALL_HINT: ClassVar[str] = "Landlock needs Linux 5.13 or later, with `landlock` in /sys/kernel/security/lsm."
    REFUSED_WRITE: ClassVar[str] = "ermission denied"  # with either a capital or a small `p`
    TEMPORARY_INSIDE: ClassVar[Path | None] = None

    def __init__(self, program: str = sys.executable, newest_abi: int | None = None) -> None:
        """With `newest_abi`, features that came with a later version of Landlock are not used."""
        self.program = program
        self.newest_abi = newest_abi

    def probe_arguments(self) -> list[str]:
        return [*self._base_arguments(), "--"]

    def nested_probe_arguments(self) -> list[str]:
        return self.probe_arguments()

    @asynccontextmanager
    async def enter(self, policy: SandboxPolicy, directory: Path, texts: Sequence[str]) -> AsyncIterator[Entry]:
        scratch = policy.scratch
        assert scratch is not None
        ledger = str(scratch / "ledger")
        clear_ledger(ledger)  # of a command whose syncmill and supervisor were both killed
        files.remove(scratch)
        files.private_directory(scratch)
        try:
            async with lent_homes(policy.homes, files.private_directory(scratch / "homes")) as homes:
                options = _options(policy, homes.writable) + _stand_ins(policy, scratch)
                yield Entry([*self._base_arguments(), "--ledger", ledger, *options, "--"], homes.variables)
        finally:
            clear_ledger(ledger)
            files.remove(scratch)

    def start_failure(self, output: str) -> str | None:
        if output.startswith(COMPLAINT) and "\n" not in output:
            return output.removeprefix(COMPLAINT)
        return None

    def _base_arguments(self) -> list[str]:
        arguments = ["-I", "-S", str(Path(__file__).with_name("__main__.py"))]
        if self.newest_abi:
            arguments += ["--abi", str(self.newest_abi)]
        return arguments


def _options(policy: SandboxPolicy, in_homes: Sequence[Path]) -> list[str]:
    """List the options in order: of two for the same path, the later one decides."""
    devices: list[Path] = []
    for pattern in _DEVICES:
        devices += map(Path, glob(pattern))
    shared = [*devices, *policy.caches, *in_homes]
    read_only = {*policy.read_only_exceptions(), *(path for path in policy.read_only if within(path, devices))}
    options = [
        *_each("--hide", policy.hidden),
        *_each("--read", [*policy.visible, *(home.directory for home in policy.homes)]),
        *_each("--write", shared),
        *_each("--keep", [path for path in read_only if not within(path, policy.writable)]),
        *_each("--write", policy.writable),
        *_each("--socket", policy.sockets),
    ]
    if not policy.has_network:
        options += ["--network", "loopback"]
    return options


def _stand_ins(policy: SandboxPolicy, folder: Path) -> list[str]:
    """Write the stand-ins for hidden files in a folder, and return the options that name them."""
    options = []
    for number, (path, content) in enumerate(policy.stand_ins.items()):
        if path in policy.hidden:
            stand_in = folder / f"stand-in-{number}"
            stand_in.write_bytes(content)
            options += ["--for", str(path), "--stand-in", str(stand_in)]
    return options


def _each(option: str, paths: Iterable[Path]) -> list[str]:
    options = []
    for path in paths:
        options += [option, str(path.resolve())]
    return options
