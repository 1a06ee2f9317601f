"""One line of what `status` and `doctor` say about skills, servers, hooks and timers."""

from typing import Literal

from msgspec import Struct


class SetupCheck(Struct, frozen=True):
    """How a copy of a skill, a tool's servers, a hook or a timer stands."""

    part: Literal["skills", "servers", "hooks", "deny"]
    """What it is about. Commands and subagents count as skills, and timers as hooks."""
    state: Literal["ok", "notice", "stale", "problem"]
    """`stale` and `problem` make `doctor` exit 1."""
    text: str
    """What was found, and where."""
    cure: str = ""
    """The command that puts it right, or that says how. Where there is none, the text says what to do."""
    doctor_only: bool = False
    """True if it leaves the exit code of `status` at 0: you have never synced that part, or no sync can mend it."""

    @property
    def is_fault(self) -> bool:
        return self.state in ("stale", "problem")
