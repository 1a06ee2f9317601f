"""Linux: the whole file system read-only, with a private /tmp, and the allowed paths mounted over it."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from glob import glob
from pathlib import Path

from syncmill.system import files
from syncmill.system.sandbox.bounds import Bounds
from syncmill.system.sandbox.stand_in import StandIn

PROGRAM = "bwrap"
INSTALL = "Install `bubblewrap`; it needs unprivileged user namespaces, which a container may not allow."
COMPLAINT = "bwrap: "

_TMP = Path("/tmp")
_IN_TMP = re.compile(r"/tmp/(?=([^/\n\0]{1,255}))")
# A name may end at any of these, or hold it.
_NAME_END = re.compile(r"[\s:;,'\"`)\]]|[.?!](?!\w)|$")
# The sockets of local databases and of the screen.
_SERVICES = (".s.PGSQL.5432", "mysql.sock", ".X11-unix")
_COPY_MAX_BYTES = 16 << 20
# Root keeps what it needs to handle files and to start a sandbox of its own, and cannot mount.
_ROOT_KEEPS = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETFCAP")


def bare() -> list[str]:
    kept = (word for name in _ROOT_KEEPS for word in ("--cap-add", f"CAP_{name}"))
    as_root = ["--cap-drop", "ALL", *kept] if os.geteuid() == 0 else []
    return ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", *as_root]


def nested() -> list[str]:
    """As Codex starts its own, which does without a new /proc if it must."""
    return ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-user", "--unshare-pid", "--unshare-net"]


def arguments(bounds: Bounds, stand_ins: Sequence[StandIn], directory: Path, texts: Iterable[str]) -> list[str]:
    """`texts` are what the command is told. Of the real /tmp, it sees only what they name."""
    mounts = [
        *(("--dev-bind", path, path) for path in (*glob("/dev/nvidia*"), *glob("/dev/k[vf][md]"), *glob("/dev/dri"))),
        *_private_tmp(bounds, [*texts, *map(str, bounds.spared)]),
        *(("--bind-try", path, path) for path in bounds.caches),
        *(mount for stand_in in stand_ins for mount in stand_in.furnish()),
        *(("--ro-bind-try", path, path) for path in bounds.exceptions()),
        *(("--bind", path, path) for path in bounds.own),
    ]
    return [*bare(), *(str(word) for mount in mounts for word in mount), "--chdir", str(directory), "--"]


def _private_tmp(bounds: Bounds, texts: Sequence[str]) -> Iterator[tuple[str, Path, Path]]:
    private = files.private_directory(bounds.private / "tmp")
    yield "--bind", private, _TMP.resolve()
    mentions = {found for text in texts for found in _IN_TMP.findall(text)}
    names = {found[: end.start()] for found in mentions for end in _NAME_END.finditer(found)}
    for path in (_TMP / name for name in sorted({*names, *_SERVICES} - {"", ".", ".."})):
        if not os.access(os.fsencode(path), os.R_OK) or path in bounds.own:
            continue
        # A copy, since the command may name a file in order to write it.
        if path.is_file() and path.stat().st_size <= _COPY_MAX_BYTES:
            shutil.copy2(path, private)
        else:
            yield "--ro-bind-try", path, path
