"""What the built-in drivers share: reading loose JSON, adding up usage, and when to stop waiting."""

import math
import time
from pathlib import Path

from syncmill.agents.driver import CallRequest, Driver
from syncmill.agents.failures import diagnose
from syncmill.model import Failure, FailureKind, ToolUse, Usage
from syncmill.system.text import one_line

# Seconds of a CLI's retries to sit through, before and after the model's first answer. At first, another
# agent can take the task at no loss. Later there is work to lose, and some providers call a per-minute
# limit a quota. Claude and Codex renew an expired login on their first retry.
_PATIENCE: dict[FailureKind, tuple[float, float]] = {"auth": (1, 5), "quota": (0, 65)}
_USUAL_PATIENCE = (10, math.inf)

_MOST_TOOL_USES = 2000
_TOOL_SUBJECTS = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def list_at(value: object, *keys: str) -> list[object]:
    found = at(value, *keys)
    return found if isinstance(found, list) else []


def number_at(value: object, *keys: str) -> float:
    found = at(value, *keys)
    return found if isinstance(found, int | float) and 0 <= found < 1e15 else 0


def count_at(value: object, *keys: str) -> int:
    return int(number_at(value, *keys))


def option(flag: str, value: object) -> list[str]:
    return [] if value is None else [flag, str(value)]


def plus(first: Usage | None, second: Usage) -> Usage:
    first = first or Usage()
    costs = [usage.cost_usd for usage in (first, second) if usage.cost_usd is not None]
    return Usage(
        first.input + second.input,
        first.cached + second.cached,
        first.output + second.output,
        round(sum(costs), 10) if costs else None,
    )


class ModelDriver(Driver):
    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self.settings = request.settings
        self.resumed = request.resume.session if request.resume else None
        self.earlier = request.resume.totals if request.resume else Usage()
        """What the resumed session had used before this call."""
        self._answered = False
        self._waited = 0.0
        self._retries = 0
        self._gave_up = False

    def scratch_file(self, name: str, content: str) -> Path:
        path = self.request.scratch / name
        path.unlink(missing_ok=True)  # a helper command may have left a link there
        path.write_text(content, "utf-8")
        return path

    def answered(self, activity: str) -> None:
        """The model has responded, so whatever was being retried is over."""
        self._answered, self._waited, self._retries = True, 0, 0
        self.reply.activity = one_line(activity, 120) or self.reply.activity

    def said(self, text: str) -> None:
        self.reply.text = text
        self.answered(text)

    def tool_began(self, call: str, tool: str, seconds_ago: float = 0) -> None:
        if call and len(self.reply.tools) < _MOST_TOOL_USES:
            self.reply.tools.setdefault(call, ToolUse(tool[:200], time.time() - seconds_ago))

    def tool_ended(self, call: str, *, failed: bool | None) -> None:
        if use := self.reply.tools.get(call):
            self.reply.tools[call] = ToolUse(use.name, use.started, time.time(), failed)

    def read_tool_blocks(self, message: object) -> None:
        """For a CLI that prints messages in the form of Anthropic's API."""
        for block in list_at(message, "content"):
            match block:
                case {"type": "tool_use", "id": str(call), "name": str(tool)}:
                    self.tool_began(call, tool)
                case {"type": "tool_result", "tool_use_id": str(call)}:
                    self.tool_ended(call, failed=bool(at(block, "is_error")))

    def called(self, tool: str, arguments: object) -> None:
        subject = next(filter(None, (text_at(arguments, key) for key in _TOOL_SUBJECTS)), "")
        self.answered(f"{tool} {subject.removeprefix(f'{self.request.directory}/')}")

    def used(self, usage: Usage) -> None:
        if usage != Usage():
            self.reply.usage = plus(self.reply.usage, usage)

    def used_in_session(self, totals: Usage) -> None:
        """Take a figure that includes the calls before a resume or a fork."""
        if totals.input:
            earlier = self.earlier if totals.input >= self.earlier.input else Usage()
            self.reply.totals = totals
            self.reply.usage = Usage(
                totals.input - earlier.input,
                max(totals.cached - earlier.cached, 0),
                max(totals.output - earlier.output, 0),
            )

    def retrying(self, message: str, delay: float | None, status: int | None = None) -> None:
        """The CLI will try again in `delay` seconds. With none stated, it doubles from 2 up to 30."""
        if self.reply.failure:
            return
        self._retries += 1
        delay = min(2 ** min(self._retries, 5), 30) if delay is None else delay
        self._waited += delay
        now = time.time()
        failure = diagnose(message, now, status)
        self.reply.activity = one_line(f"retrying: {failure.message}", 120)
        if failure.kind == "auth" and self._retries == 1:
            return
        if delay >= self.settings.silence_seconds:  # it would be ended for its silence anyway
            self.reply.failure = Failure(failure.kind, failure.message, failure.resets_at or now + delay)
        elif self._waited >= _PATIENCE.get(failure.kind, _USUAL_PATIENCE)[self._answered]:
            self.reply.failure = failure
        self._gave_up = self.reply.failure is not None

    def failed(self, message: str, status: int | None = None) -> None:
        self._fail(diagnose(message, time.time(), status))

    def failed_as(self, kind: FailureKind, message: str) -> None:
        self._fail(Failure(kind, one_line(message)))

    def _fail(self, failure: Failure) -> None:
        if not self._gave_up:  # else the CLI is only reporting that it was ended
            self.reply.failure = failure
