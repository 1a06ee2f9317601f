"""The macOS backend: a profile for sandbox-exec."""

import json
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import ClassVar

from syncmill.system.sandbox.policy import Entry, SandboxPolicy
from syncmill.system.sandbox.seatbelt_homes import home_rules

# It allows devices; and what the compiler's driver, `mktemp` and the system's bash write whatever TMPDIR says.
_BASE_PROFILE = r"""(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev")
  (regex #"^/private/var/folders/[^/]+/[^/]+/(C/|T/(xcrun_db|tmp\.|TemporaryItems))")
  (regex #"^/private/(var/)?tmp/sh-(thd|np)"))"""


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
        return ["-p", _BASE_PROFILE]

    def nested_probe_arguments(self) -> list[str]:
        return self.probe_arguments()

    @asynccontextmanager
    async def enter(self, policy: SandboxPolicy, directory: Path, texts: Sequence[str]) -> AsyncIterator[Entry]:
        yield Entry(["-p", profile(policy), "--"])

    def start_failure(self, output: str) -> str | None:
        if output.startswith("sandbox-exec: ") and "\n" not in output:
            return output.removeprefix("sandbox-exec: execvp ")
        return None


def profile(policy: SandboxPolicy) -> str:
    """Write a policy as a profile. Of the rules that fit a path, the last one decides."""
    rules = [_BASE_PROFILE]
    rules += _rules("allow", policy.caches)
    state: list[Path] = []
    for home in policy.homes:
        rules += home_rules(home)
        state += home.state_paths
    rules += _rules("deny", policy.read_only_exceptions())
    if policy.homes:
        rules += _rules("allow", [Path.home() / "Library/Keychains"])
    rules += _rules("allow", policy.writable)
    # A link in the place of one of these would lead the next command's rule elsewhere.
    for path in (*policy.caches, *state, *policy.writable):
        if path.is_dir():
            rules.append(f"(deny file-write-unlink (literal {_quoted(path.resolve())}))")
    return "\n".join(rules)


def _rules(verdict: str, paths: Iterable[Path]) -> list[str]:
    return [f"({verdict} file-write* (subpath {_quoted(path.resolve())}))" for path in paths]


def _quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)
