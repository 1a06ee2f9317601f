"""What earlier runs learned about a project's slow gate."""

import hashlib
import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncmill.gate.results import GateResult
from syncmill.state.project import Project
from syncmill.system import files

_IN_TURN_SECONDS = 24 * 3600


class SlowGate(Struct, frozen=True):
    """A gate that ran to its end on a base, and took long enough for the wait to matter."""

    failing: frozenset[str] = frozenset()
    """The tests and commands that failed then."""
    in_turn_until: float = 0
    """Until this time it does not overlap, since it once gave other results that way."""


def is_slow(project: Project, result: GateResult) -> bool:
    """True if a run of the gate took longer than `gate.quick_seconds`."""
    return result.seconds > project.settings.gate.quick_seconds


class GateHistory:
    """Keeps a `SlowGate` for one project's commands and set-up."""

    def __init__(self, project: Project, commands: Sequence[str]) -> None:
        self._project = project
        self._commands = commands
        identity = ascii((tuple(commands), project.settings.workspace.setup, project.settings.gate.timeout_seconds))
        self._file = project.directory / f"slow-gate-{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"

    def read(self) -> SlowGate | None:
        """Return what is known, or None unless the gate is known to work and to be slow."""
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=SlowGate)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def note_base(self, result: GateResult) -> None:
        """Remember a run on a base if it was whole and slow, and otherwise forget the earlier ones."""
        has_ended = all(check.ending == "exited" and check.command in self._commands for check in result.checks)
        if has_ended and is_slow(self._project, result):
            self._write(replace(self.read() or SlowGate(), failing=frozenset(result.failures)))
        else:
            self._file.unlink(missing_ok=True)

    def note_that_overlap_differs(self) -> None:
        """Have the gate take turns for a day."""
        self._write(replace(self.read() or SlowGate(), in_turn_until=time.time() + _IN_TURN_SECONDS))

    def _write(self, known: SlowGate) -> None:
        files.replace(self._file, msgspec.json.encode(known))
