"""The process runner: every agent, gate and set-up command goes through `run`.

A command runs under a guard process (`guard.py`), which ends all of its descendants. Its output is logged, and can be
read line by line through a `Listener`. Its input is given once, or written while it runs through a `Handle`.
"""

import asyncio
import marshal
import os
import shutil
import socket
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from syncmill.system import debug, guard

Stream = Literal["stdout", "stderr"]
Ending = Literal["exited", "unstartable", "timeout", "silence", "overflow", "stopped"]

# A listener returns how many more seconds the process may have, or None to leave that as it is.
Listener = Callable[[Stream, bytes], float | None]
Talker = Callable[["Handle"], Awaitable[None]]

_STDIN = 0
_STDOUT = 1
_STDERR = 2
_STREAMS: dict[int, Stream] = {_STDOUT: "stdout", _STDERR: "stderr"}
_DRAIN_SECONDS = 2
# An import reads the guard's bytecode, where a script would be compiled again for each command.
START_GUARD = f"""import os, sys
sys.path.append({os.path.dirname(guard.__file__)!a})
import guard
guard.main()
os._exit(0)"""


class Command(NamedTuple):
    """What to run, where, and with what input."""

    argv: Sequence[str]
    directory: Path
    environment: Mapping[str, str]
    stdin: bytes = b""
    """Written at the start. Stdin is then closed, unless there is a `talk`."""
    locks: Sequence[int] = ()
    """Descriptors of locks that must stay held until the last descendant is gone."""
    tidy_seconds: float = 0
    """When it is stopped, how long it has to end by itself before its descendants are signalled too."""
    talk: Talker | None = None
    """Runs beside the process, with a handle to write to it. It is cancelled once the process is gone."""
    later_input: str = ""
    """What `talk` is known to send, for a sandbox that shows a command the paths that it is told of."""
    spared_while: Sequence[Path] = ()
    """While one of these exists it is doing what must not be cut short, and has a few seconds more when stopped."""


class Limits(NamedTuple):
    """When to end a command that has not ended by itself."""

    total_seconds: float
    silence_seconds: float | None = None
    output_bytes: int = 32 << 20


class Outcome(NamedTuple):
    """How a command ended."""

    ending: Ending
    exit_code: int | None
    seconds: float
    error: str = ""
    """Why it could not be started."""


def find_program(name: str, directory: Path, environment: Mapping[str, str]) -> str | None:
    """Find a program as a shell in that directory and environment would."""
    if os.sep in name:
        return shutil.which(os.path.join(directory, os.path.expanduser(name)))
    entries = environment.get("PATH", os.defpath).split(os.pathsep)
    folders = [os.path.join(directory, entry) for entry in entries]
    return shutil.which(name, path=os.pathsep.join(folders))


class _Supervision(asyncio.SubprocessProtocol):
    """Logs output, hands it on line by line, and closes the guard's channel when a limit is hit."""

    def __init__(
        self, channel: socket.socket, limits: Limits, logs: Mapping[int, BinaryIO], listen: Listener | None
    ) -> None:
        self._channel = channel
        self._limits = limits
        self._logs = logs
        self._listen = listen
        self._loop = asyncio.get_running_loop()
        self._partial_lines = {_STDOUT: bytearray(), _STDERR: bytearray()}
        self._output_size = 0
        self._timers: dict[Ending, asyncio.TimerHandle] = {}
        self._input_taken: asyncio.Future[bool] | None = None
        self.ending: Ending = "exited"
        self.error: Exception | None = None
        self.stdout_closed = asyncio.Event()
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self.end_in(limits.total_seconds, "timeout")
        self.end_in(limits.silence_seconds, "silence")

    def end_in(self, seconds: float | None, ending: Ending) -> None:
        """Set the timer for one kind of ending, in place of its earlier one."""
        if seconds is None or self.exited.is_set():
            return
        if ending in self._timers:
            self._timers[ending].cancel()
        self._timers[ending] = self._loop.call_later(seconds, self.end, ending)

    def end(self, ending: Ending) -> None:
        """Tell the guard to end the command. Only the first reason counts."""
        if self.ending == "exited":
            self.ending = ending
            with suppress(OSError):
                self._channel.shutdown(socket.SHUT_WR)

    def fail(self, error: Exception) -> None:
        """End the command, and keep the error for `run` to raise."""
        self.error = error
        self.end("stopped")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = self._limits.output_bytes - self._output_size
        self._output_size += len(data)
        if len(data) > room:
            self.end("overflow")
            data = data[: max(room, 0)]
        self.end_in(self._limits.silence_seconds, "silence")
        try:
            self._logs[fd].write(data)
            if self._listen:
                self._hand_on_lines(fd, data)
        except Exception as error:  # asyncio would only log it, and leave the process unwatched
            self.fail(error)

    def _hand_on_lines(self, fd: int, data: bytes) -> None:
        *line_ends, rest = data.split(b"\n")
        for line_end in line_ends:
            self._partial_lines[fd] += line_end
            self._hand_on(fd)
        self._partial_lines[fd] += rest

    def _hand_on(self, fd: int) -> None:
        assert self._listen
        line = bytes(self._partial_lines[fd])
        self._partial_lines[fd].clear()
        seconds_left = self._listen(_STREAMS[fd], line)
        self.end_in(seconds_left, "stopped")

    def hand_on_last_lines(self) -> None:
        """Hand on what came after each stream's last newline, unless the output was cut off."""
        for fd, partial_line in self._partial_lines.items():
            if partial_line and self.ending != "overflow":
                self._hand_on(fd)

    async def input_taken(self) -> bool:
        """Wait until the input that is buffered has gone into the pipe. False if the pipe closed first."""
        self._input_taken = self._loop.create_future()
        return await self._input_taken

    def _wake_sender(self, *, was_taken: bool) -> None:
        if self._input_taken and not self._input_taken.done():
            self._input_taken.set_result(was_taken)

    def resume_writing(self) -> None:
        self._wake_sender(was_taken=True)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDIN:
            self._wake_sender(was_taken=False)
        elif fd == _STDOUT:
            self.stdout_closed.set()

    def process_exited(self) -> None:
        self.exited.set()
        for timer in self._timers.values():
            timer.cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class Handle:
    """A running command, as its `talk` sees it. The command's limits hold whatever is done here.

    A sandbox's own process may keep the pipes open. Then a stream that the command closes is noticed only at its exit.
    """

    def __init__(self, stdin: asyncio.WriteTransport, supervision: _Supervision) -> None:
        self._stdin = stdin
        self._supervision = supervision
        self._sending = asyncio.Lock()

    async def send(self, data: bytes) -> None:
        """Write to stdin, and wait until the pipe has taken it all.

        Raises BrokenPipeError if stdin is closed, at either end. If it is cancelled, the data is never cut short.
        """
        async with self._sending:
            if not self._stdin.is_closing():
                self._stdin.write(data)
            if self._stdin.is_closing():
                raise BrokenPipeError("stdin is closed")
            if self._stdin.get_write_buffer_size() and not await self._supervision.input_taken():
                raise BrokenPipeError("stdin is closed")

    def close_stdin(self) -> None:
        """Let the command read the end of its input, after all that was sent."""
        self._stdin.close()

    async def stdout_closed(self) -> None:
        """Wait until the command can print no more."""
        await self._supervision.stdout_closed.wait()

    def stop_in(self, seconds: float) -> None:
        """End the command and its descendants, unless it exits within these seconds."""
        self._supervision.end_in(seconds, "stopped")


