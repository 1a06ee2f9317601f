"""The bridge's process: it starts the server that its arguments name, and reports how the turn ended."""

import asyncio
import os
import sys
from collections.abc import Sequence

import msgspec
from acp import RequestError, spawn_stdio_transport
from acp.connection import Connection

from syncmill.agents.acp.client import Client
from syncmill.agents.acp.dialogue import Dialogue, Unusable
from syncmill.agents.acp.messages import Turn, emit
from syncmill.agents.driver import Event, decode_event

_POLL_SECONDS = 0.1
_DRAIN_SECONDS = 1
_SHUTDOWN_SECONDS = 2


class _Pipes:
    """The library's own transport drops stray output unseen, and puts no bound on a line."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.overflowed = False

    async def send(self, message: Event) -> None:
        self._writer.write(msgspec.json.encode(message) + b"\n")
        await self._writer.drain()

    async def receive(self) -> Event | None:
        try:
            while line := await self._reader.readline():
                message = decode_event(line)
                if "jsonrpc" in message and isinstance(message.get("error") or {}, dict):
                    return message
                if line.strip():
                    emit("noise", text=line[:1000].decode(errors="replace"))
        except ValueError:
            self.overflowed = True
        return None

    async def close(self) -> None:
        self._writer.close()


async def _exit_of(server: asyncio.subprocess.Process) -> None:
    """`wait` would also wait for the pipes, which a descendant can hold open."""
    while server.returncode is None:
        await asyncio.sleep(_POLL_SECONDS)


async def _converse(server: asyncio.subprocess.Process, pipes: _Pipes, turn: Turn) -> None:
    client = Client(turn.read_only, turn.without_shell)
    talking = asyncio.create_task(Dialogue(Connection(client.handle, pipes), client, turn).hold())
    exiting = asyncio.create_task(_exit_of(server))
    await asyncio.wait([talking, exiting], return_when=asyncio.FIRST_COMPLETED)
    try:
        emit("result", result=await asyncio.wait_for(talking, _DRAIN_SECONDS))
    except RequestError as error:
        emit("error", error=error.to_error_obj())
    except Unusable as unusable:
        emit("failure", kind=unusable.kind, message=str(unusable))
    except (ConnectionError, TimeoutError):
        if pipes.overflowed:
            emit("failure", kind="output", message=f"printed more than {turn.line_max_bytes:,} bytes")
        else:
            await asyncio.wait([exiting], timeout=_DRAIN_SECONDS)
            emit("exit", code=server.returncode)
    # While it shuts down, a server may still save its session and report its cost.
    await pipes.close()
    await asyncio.wait([exiting], timeout=_SHUTDOWN_SECONDS)


async def _bridge(command: Sequence[str], turn: Turn) -> None:
    spawning = spawn_stdio_transport(*command, env=os.environ, limit=turn.line_max_bytes)
    try:
        async with spawning as (reader, writer, server):
            await _converse(server, _Pipes(reader, writer), turn)
            # The runner's guard ends what is left. Tidying up here would wait on pipes that it holds open.
            os._exit(0)
    except OSError as error:
        emit("failure", kind="launch", message=f"{command[0]}: {error.strerror}")


def main() -> None:
    asyncio.run(_bridge(sys.argv[1:], msgspec.json.decode(sys.stdin.buffer.read(), type=Turn)))
