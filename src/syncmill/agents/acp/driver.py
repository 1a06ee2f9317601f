"""Starting the bridge, and reading its events."""

import json
import sys
import time
from collections.abc import Sequence
from typing import cast

import msgspec

from syncmill.agents.acp.messages import Turn
from syncmill.agents.acp.usage import Meter
from syncmill.agents.driver import REPLY_MAX_BYTES, CallRequest, Event, Invocation
from syncmill.agents.failures import diagnose
from syncmill.agents.limits import parting_notice
from syncmill.agents.model_driver import ModelDriver, at, text_at
from syncmill.agents.prompts import ANY_MENTION, render
from syncmill.model import FailureKind
from syncmill.system.text import one_line

_GREETING_SECONDS = 60
_RESUMING = ("session/resume", "session/load")
_STATUS_BY_CODE = {-32000: 401, -32003: 402, -32004: 503}
_STOPS: dict[str, tuple[FailureKind, str]] = {
    "max_turn_requests": ("turns", "reached the turn limit"),
    "max_tokens": ("output", "reached the model's token limit"),
    "refusal": ("refused", "the model declined to go on"),
    "cancelled": ("error", "the server cancelled the turn"),
}


class AcpServer(ModelDriver):
    has_screen = False

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._meter = Meter(self.earlier if self.resumed else None)
        self._method = ""
        self._message: str | None = None
        """The id of the message being spoken, which is empty if it has none."""
        self._refused: set[str] = set()
        self._stray = ""
        """The latest line that was not part of the protocol, on either stream."""
        self._exit = ""

    async def prepare(self, program: Sequence[str]) -> None:
        if self.request.fork:
            self.failed_as("session", "an ACP conversation cannot be forked")

    def launch(self) -> Invocation:
        turn = Turn(
            render(self.request.prompt, ANY_MENTION).encode(errors="replace").decode(),
            str(self.request.directory),
            self.request.read_only,
            self.resumed,
            self.settings.model,
            self.settings.effort,
            min(_GREETING_SECONDS, self.settings.silence_seconds / 2),
            self.settings.output_max_bytes,
            self.sandbox.is_lacking,
        )
        # `-I` keeps the workspace's modules out, but also a `pip install --user`, so our path is added back.
        path = [entry for entry in sys.path if entry.startswith("/")]
        start = f"import sys; sys.path += {path!a}; from syncmill.agents.acp.bridge import main; main()"
        wrapper = (sys.executable, "-I", "-c", start)
        return Invocation(self.settings.args, msgspec.json.encode(turn).decode(), wrapper=wrapper)

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "asking", "method": str(method)}:
                self._method = method
            case {"type": "session", "id": str(session)}:
                self.reply.session = session
            case {"type": "update", "update": update}:
                self._on_update(update)
            case {"type": "refused", "call": call, "tool": str(tool)} if str(call) not in self._refused:
                self._refused.add(str(call))
                self.reply.refused.append(one_line(tool, 60) or "a tool")
            case {"type": "noise", "text": str(text)}:
                self.on_stderr(text)
            case {"type": "result", "result": result}:
                self._on_result(result)
            case {"type": "error", "error": error}:
                self._on_error(error)
            case {"type": "failure", "kind": str(kind), "message": str(message)}:
                self.failed_as(cast(FailureKind, kind), self._with_stray(message) if kind == "launch" else message)
            case {"type": "exit", "code": code}:
                self._exit = "closed its output" if code is None else f"exited with {code}"
                self.reply.finished = True

    def _on_update(self, update: object) -> None:
        match text_at(update, "sessionUpdate"):
            case "agent_message_chunk" if not self.reply.finished:
                message, text = text_at(update, "messageId"), text_at(update, "content", "text")
                if message == self._message:
                    self.said((self.reply.text + text)[-REPLY_MAX_BYTES:])
                elif text.strip():
                    self._message = message
                    self.said(text[-REPLY_MAX_BYTES:])
            case "agent_thought_chunk":
                self.answered("thinking")
            case "tool_call":
                self._message = None
                self._on_tool(update)
            case "tool_call_update":
                self._on_tool(update)
            case "usage_update":
                self._meter.read_session(update)
                self._show_usage()

    def _on_tool(self, update: object) -> None:
        # Not by its title, which holds a command or a path.
        self.tool_began(text_at(update, "toolCallId"), text_at(update, "name") or text_at(update, "kind"))
        if (status := text_at(update, "status")) in ("completed", "failed"):
            self.tool_ended(text_at(update, "toolCallId"), failed=status == "failed")
        self.answered(text_at(update, "title").replace(f"{self.request.directory}/", ""))

    def _show_usage(self) -> None:
        self.reply.usage, self.reply.totals = self._meter.call, self._meter.totals

    def _on_result(self, result: object) -> None:
        self.reply.finished = True
        self._meter.read_turn(result)
        self._show_usage()
        if (reason := text_at(result, "stopReason")) != "end_turn":
            self.failed_as(*_STOPS.get(reason, ("error", f"stopped for an unknown reason: {reason!r}")))
        elif not self._answered:  # as Kimi does after any provider error but a rejected key
            self.failed_as("error", "ended its turn without answering; the server gave no reason")

    def _on_error(self, error: object) -> None:
        self.reply.finished = True
        code, data, now = at(error, "code"), at(error, "data"), time.time()
        code = code if isinstance(code, int) else 0
        detail = text_at(data) or text_at(data, "details") or text_at(data, "message")
        detail = detail or (json.dumps(data, ensure_ascii=False) if data else "")
        message = ": ".join(filter(None, (text_at(error, "message"), detail)))
        failure = diagnose(message, now, code if 400 <= code < 600 else None)  # Gemini's code is HTTP's
        if failure.kind == "error" and code in _STATUS_BY_CODE:
            failure = diagnose(message, now, _STATUS_BY_CODE[code])
        self.reply.failure = failure
        if self._method in _RESUMING and code != -32000:
            self.failed_as("session", message)
        elif failure.kind == "error" and self._method != "session/prompt":
            self.failed_as("error", f"{self._method}: {message}")

    def on_stderr(self, line: str) -> None:
        self._stray = line.strip()[:1000] or self._stray

    def _with_stray(self, message: str) -> str:
        return f"{message}; it last printed: {self._stray}" if self._stray else message

    def conclude(self, exit_code: int | None) -> None:
        # Only now has all of the server's stderr been read.
        if self._exit:
            kind: FailureKind = "session" if self._method in _RESUMING else "error"
            self.failed_as(kind, self._with_stray(f"{self._exit} before answering {self._method}"))
            self.reply.failure = parting_notice(self._stray, time.time()) or self.reply.failure
