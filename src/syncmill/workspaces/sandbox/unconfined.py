"""Asking the user once before commands run with no sandbox, on a machine where none works."""

from syncmill.config.schema import SandboxSettings
from syncmill.system import consent
from syncmill.system.consent import NeedsConsent, Question
from syncmill.system.problem import Problem
from syncmill.system.sandbox.detect import find_backend

_RECORD = "unconfined"
_SUBJECT = "allowed"


def require_sandbox_or_consent(settings: SandboxSettings) -> None:
    """Refuse to go on where no sandbox works, unless the user has switched it off or has agreed to do without."""
    if settings.mode != "auto":
        return
    reason = find_backend()
    if not isinstance(reason, Problem) or has_agreed():
        return
    lines = (
        f"No sandbox works here: {reason.cause}.",
        reason.hint,
        "Without one, set-up commands and the gate can read and change all that you can. Agents will get no shell.",
    )
    raise NeedsConsent(
        f"no sandbox works here, since {reason.cause}",
        f'{reason.hint} To run with none, set `sandbox.mode = "off"` in your own settings, or pass `--sandbox off`.',
        Question("Run without a sandbox whenever none works?", lines, _RECORD, {_SUBJECT: True}),
    )


def has_agreed() -> bool:
    """True if the user has said that commands may run unconfined where no sandbox works."""
    return True in consent.agreed(_RECORD).get(_SUBJECT, ())
