"""The process runner: every agent, gate and set-up command goes through `run`."""

import asyncio
import marshal
import os
import shutil
import socket
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from syncmill.system import guard

Stream = Literal["stdout", "stderr"]
Ending = Literal["exited", "unstartable", "timeout", "silence", "overflow", "stopped"]

# A listener returns how many more seconds the process may have, or None to leave that as it is.
Listener = Callable[[Stream, bytes], float | None]

_STREAMS: dict[int, Stream] = {1: "stdout", 2: "stderr"}


class Command(NamedTuple):
    argv: Sequence[str]
    directory: Path
    environment: Mapping[str, str]
    stdin: bytes = b""
    locks: Sequence[int] = ()
    """Descriptors of locks that must stay held until the last descendant is gone."""
    tidy_seconds: float = 0
    """When it is stopped, how long it has to end by itself before its descendants are signalled too."""


class Limits(NamedTuple):
    total_seconds: float
    silence_seconds: float | None = None
    output_bytes: int = 32 << 20


class Outcome(NamedTuple):
    ending: Ending
    exit_code: int | None
    seconds: float
    error: str = ""


def find_program(name: str, directory: Path, environment: Mapping[str, str]) -> str | None:
    if os.sep in name:
        return shutil.which(directory / os.path.expanduser(name))  # type: ignore[return-value,unused-ignore]
    entries = environment.get("PATH", os.defpath).split(os.pathsep)
    return shutil.which(name, path=os.pathsep.join(os.path.join(directory, entry) for entry in entries))


class _Supervision(asyncio.SubprocessProtocol):
    """Logs output, hands it on line by line, and closes the guard's channel when a limit is hit."""

    def __init__(
        self, channel: socket.socket, limits: Limits, logs: Mapping[int, BinaryIO], listen: Listener | None
    ) -> None:
        self._channel, self._limits, self._logs, self._listen = channel, limits, logs, listen
        self._loop = asyncio.get_running_loop()
        self._partial = {1: bytearray(), 2: bytearray()}
        self._size = 0
        self._timers: dict[Ending, asyncio.TimerHandle] = {}
        self.ending: Ending = "exited"
        self.error: Exception | None = None
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._end_in(limits.total_seconds, "timeout")
        self._end_in(limits.silence_seconds, "silence")

    def _end_in(self, seconds: float | None, ending: Ending) -> None:
        if seconds is not None and not self.exited.is_set():
            if ending in self._timers:
                self._timers[ending].cancel()
            self._timers[ending] = self._loop.call_later(seconds, self.end, ending)

    def end(self, ending: Ending) -> None:
        if self.ending == "exited":
            self.ending = ending
            with suppress(OSError):
                self._channel.shutdown(socket.SHUT_WR)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = self._limits.output_bytes - self._size
        self._size += len(data)
        if len(data) > room:
            self.end("overflow")
            data = data[: max(room, 0)]
        self._end_in(self._limits.silence_seconds, "silence")
        try:
            self._logs[fd].write(data)
            if self._listen:
                *ends, rest = data.split(b"\n")
                for end in ends:
                    self._partial[fd] += end
                    self._hand_on(fd)
                self._partial[fd] += rest
        except Exception as error:  # asyncio would only log it, and leave the process unwatched
            self.error = error
            self.end("stopped")

    def _hand_on(self, fd: int) -> None:
        assert self._listen
        line = bytes(self._partial[fd])
        self._partial[fd].clear()
        self._end_in(self._listen(_STREAMS[fd], line), "stopped")

    def hand_on_last_lines(self) -> None:
        for fd, partial in self._partial.items():
            if partial and self.ending != "overflow":
                self._hand_on(fd)

    def process_exited(self) -> None:
        self.exited.set()
        for timer in self._timers.values():
            timer.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run(
    command: Command, limits: Limits, log: Path, error_log: Path | None = None, listen: Listener | None = None
) -> Outcome:
    """Run a command to its end. On return, and on cancellation, none of its descendants is alive.

    Output is appended to `log`; stderr too, unless there is an `error_log`.
    """
    started = time.monotonic()
    program = find_program(command.argv[0], command.directory, command.environment)
    if program is None:
        return Outcome("unstartable", None, 0, f"{command.argv[0]}: no such program")
    loop = asyncio.get_running_loop()
    mark = f"SYNCMILL_MARK_{os.urandom(8).hex()}"
    channel, guard_channel = socket.socketpair()
    with channel, log.open("ab", 0) as output, (error_log or log).open("ab", 0) as errors:
        with guard_channel:
            inherited = [guard_channel.fileno(), *command.locks]
            transport, supervision = await loop.subprocess_exec(
                lambda: _Supervision(channel, limits, {1: output, 2: errors}, listen),
                *(sys.executable, "-I", "-S", guard.__file__, str(inherited[0])),
                *(mark, *map(str, command.locks)),
                stderr=asyncio.subprocess.PIPE if error_log else asyncio.subprocess.STDOUT,
                cwd=command.directory,
                pass_fds=inherited,
                start_new_session=True,
            )
        try:
            channel.setblocking(False)
            environment = {**command.environment, "PWD": str(command.directory)}
            argv = [str(program), *command.argv[1:]]
            await loop.sock_sendall(channel, marshal.dumps((argv, environment, command.tidy_seconds)))
            stdin = transport.get_pipe_transport(0)
            assert isinstance(stdin, asyncio.WriteTransport)
            stdin.write(command.stdin)
            stdin.close()
            await supervision.exited.wait()
        except asyncio.CancelledError:
            supervision.end("stopped")
            await supervision.exited.wait()
            raise
        finally:
            # Only a process beyond the guard's reach can still hold the pipes open.
            with suppress(TimeoutError):
                await asyncio.wait_for(supervision.drained.wait(), 2)
            transport.close()
        if supervision.error:
            raise supervision.error
        supervision.hand_on_last_lines()
        kind, _, detail = channel.recv(4096).decode().strip().partition(" ")
    if not kind:
        guard.end_marked(mark)
    seconds = time.monotonic() - started
    if kind == "error":
        return Outcome("unstartable", None, seconds, f"{command.argv[0]}: {detail}")
    return Outcome(supervision.ending, int(detail) if detail.lstrip("-").isdigit() else None, seconds)
