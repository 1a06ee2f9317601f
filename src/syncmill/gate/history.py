"""What earlier runs learned about a project's slow gate."""

import hashlib
import time
from collections.abc import Collection, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from syncmill.gate.results import GateResult
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.regex import regex

_IN_TURN_SECONDS = 24 * 3600
_NUMBER = regex(r"0x[0-9a-f]+|\d+")


class SlowGate(Struct, frozen=True):
    """A gate that ran to its end on a base, and took long enough for the wait to matter."""

    setbacks: dict[str, str] = {}
    """The tests and commands that did not pass then, each with a digest of the reason."""
    in_turn_until: float = 0
    """Until this time it does not overlap, since it once gave other results that way."""

    def news_in(self, result: GateResult) -> set[str]:
        """Name the tests and commands that do not pass in a run, unless that was so before, for the same reason."""
        return {name for name, reason in _reasons(result).items() if self.setbacks.get(name) != reason}


def without_numbers(message: str) -> str:
    """Return a failure's message without the times, ports and addresses that differ from run to run."""
    return _NUMBER.sub("", message)


def _reasons(result: GateResult) -> dict[str, str]:
    tests = result.tests
    reasons = {}
    for name in result.setbacks:
        reason = (tests[name].outcome, without_numbers(tests[name].message)) if name in tests else ()
        reasons[name] = hashlib.sha256(ascii(reason).encode()).hexdigest()[:16]
    return reasons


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
            self._write(replace(self.read() or SlowGate(), setbacks=_reasons(result)))
        else:
            self._file.unlink(missing_ok=True)

    def doubt(self, names: Collection[str]) -> None:
        """Forget that these tests and commands did not pass."""
        if known := self.read():
            sure = {name: reason for name, reason in known.setbacks.items() if name not in names}
            self._write(replace(known, setbacks=sure))

    def note_that_overlap_differs(self) -> None:
        """Have the gate take turns for a day."""
        self._write(replace(self.read() or SlowGate(), in_turn_until=time.time() + _IN_TURN_SECONDS))

    def _write(self, known: SlowGate) -> None:
        files.replace(self._file, msgspec.json.encode(known))
