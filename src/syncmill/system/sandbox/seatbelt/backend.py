"""The macOS backend: running a command under a profile with sandbox-exec."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import ClassVar

from syncmill.system.guard import SANDBOX_TAG
from syncmill.system.sandbox.policy import Entry, SandboxPolicy
from syncmill.system.sandbox.seatbelt.profile import BASE_PROFILE, profile
from syncmill.system.sandbox.seatbelt.stand_ins import stand_in_variables
from syncmill.system.sandbox.seatbelt.swift import swift_starter


class Seatbelt:
    """Enforces a policy with rules on paths. It has no mounts, so a CLI writes its temporary files in its real home."""

    NAME: ClassVar[str] = "sandbox-exec"
    INSTALL_HINT: ClassVar[str] = (
        "macOS refuses to start one sandbox inside another: run syncmill from an ordinary terminal."
    )
    REFUSED_WRITE: ClassVar[str] = "Operation not permitted"
    TEMPORARY_INSIDE: ClassVar[Path | None] = None

    def __init__(self, program: str) -> None:
        self.program = program

    def probe_arguments(self) -> list[str]:
        return ["-p", BASE_PROFILE]

    def nested_probe_arguments(self) -> list[str]:
        # macOS lets a process enter the very profile that it is in, and no other.
        return ["-p", "(version 1)\n(allow default)\n(deny network-outbound)"]

    @asynccontextmanager
    async def enter(self, policy: SandboxPolicy, directory: Path, texts: Sequence[str]) -> AsyncIterator[Entry]:
        assert policy.temporary is not None
        # No service has this name. The guard knows the command's processes by their being denied it.
        tag = f"syncmill.{os.urandom(8).hex()}"
        rules = f'{profile(policy)}\n(deny mach-lookup (global-name "{tag}"))'
        starter = swift_starter(directory, policy.temporary / ".swift")
        variables = stand_in_variables(policy, policy.temporary / ".settings")
        yield Entry(["-p", rules, "--", *starter], {**variables, SANDBOX_TAG: tag})

    def start_failure(self, output: str) -> str | None:
        if output.startswith("sandbox-exec: ") and "\n" not in output:
            return output.removeprefix("sandbox-exec: execvp ")
        return None