async def run(
    command: Command, limits: Limits, log: Path, error_log: Path | None = None, listen: Listener | None = None
) -> Outcome:
    """Run a command to its end. On return, and on cancellation, none of its descendants is alive.

    Output is appended to `log`; stderr too, unless there is an `error_log`. An error in `listen` or in the command's
    `talk` ends the command, and is raised here.
    """
    started = time.monotonic()
    name = command.argv[0]
    program = find_program(name, command.directory, command.environment)
    if program is None:
        return Outcome("unstartable", None, 0, f"{name}: no such program")

    debug.log("process", "starting %s in %s", program, command.directory)
    mark = f"SYNCMILL_MARK_{os.urandom(8).hex()}"
    channel, guard_channel = socket.socketpair()
    with channel, log.open("ab", 0) as output, (error_log or log).open("ab", 0) as errors:
        with guard_channel:
            descriptors = [guard_channel.fileno(), *command.locks]
            guard_arguments = [str(guard_channel.fileno()), mark, *map(str, command.locks)]
            transport, supervision = await asyncio.get_running_loop().subprocess_exec(
                lambda: _Supervision(channel, limits, {_STDOUT: output, _STDERR: errors}, listen),
                *(sys.executable, "-I", "-S", "-c", START_GUARD, *guard_arguments),
                stderr=asyncio.subprocess.PIPE if error_log else asyncio.subprocess.STDOUT,
                cwd=command.directory,
                pass_fds=descriptors,
                start_new_session=True,
            )
        await _supervise(command, program, channel, transport, supervision)
        if supervision.error:
            raise supervision.error
        supervision.hand_on_last_lines()
        verdict, _, detail = channel.recv(4096).decode().strip().partition(" ")

    if not verdict:  # the guard itself was killed
        guard.end_marked(mark)
    seconds = time.monotonic() - started
    if verdict == "error":
        return Outcome("unstartable", None, seconds, f"{name}: {detail}")
    exit_code = int(detail) if detail.lstrip("-").isdigit() else None
    debug.log("process", "%s: %s, exit code %s, after %.2f s", program, supervision.ending, exit_code, seconds)
    return Outcome(supervision.ending, exit_code, seconds)


async def _supervise(
    command: Command,
    program: str,
    channel: socket.socket,
    transport: asyncio.SubprocessTransport,
    supervision: _Supervision,
) -> None:
    """Give the guard its command and the command its input, and wait until both are gone and their output is read."""
    talking = None
    try:
        await send_to_guard(command, program, channel)
        stdin = transport.get_pipe_transport(_STDIN)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.set_write_buffer_limits(0)  # so that `resume_writing` means that nothing is buffered
        stdin.write(command.stdin)
        if command.talk:
            talking = asyncio.create_task(_talk(command.talk, stdin, supervision))
        else:
            stdin.close()
        await supervision.exited.wait()
    except asyncio.CancelledError:
        supervision.end("stopped")
        await supervision.exited.wait()
        raise
    finally:
        try:
            # Only a process beyond the guard's reach can still hold the pipes open.
            with suppress(TimeoutError):
                await asyncio.wait_for(supervision.drained.wait(), _DRAIN_SECONDS)
        finally:
            transport.close()
            if talking:
                talking.cancel()
                await asyncio.wait([talking])


async def send_to_guard(command: Command, program: str, channel: socket.socket) -> None:
    argv = [program, *command.argv[1:]]
    environment = debug.without_variable(command.environment) | {"PWD": str(command.directory)}
    channel.setblocking(False)
    orders = (argv, environment, command.tidy_seconds, [str(path) for path in command.spared_while])
    await asyncio.get_running_loop().sock_sendall(channel, marshal.dumps(orders))


async def _talk(talk: Talker, stdin: asyncio.WriteTransport, supervision: _Supervision) -> None:
    try:
        await talk(Handle(stdin, supervision))
    except Exception as error:  # else the command would wait for input until a limit ends it
        supervision.fail(error)
