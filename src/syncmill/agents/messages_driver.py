"""What Claude Code and Qwen Code share: both print messages in the form of Anthropic's Messages API."""

from syncmill.agents.driver import Event
from syncmill.agents.loose_json import at, count_at, list_at, text_at
from syncmill.agents.model_driver import ModelDriver, option
from syncmill.model import ModelRequest, Usage


class MessagesDriver(ModelDriver):
    """A driver for a CLI whose stream is an `init` event, then messages made of blocks, then a `result`.

    A subclass that knows more events matches those first, and passes the rest on to `on_event` here.
    """

    can_fork = True

    def resume_arguments(self) -> list[str]:
        """The arguments that resume or fork the conversation, if there is one."""
        arguments = option("--resume", self.resumed)
        if self.resumed and self.request.fork:
            arguments.append("--fork-session")
        return arguments

    def on_event(self, event: Event) -> None:
        message = at(event, "message")
        self.time_tools(message)
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.reply.session = session
            case {"type": "assistant", "message": _}:
                if not at(event, "parent_tool_use_id"):  # a subagent may have a model of its own
                    self.reply.model = model_of(message) or self.reply.model
                self.count_usage(message)
                self._read_blocks(message)
            case {"type": "result"}:
                self.reply.finished = True
                self.on_result(event)

    def time_tools(self, message: object) -> None:
        """Note the tool calls that begin or end in a message."""
        for block in list_at(message, "content"):
            match block:
                case {"type": "tool_use", "id": str(call), "name": str(tool)}:
                    self.tool_began(call, tool)
                case {"type": "tool_result", "tool_use_id": str(call)}:
                    self.tool_ended(call, failed=bool(at(block, "is_error")))

    def _read_blocks(self, message: object) -> None:
        for block in list_at(message, "content"):
            match block:
                case {"type": "text", "text": str(text)}:
                    self.said(text)
                case {"type": "tool_use", "name": str(tool)}:
                    self.called(tool, at(block, "input"))
                case {"type": "thinking"}:
                    self.answered("thinking")

    def requested(self, message: object, usage: Usage) -> None:
        """Record the tokens of the request that a message answers."""
        if usage != Usage():
            written = count_at(message, "usage", "cache_creation_input_tokens")
            request = ModelRequest(model_of(message), usage.input, usage.cached, written, usage.output)
            self.reply.requests.append(request)
            self.used(usage)

    def count_usage(self, message: object) -> None:
        """Add the usage of one of the model's messages to the reply."""
        raise NotImplementedError

    def on_result(self, result: Event) -> None:
        """Read the event that ends the call."""
        raise NotImplementedError


def model_of(message: object) -> str | None:
    """The model that wrote a message. Claude makes up one called `<synthetic>` for its own errors."""
    model = text_at(message, "model")
    return model if model and not model.startswith("<") else None
