"""Asking a CLI what its version can do, and remembering the answer, since a CLI takes long to start."""

import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.agents.driver import CallRequest
from syncmill.system import debug, files, process
from syncmill.system.places import state_directory

_ANSWER_SECONDS = 20
_ANSWER_MAX_BYTES = 1 << 16
# A shim stays the same file when the version behind it changes.
_KEPT_SECONDS = 3600


async def printed_by(argv: Sequence[str], request: CallRequest) -> str:
    """Return what a command such as `codex exec --help` prints. It is run again if its program has changed."""
    kept = Path(state_directory(), "abilities", hashlib.sha256(ascii(list(argv)).encode()).hexdigest()[:16])
    version = _file_versions(argv)
    with suppress(OSError):
        kept_version, _, answer = kept.read_text(encoding="utf-8").partition("\n")
        if kept_version == version and 0 <= time.time() - kept.stat().st_mtime < _KEPT_SECONDS:
            return answer

    log = request.scratch / "abilities.log"
    log.write_bytes(b"")
    # A wrapper may ignore the arguments and set to work. What it writes then must not reach a candidate.
    elsewhere = files.private_directory(request.scratch / "abilities")
    command = process.Command([*argv], elsewhere, request.environment)
    outcome = await request.sandbox.run(command, process.Limits(_ANSWER_SECONDS), log)
    answer = files.tail(log, _ANSWER_MAX_BYTES)
    if outcome.ending == "exited" and outcome.exit_code == 0:
        with debug.ignoring("remembering what a CLI can do", OSError):
            files.replace(files.private_directory(kept.parent) / kept.name, f"{version}\n{answer}".encode())
    return answer


def _file_versions(argv: Sequence[str]) -> str:
    """Describe the files that a command names, in a line that changes when one does."""
    statuses = [os.stat(word) for word in argv if os.path.isabs(word) and os.path.isfile(word)]
    return " ".join(f"{status.st_ino}:{status.st_ctime_ns}" for status in statuses)
