"""Any program as an agent: prompt on stdin, reply on stdout, exit 0 for success."""

from syncmill.agents.driver import REPLY_MAX_BYTES, Driver, Launch, Quoted, Request


class AnyCommand(Driver):
    can_resume = False

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._output = bytearray()

    def launch(self) -> Launch:
        parts = (part.text if isinstance(part, Quoted) else part for part in self.request.prompt)
        return Launch(self.request.settings.args, stdin="\n\n".join(parts))

    def on_stdout(self, line: bytes) -> None:
        self._output += line + b"\n"
        del self._output[:-REPLY_MAX_BYTES]
        if line.strip():
            self.reply.activity = line[:200].decode(errors="replace")

    def conclude(self, exit_code: int | None) -> None:
        self.reply.text = self._output.decode(errors="replace").strip()
