"""What the drivers of coding agents share: recording activity and usage, and when to stop waiting for retries."""

import asyncio
import math
import time
from pathlib import Path
from typing import NamedTuple

from syncmill.agents.driver import CallRequest, Driver
from syncmill.agents.failures import diagnose
from syncmill.agents.loose_json import text_at
from syncmill.model import Failure, FailureKind, ToolUse, Usage
from syncmill.system.sandbox.homes.renewal_turn import wait_for_turn
from syncmill.system.text import one_line


class _Patience(NamedTuple):
    """Seconds of a CLI's retries to sit through, before and after the model's first answer."""

    before: float
    after: float


# At first, another agent can take the task at no loss. Later there is work to lose, and some providers call a
# per-minute limit a quota. Claude and Codex renew an expired login on their first retry.
_PATIENCE: dict[FailureKind, _Patience] = {"auth": _Patience(1, 5), "quota": _Patience(0, 65)}
_USUAL_PATIENCE = _Patience(10, math.inf)

_MOST_TOOL_USES = 2000
_MOST_DENIALS = 50
_TOOL_SUBJECTS = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")


def option(flag: str, value: object) -> list[str]:
    """A flag and its value as arguments, or none if the value is None."""
    return [] if value is None else [flag, str(value)]


def add_usage(first: Usage | None, second: Usage) -> Usage:
    """The sum of two usages. Its cost is unknown only if both costs are."""
    first = first or Usage()
    costs = [usage.cost_usd for usage in (first, second) if usage.cost_usd is not None]
    return Usage(
        first.input + second.input,
        first.cached + second.cached,
        first.output + second.output,
        round(sum(costs), 10) if costs else None,
    )


def tokens_since(earlier: Usage, totals: Usage) -> Usage:
    """The tokens that a session has used since an earlier reading of its totals."""
    if totals.input < earlier.input:  # it has begun counting again
        earlier = Usage()
    return Usage(
        totals.input - earlier.input,
        max(totals.cached - earlier.cached, 0),
        max(totals.output - earlier.output, 0),
    )


class ModelDriver(Driver):
    """A driver for a CLI that calls a model. A subclass reads events, and reports them through these methods."""

    can_resume = True

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self.settings = request.settings
        self.resumed = request.resume.session if request.resume else None
        """The id of the session to carry on."""
        self.earlier = request.resume.totals if request.resume else Usage()
        """What the resumed session had used before this call."""
        self._answered = False
        self._waited = 0.0
        self._retries = 0
        self._gave_up = False
        self._renewal_turn: asyncio.Task[None] | None = None

    @property
    def has_answered(self) -> bool:
        return self._answered

    async def take_turn_to_renew(self, login: Path) -> None:
        """Wait for any other call that is renewing this login, for a CLI that does not do so itself."""
        self._renewal_turn = await wait_for_turn(login, lambda: self._answered or self.reply.failure is not None)

    def scratch_file(self, name: str, content: str) -> Path:
        """Write a file that lasts as long as the call."""
        path = self.request.scratch / name
        path.unlink(missing_ok=True)  # a helper command may have left a link there
        path.write_text(content, "utf-8")
        return path

    def answered(self, activity: str) -> None:
        """Record that the model has responded, so whatever was being retried is over."""
        self._answered = True
        self._waited = 0
        self._retries = 0
        self.reply.activity = one_line(activity, 120) or self.reply.activity

    def said(self, text: str) -> None:
        """Record the model's latest message, which is the reply unless another follows."""
        self.reply.text = text
        self.answered(text)

    def called(self, tool: str, arguments: object) -> None:
        """Show a tool call as the activity, with the argument that says most about it."""
        self.answered(self._described(tool, arguments))

    def denied(self, tool: str, arguments: object = None, *, could_change: bool) -> None:
        """Record a tool call that the CLI would not run. `could_change` is whether it might have changed a file."""
        if could_change:
            self.reply.refused.append(tool)
        call = one_line(self._described(tool, arguments), 120)
        if call not in self.reply.denials and len(self.reply.denials) < _MOST_DENIALS:
            self.reply.denials.append(call)

    def _described(self, tool: str, arguments: object) -> str:
        subjects = (text_at(arguments, key) for key in _TOOL_SUBJECTS)
        subject = next(filter(None, subjects), "")
        return f"{tool} {subject.removeprefix(f'{self.request.directory}/')}"

    def tool_began(self, call: str, tool: str, seconds_ago: float = 0) -> None:
        """Record the start of a tool call, by the CLI's id for it."""
        if call and len(self.reply.tools) < _MOST_TOOL_USES:
            self.reply.tools.setdefault(call, ToolUse(tool[:200], time.time() - seconds_ago))

    def tool_ended(self, call: str, *, failed: bool | None) -> None:
        """Record the end of a tool call. `failed` is None if the CLI does not say."""
        use = self.reply.tools.get(call)
        if use:
            self.reply.tools[call] = ToolUse(use.name, use.started, time.time(), failed)

    def used(self, usage: Usage) -> None:
        """Add to what this call has used."""
        if usage != Usage():
            self.reply.usage = add_usage(self.reply.usage, usage)

    def used_in_session(self, totals: Usage) -> None:
        """Take a figure that includes the calls before a resume or a fork."""
        if totals.input:
            self.reply.totals = totals
            self.reply.usage = tokens_since(self.earlier, totals)

    def retrying(self, message: str, delay: float | None, status: int | None = None) -> None:
        """Record that the CLI will try again in `delay` seconds, and fail the call if that is not worth the wait.

        With no delay stated, it is taken to double from 2 up to 30.
        """
        if self.reply.failure:
            return
        self._retries += 1
        if delay is None:
            delay = min(2 ** min(self._retries, 5), 30)
        self._waited += delay
        now = time.time()
        failure = diagnose(message, now, status)
        self.reply.activity = one_line(f"retrying: {failure.message}", 120)
        if failure.kind == "auth" and self._retries == 1:
            return
        if delay >= self.settings.silence_seconds:  # it would be ended for its silence anyway
            self.reply.failure = Failure(failure.kind, failure.message, failure.resets_at or now + delay)
        elif self._waited >= self._patience(failure.kind):
            self.reply.failure = failure
        self._gave_up = self.reply.failure is not None

    def _patience(self, kind: FailureKind) -> float:
        patience = _PATIENCE.get(kind, _USUAL_PATIENCE)
        return patience.after if self._answered else patience.before

    def failed(self, message: str, status: int | None = None) -> None:
        """Fail the call with an error that the CLI reported, whose kind follows from its words and HTTP status."""
        self._fail(diagnose(message, time.time(), status))

    def failed_as(self, kind: FailureKind, message: str) -> None:
        """Fail the call with an error of a known kind."""
        self._fail(Failure(kind, one_line(message)))

    def _fail(self, failure: Failure) -> None:
        if not self._gave_up:  # else the CLI is only reporting that it was ended
            self.reply.failure = failure
