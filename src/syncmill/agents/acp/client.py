"""What the bridge does with a server's own messages: it passes updates on, and decides on permissions."""

import asyncio
from typing import NamedTuple

from acp import RequestError

from syncmill.agents.acp.messages import emit
from syncmill.agents.model_driver import at, list_at, text_at

_HARMLESS_KINDS = ("read", "search", "think", "fetch")
_EDITING_KINDS = ("edit", "delete", "move")
_QUIET_SECONDS = 0.25


class _Tool(NamedTuple):
    name: str = ""
    kind: str = ""


class Client:
    def __init__(self, read_only: bool, without_shell: bool) -> None:
        self._read_only, self._without_shell = read_only, without_shell
        self._session: str | None = None
        self._tools: dict[str, _Tool] = {}
        self._replaying = False

    def follow(self, session: str) -> None:
        """Pass on this session's updates from now on. Those before were history."""
        self._session = session

    async def replay_over(self) -> None:
        """A server should replay its history before it answers `session/load`, but may go on afterwards."""
        self._replaying = True
        while self._replaying:
            self._replaying = False
            await asyncio.sleep(_QUIET_SECONDS)

    async def handle(self, method: str, parameters: object, is_notification: bool) -> object:
        if method == "session/request_permission":
            return {"outcome": self._decide(parameters)}
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update":
            self._on_update(text_at(parameters, "sessionId"), at(parameters, "update"))
        return None

    def _on_update(self, session: str, update: object) -> None:
        if session != self._session:
            self._replaying = True
            return
        emit("update", update=update)
        if at(update, "toolCallId"):
            tool = self._tool(update)
            # In its reading mode, a server turns an edit down by itself.
            if self._read_only and tool.kind in _EDITING_KINDS and at(update, "status") == "failed":
                emit("refused", call=at(update, "toolCallId"), tool=tool.name or tool.kind)

    def _tool(self, call: object) -> _Tool:
        """A later message about a call, a permission request included, may hold only what has changed."""
        identity = text_at(call, "toolCallId")
        known = self._tools.get(identity, _Tool())
        name = known.name or text_at(call, "name") or text_at(call, "title")
        self._tools[identity] = _Tool(name, text_at(call, "kind") or known.kind)
        return self._tools[identity]

    def _decide(self, request: object) -> dict[str, object]:
        """Never an "always" option, which a server may write into the user's own settings."""
        tool = self._tool(at(request, "toolCall"))
        options = {text_at(option, "kind"): at(option, "optionId") for option in list_at(request, "options")}
        harmless = tool.kind in _HARMLESS_KINDS
        withheld = self._read_only or (self._without_shell and tool.kind not in _EDITING_KINDS)
        allowed = "allow_once" in options and (harmless or not withheld)
        if not (allowed or harmless):
            emit("refused", call=at(request, "toolCall", "toolCallId"), tool=tool.name or tool.kind)
        choice = options.get("allow_once" if allowed else "reject_once")
        return {"outcome": "cancelled"} if choice is None else {"outcome": "selected", "optionId": choice}
