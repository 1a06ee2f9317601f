"""The client's side of JSON-RPC 2.0, with one message on each line of a process's stdin and stdout."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

import msgspec

from syncmill.agents.driver import Event
from syncmill.system import process

_METHOD_NOT_FOUND = -32601


class RequestFailed(Exception):
    """The server answered a request with an error."""


class _Pending(NamedTuple):
    """A request that has had no response yet."""

    method: str
    response: asyncio.Future[Event]


def is_message(event: Event) -> bool:
    """Whether a JSON object is part of the protocol, and not something else that the server printed."""
    return "jsonrpc" in event and isinstance(event.get("error") or {}, dict)


class Connection:
    """Sends messages in order, and matches responses to requests.

    It reads nothing itself. A driver gets every line, and passes the responses to `resolve`.
    """

    def __init__(self) -> None:
        self._outbox: asyncio.Queue[Event] = asyncio.Queue()
        self._pending: dict[int, _Pending] = {}
        self._next_id = 0

    async def request(self, method: str, parameters: object) -> object:
        """Send a request, and return its result or raise `RequestFailed`."""
        request_id = self._next_id
        self._next_id += 1
        pending = _Pending(method, asyncio.get_running_loop().create_future())
        self._pending[request_id] = pending
        self._post({"id": request_id, "method": method, "params": parameters})
        response = await pending.response
        if response.get("error"):
            raise RequestFailed(method)
        return response.get("result")

    def notify(self, method: str, parameters: object = None) -> None:
        """Send a message that gets no response."""
        message: Event = {"method": method}
        if parameters is not None:
            message["params"] = parameters
        self._post(message)

    def resolve(self, request_id: int, response: Event) -> str | None:
        """Hand a response to its request, and return that request's method. None if there is no such request."""
        pending = self._pending.pop(request_id, None)
        if pending is None:
            return None
        if not pending.response.cancelled():
            pending.response.set_result(response)
        return pending.method

    def respond(self, request_id: object, result: object) -> None:
        """Answer one of the server's requests."""
        self._post({"id": request_id, "result": result})

    def refuse(self, request_id: object, method: str) -> None:
        """Tell the server that we do not offer a method."""
        error = {"code": _METHOD_NOT_FOUND, "message": "Method not found", "data": {"method": method}}
        self._post({"id": request_id, "error": error})

    def _post(self, message: Event) -> None:
        self._outbox.put_nowait({"jsonrpc": "2.0", **message})

    async def deliver(self, server: process.Handle) -> None:
        """Write each message to the server, for as long as it has its stdin open."""
        with suppress(BrokenPipeError):
            while True:
                message = await self._outbox.get()
                await server.send(msgspec.json.encode(message) + b"\n")
