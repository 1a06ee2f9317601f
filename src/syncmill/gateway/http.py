"""Serving streamable HTTP, behind the checks of the token, the Host and the Origin."""

import hmac
import logging
import signal
import socket
from asyncio import CancelledError
from collections.abc import Callable, Sequence

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from syncmill.gateway.endpoint import Endpoint

_GRACE_SECONDS = 1


def _only_named(names: Sequence[str]) -> TransportSecuritySettings:
    """Accept only these names in the Host and Origin headers.

    Left alone, the SDK checks nothing unless it is bound to one of three loopback names.
    """
    hosts = []
    for name in names:
        hosts += [name, f"{name}:*"]  # on any port, because a proxy or a tunnel has its own
    origins = [f"http://{host}" for host in hosts]
    origins += [f"https://{host}" for host in hosts]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def _behind_token(app: ASGIApp, token: bytes) -> ASGIApp:
    """Refuse requests without the token. The SDK's own check wants an OAuth issuer, and would send clients to it."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = dict(scope.get("headers", ()))
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        has_token = scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token)
        if scope["type"] == "lifespan" or has_token:
            await app(scope, receive, send)
        else:
            refusal = PlainTextResponse("A valid bearer token is required", 401, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guarded


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """False for a stalled request that uvicorn cancels at exit, which it reports as a crash."""
    return not (record.exc_info and isinstance(record.exc_info[1], CancelledError))


class _Server(uvicorn.Server):
    """A server that says when it is ready, and stops in good order when its terminal hangs up."""

    def __init__(self, config: uvicorn.Config, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # uvicorn stops in good order on SIGINT and SIGTERM only.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
        self._on_ready()


def serve_http(server: MCPServer[None], endpoint: Endpoint, on_ready: Callable[[], None]) -> None:
    """Serve until a signal ends it."""
    app: ASGIApp = server.streamable_http_app(
        stateless_http=True, json_response=True, transport_security=_only_named(endpoint.names)
    )
    if endpoint.token:
        app = _behind_token(app, endpoint.token)
    logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
    # A caller is known by its address, which a header must not replace.
    config = uvicorn.Config(
        app, log_config=None, ws="none", proxy_headers=False, timeout_graceful_shutdown=_GRACE_SECONDS
    )
    _Server(config, on_ready).run([endpoint.listener])
