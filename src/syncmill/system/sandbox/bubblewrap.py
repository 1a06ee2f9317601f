"""The Linux backend: the whole file system read-only, with a private /tmp, and the allowed paths mounted over it."""

import os
import shutil
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from glob import glob
from pathlib import Path
from typing import ClassVar

from syncmill.system import files
from syncmill.system.regex import regex
from syncmill.system.sandbox.homes.overlay import mounted_homes
from syncmill.system.sandbox.masks import layered_arguments
from syncmill.system.sandbox.mount import Mount
from syncmill.system.sandbox.paths import within
from syncmill.system.sandbox.policy import Entry, SandboxPolicy
from syncmill.system.sandbox.sockets import abstract_listeners

_TMP = Path("/tmp")
_TEMPORARY = _TMP / "_t"
_IN_TMP = regex(r"/tmp/(?=([^/\n\0]{1,255}))")
# A name may end at any of these, or hold it.
_NAME_END = regex(r"[\s:;,'\"`)\]]|[.?!](?!\w)|$")
# Graphics cards, and virtual machines.
_DEVICES = ("/dev/nvidia*", "/dev/k[vf][md]", "/dev/dri")
_COPY_MAX_BYTES = 16 << 20
# Root keeps what it needs to handle files and to start a sandbox of its own, and cannot mount.
_ROOT_KEEPS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETFCAP")


class Bubblewrap:
    """Enforces a policy with mounts."""

    NAME: ClassVar[str] = "bwrap"
    INSTALL_HINT: ClassVar[str] = (
        "Install `bubblewrap`; it needs unprivileged user namespaces, which a container may not allow."
    )
    REFUSED_WRITE: ClassVar[str] = "ead-only file system"  # with either a capital or a small `r`
    TEMPORARY_INSIDE: ClassVar[Path | None] = _TEMPORARY

    def __init__(self, program: str) -> None:
        self.program = program

    def probe_arguments(self) -> list[str]:
        return _base_arguments()

    def nested_probe_arguments(self) -> list[str]:
        # As Codex starts its own, which does without a new /proc if it must.
        return ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-user", "--unshare-pid", "--unshare-net"]

    @asynccontextmanager
    async def enter(self, policy: SandboxPolicy, directory: Path, texts: Sequence[str]) -> AsyncIterator[Entry]:
        scratch = policy.scratch
        assert scratch is not None
        files.remove(scratch)
        files.private_directory(scratch)
        try:
            async with mounted_homes(policy.homes, scratch) as homes:
                # The guard cannot be seen from inside, so the gateway knows our commands by this argument.
                arguments = [*_base_arguments(), "--setenv", "SYNCMILL_MARK_BUBBLEWRAP", "1"]
                if not policy.has_network:
                    arguments += ["--unshare-net", "--unshare-ipc"]
                mounts = _mounts(policy, homes, scratch / "tmp", texts, directory)
                arguments += layered_arguments(policy, mounts, scratch / "stand-ins")
                yield Entry([*arguments, "--chdir", str(directory), "--", *_closing_abstract_sockets(policy)])
        finally:
            files.remove(scratch)

    def start_failure(self, output: str) -> str | None:
        if output.startswith("bwrap: ") and "\n" not in output:
            return output.removeprefix("bwrap: execvp ")
        return None


def _base_arguments() -> list[str]:
    arguments = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid"]
    if os.geteuid() == 0:
        arguments += ["--cap-drop", "ALL"]
        for name in _ROOT_KEEPS:
            arguments += ["--cap-add", f"CAP_{name}"]
    return arguments


def _closing_abstract_sockets(policy: SandboxPolicy) -> list[str]:
    """Return the program that closes abstract sockets, where there are any: it takes a moment to start."""
    names = abstract_listeners() if policy.has_network else set()
    # An X server has one that is named like its path, and its clients try that first.
    if not names or any(within(Path(name), policy.sockets) for name in names):
        return []
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("abstract_sockets.py"))]


def _mounts(
    policy: SandboxPolicy, homes: Sequence[Mount], private_tmp: Path, texts: Sequence[str], directory: Path
) -> list[Mount]:
    """List the mounts that give a command its places. Of two at one path, the later covers the earlier."""
    # These have mounts of their own, which a read-only one must not undo.
    settled = [*policy.writable, *policy.hidden]
    mounts = []
    for pattern in _DEVICES:
        mounts += [Mount.in_place("--dev-bind", Path(device)) for device in glob(pattern)]
    mounts += _fill_private_tmp(private_tmp, [*texts, *map(str, policy.read_only)], settled)
    mounts += [Mount.in_place("--bind-try", path) for path in policy.caches]
    for cover in policy.cache_covers:
        with_rules = [*settled, *policy.read_only, *policy.sockets, *(home.directory for home in policy.homes)]
        mounts += cover.mounts(with_rules, [*policy.hidden, *policy.closed_sockets()])
    mounts += homes
    exceptions = [path for path in policy.read_only_exceptions() if not within(path, settled)]
    mounts += [Mount.in_place("--ro-bind-try", path) for path in exceptions]
    mounts += [Mount.in_place("--bind", path) for path in policy.writable]
    assert policy.temporary is not None
    mounts.append(Mount("--bind", policy.temporary, _TEMPORARY))
    if policy.covered:
        mounts.append(Mount("--bind", directory, policy.covered))
    return mounts


def _fill_private_tmp(private_tmp: Path, texts: Sequence[str], settled: Sequence[Path]) -> list[Mount]:
    """Make the command's own /tmp, and return its mounts. Of the real one, it shows only what the texts name."""
    files.private_directory(private_tmp)
    mounts = [Mount("--bind", private_tmp, _TMP.resolve())]
    for name in sorted(_names_in_tmp(texts)):
        path = _TMP / name
        if not os.access(os.fsencode(path), os.R_OK) or within(path.resolve(), settled):
            continue
        # A copy, since the command may name a file in order to write it.
        if path.is_file() and path.stat().st_size <= _COPY_MAX_BYTES:
            shutil.copy2(path, private_tmp)
        else:
            mounts.append(Mount.in_place("--ro-bind-try", path))
    return mounts


def _names_in_tmp(texts: Sequence[str]) -> set[str]:
    """Return every name directly in /tmp that the texts could mean."""
    mentions = set()
    for text in texts:
        mentions.update(_IN_TMP.findall(text))
    names = set()
    for mention in mentions:
        for end in _NAME_END.finditer(mention):
            names.add(mention[: end.start()])
    return names - {"", ".", ".."}
