"""Calling Toolgraph. Its exit code says only that it answered; the answer is in the file that it writes."""

import asyncio
import os
import time
from collections.abc import Sequence
from pathlib import Path

from syncmill.config.integration import ToolgraphSettings, split_command
from syncmill.state.project import open_home
from syncmill.system import files, process
from syncmill.system.locks import Lock
from syncmill.system.secrets import mask
from syncmill.system.text import one_line

_PAUSES_WHILE_LOCKED = (0.25, 0.5, 1, 2, 4)
_LONGEST_QUEUE_SECONDS = 600
_ARTIFACT_MAX_BYTES = 16 << 20


class Unavailable(Exception):
    """Toolgraph gave no answer that can be relied on. The text says why."""


def working_directory() -> Path:
    """Give the directory that Toolgraph runs in.

    It reads `.env` and its default settings from there, so that must not be the repository.
    """
    return files.private_directory(open_home() / "toolgraph")


def launch(settings: ToolgraphSettings, command: str | tuple[str, ...]) -> process.Command:
    """Make the command that starts Toolgraph with the configured profile."""
    variables, argv = split_command(command)
    if settings.config:
        variables["TOOLGRAPH_CONFIG"] = os.path.expanduser(settings.config)
    return process.Command([*argv, "--profile", settings.profile], working_directory(), {**os.environ, **variables})


async def ask(command: process.Command, arguments: Sequence[str], artifact: Path, seconds: float) -> bytes:
    """Run Toolgraph, and return the artifact that it writes. Raises Unavailable if there is none.

    Its default database admits one process, so ours take turns, and wait a little for anyone else's.
    """
    log = artifact.with_suffix(".log")
    with await _turn() as turn:
        command = command._replace(argv=[*command.argv, *arguments, "--out", str(artifact)], locks=[turn.descriptor])
        for pause in (0, *_PAUSES_WHILE_LOCKED):
            await asyncio.sleep(pause)
            artifact.unlink(missing_ok=True)
            log.write_bytes(b"")
            outcome = await process.run(command, process.Limits(seconds), log)
            output = files.tail(log, 4000)
            if outcome.exit_code == 0 or "BACKEND_LOCKED" not in output:
                break
    if outcome.ending != "exited":
        raise Unavailable(outcome.error or f"it did not finish within {seconds:g} s")
    if outcome.exit_code != 0:
        last_line = mask(output).strip().rpartition("\n")[2]
        raise Unavailable(one_line(f"exit {outcome.exit_code}: {last_line}", 300).removesuffix(":"))
    if not artifact.is_file() or artifact.stat().st_size > _ARTIFACT_MAX_BYTES:
        raise Unavailable("it wrote no result of at most 16 MiB")
    return artifact.read_bytes()


async def _turn() -> Lock:
    """Wait until no other run is asking Toolgraph, and take the lock."""
    deadline = time.monotonic() + _LONGEST_QUEUE_SECONDS
    while not (lock := Lock.attempt(working_directory() / "turn.lock")):
        if time.monotonic() > deadline:
            raise Unavailable(f"other runs kept it busy for {_LONGEST_QUEUE_SECONDS} s")
        await asyncio.sleep(0.05)
    return lock
