"""Finding this machine's sandbox, and running a command in it."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from syncmill.system import files, process
from syncmill.system.problem import Problem
from syncmill.system.sandbox import bubblewrap, seatbelt
from syncmill.system.sandbox.bounds import Bounds, Home, within
from syncmill.system.sandbox.stand_in import StandIn
from syncmill.system.text import one_line

_TOOL = seatbelt if sys.platform == "darwin" else bubblewrap
_LOGIN_EXCHANGE_SECONDS = 0.2
# These would load code into the sandbox's own program, before it has confined anything.
_LOADER_VARIABLE = re.compile(r"(LD|DYLD|GCONV|GLIBC)_\w+|LOCPATH|NLSPATH")
_TEMPORARY_VARIABLES = ("TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR", "JUST_TEMPDIR")
# A test's `tmux kill-server` would reach the user's own.
_WITHHELD = ("TMUX", "TMUX_PANE", "TMUX_TMPDIR")


def temporary_variables(directory: Path) -> dict[str, str]:
    return dict.fromkeys(_TEMPORARY_VARIABLES, str(directory))


def _refusal(*argv: str) -> str | None:
    done = subprocess.run([*argv, "/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, capture_output=True, env={})
    return (one_line(done.stderr.decode(errors="replace")) or f"exit {done.returncode}") if done.returncode else None


@cache
def find_sandbox() -> "Sandbox | Problem":
    """Or why there is none."""
    # A relative entry of PATH would lead into the repository.
    folders = [*filter(os.path.isabs, os.get_exec_path())]
    if not (program := shutil.which(_TOOL.PROGRAM, path=os.pathsep.join(folders))):
        return Problem(f"`{_TOOL.PROGRAM}` is not installed", _TOOL.INSTALL)
    refusal = _refusal(program, *_TOOL.bare())
    return Problem(f"`{_TOOL.PROGRAM}` does not work here ({refusal})", _TOOL.INSTALL) if refusal else Sandbox(program)


class Sandbox:
    def __init__(self, program: str) -> None:
        self.program = program

    @cached_property
    def nests(self) -> bool:
        """Whether a CLI can start a sandbox of its own inside this one."""
        return not _refusal(self.program, *_TOOL.bare(), self.program, *_TOOL.nested())


class Confinement(NamedTuple):
    """What holds for the commands of one workspace. By default, nothing does."""

    sandbox: Sandbox | None = None
    bounds: Bounds | None = None

    @property
    def is_lacking(self) -> bool:
        """There are bounds to keep, and only an agent's own CLI to keep them."""
        return bool(self.bounds and not self.sandbox)

    def widened(self, folder: Path, homes: Sequence[Home]) -> "Confinement":
        return self._replace(bounds=self.bounds and self.bounds._replace(own=[*self.bounds.own, folder], homes=homes))

    async def run(
        self,
        command: process.Command,
        limits: process.Limits,
        log: Path,
        error_log: Path | None = None,
        listen: process.Listener | None = None,
    ) -> process.Outcome:
        """As `process.run`."""
        sandbox, bounds = self
        program = process.find_program(command.argv[0], command.directory, command.environment)
        if not (sandbox and bounds and program):
            return await process.run(command, limits, log, error_log, listen)
        with files.scratch_directory() as temporary:
            environment = {name: value for name, value in command.environment.items() if name not in _WITHHELD}
            environment |= temporary_variables(temporary)
            late = [f"{name}={environment.pop(name)}" for name in list(environment) if _LOADER_VARIABLE.fullmatch(name)]
            argv = [*(["/usr/bin/env", *late] if late else ()), str(program), *command.argv[1:]]
            texts = [*argv, os.path.realpath(program), *environment.values(), os.fsdecode(command.stdin)]
            async with _entrance(bounds._replace(own=[*bounds.own, temporary]), command.directory, texts) as entrance:
                confined = command._replace(argv=[sandbox.program, *entrance, *argv], environment=environment)
                outcome = await process.run(confined, limits, log, error_log, listen)
        if outcome.ending == "exited" and outcome.exit_code:
            said = files.tail(error_log or log, 2000).strip()
            if said.startswith(_TOOL.COMPLAINT) and "\n" not in said:
                return outcome._replace(ending="unstartable", error=said.removeprefix(f"{_TOOL.COMPLAINT}execvp "))
        return outcome


@asynccontextmanager
async def _entrance(bounds: Bounds, directory: Path, texts: Iterable[str]) -> AsyncIterator[list[str]]:
    """The sandbox's arguments, which hold while the context lasts."""
    homes = [home for home in bounds.homes if not within(home.directory.resolve(), bounds.own)]
    bounds = bounds._replace(homes=homes)
    for home in homes:
        home.make_state()
    if _TOOL is seatbelt:
        yield seatbelt.arguments(bounds)
        return
    files.remove(bounds.private)
    files.private_directory(bounds.private)
    stand_ins = [StandIn(home, bounds.private / f"home-{number}") for number, home in enumerate(homes)]
    exchanging = asyncio.create_task(_keep_exchanging(stand_ins))
    try:
        yield bubblewrap.arguments(bounds, stand_ins, directory, texts)
    finally:
        exchanging.cancel()
        for stand_in in stand_ins:
            stand_in.exchange_logins()
        files.remove(bounds.private)


async def _keep_exchanging(stand_ins: Sequence[StandIn]) -> None:
    while any(stand_in.logins for stand_in in stand_ins):
        await asyncio.sleep(_LOGIN_EXCHANGE_SECONDS)
        for stand_in in stand_ins:
            stand_in.exchange_logins()
