"""Any program as an agent: prompt on stdin, reply on stdout, exit 0 for success."""

import time
from collections.abc import Sequence

from syncmill.agents.driver import REPLY_MAX_BYTES, CallRequest, Driver, Invocation, Quoted
from syncmill.agents.failures import parting_notice
from syncmill.config.schema import AgentSettings

_ACTIVITY_MAX_BYTES = 199


class AnyCommand(Driver):
    """The driver for an agent that has a `command` and no `driver`."""

    def __init__(self, request: CallRequest) -> None:
        super().__init__(request)
        self._output = bytearray()
        self._last_stderr = ""

    @classmethod
    def screen_arguments(cls, settings: AgentSettings) -> Sequence[str]:
        return settings.args

    def launch(self) -> Invocation:
        parts = (part.text if isinstance(part, Quoted) else part for part in self.request.prompt)
        settings = self.request.settings
        # Set even when empty, so that the choice of a run within which this one was started does not count.
        variables = {
            "SYNCMILL_MODEL": settings.model or "",
            "SYNCMILL_EFFORT": settings.effort or "",
            "SYNCMILL_ATTACHMENTS": "\n".join(str(file.path) for file in self.request.attachments),
        }
        return Invocation(settings.args, stdin="\n\n".join(parts), environment=variables)

    def on_stdout(self, line: bytes) -> None:
        self._output += line + b"\n"
        del self._output[:-REPLY_MAX_BYTES]
        if line.strip():
            self.reply.activity = line[:_ACTIVITY_MAX_BYTES].decode(errors="replace")
            if len(line) > _ACTIVITY_MAX_BYTES:
                self.reply.activity += "…"

    def on_stderr(self, line: str) -> None:
        self._last_stderr = line.strip() or self._last_stderr

    def conclude(self, exit_code: int | None) -> None:
        self.reply.text = self._output.decode(errors="replace").strip()
        if exit_code:
            # Which of two pipes was written to last cannot be known, so the end of either counts.
            now = time.time()
            last_stdout = self.reply.text.rpartition("\n")[2]
            self.reply.failure = parting_notice(self._last_stderr, now) or parting_notice(last_stdout, now)
