"""Deciding which of a server's tool calls may run, and noting those that were refused."""

from typing import NamedTuple

from syncmill.agents.loose_json import at, list_at, text_at
from syncmill.system.text import one_line

_HARMLESS_KINDS = ("read", "search", "think", "fetch")
_EDITING_KINDS = ("edit", "delete", "move")


class _Tool(NamedTuple):
    """What is known of one tool call."""

    name: str = ""
    kind: str = ""


class Permissions:
    """The permissions of one call to a server."""

    def __init__(self, *, read_only: bool, without_shell: bool) -> None:
        self._read_only = read_only
        self._without_shell = without_shell
        self._tools: dict[str, _Tool] = {}
        self._refused_calls: set[str] = set()
        self.refused: list[str] = []
        """The tool of each refused call that could have changed a file."""
        self.denials: list[str] = []
        """The tool of every refused call."""

    def observe(self, update: object) -> None:
        """Learn from an update on a tool call."""
        tool = self._remember(update)
        # In its reading mode, a server turns an edit down by itself.
        if self._read_only and tool.kind in _EDITING_KINDS and at(update, "status") == "failed":
            self._note_refusal(update, tool)

    def decide(self, request: object) -> dict[str, object]:
        """Return the outcome of a permission request.

        It is never an "always" option, which a server may write into the user's own settings.
        """
        call = at(request, "toolCall")
        tool = self._remember(call)
        options = {text_at(option, "kind"): at(option, "optionId") for option in list_at(request, "options")}
        is_allowed = "allow_once" in options and self._permits(tool)
        if not is_allowed:
            self._note_refusal(call, tool)
        choice = options.get("allow_once" if is_allowed else "reject_once")
        if choice is None:
            return {"outcome": "cancelled"}
        return {"outcome": "selected", "optionId": choice}

    def _permits(self, tool: _Tool) -> bool:
        if tool.kind in _HARMLESS_KINDS:
            return True
        if self._read_only:
            return False
        return tool.kind in _EDITING_KINDS or not self._without_shell

    def _remember(self, call: object) -> _Tool:
        """Add a message to what is known of its call. A later one may hold only what has changed."""
        call_id = text_at(call, "toolCallId")
        known = self._tools.get(call_id, _Tool())
        name = known.name or text_at(call, "name") or text_at(call, "title")
        kind = text_at(call, "kind") or known.kind
        self._tools[call_id] = _Tool(name, kind)
        return self._tools[call_id]

    def _note_refusal(self, call: object, tool: _Tool) -> None:
        call_id = str(at(call, "toolCallId"))
        if call_id not in self._refused_calls:
            self._refused_calls.add(call_id)
            name = one_line(tool.name or tool.kind, 60) or "a tool"
            self.denials.append(name)
            if tool.kind not in _HARMLESS_KINDS:
                self.refused.append(name)
