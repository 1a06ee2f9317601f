"""Running a command that a person attends: with their input and output, their signals, and no time limit.

Like any other it runs under a guard, so nothing outlives it. It never gets the person's terminal as its own, since a
program can type into that, and the shell would run what it typed. It gets a new one, whose bytes are passed on.
"""

import asyncio
import fcntl
import os
import signal
import socket
import subprocess
import sys
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from select import select

from syncmill.system import process
from syncmill.system.sandbox.policy import SandboxPolicy

_HANDED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)
_ATTENDANT = (sys.executable, "-I", "-S", str(Path(__file__).with_name("attendant.py")))
_CHUNK_BYTES = 65536
_DRAIN_SECONDS = 2
_KILLED = 128


def run_attended(command: process.Command, policy: SandboxPolicy, start_in: Path, output: int = 1) -> int:
    """Run a command in a folder of its directory, and return its exit code as a shell would give it."""
    signals, to_signals = os.pipe()
    handlers = {number: signal.getsignal(number) for number in _HANDED_ON}
    with ExitStack() as cleanup:
        cleanup.callback(os.close, signals)
        cleanup.callback(os.close, to_signals)
        for number, handler in handlers.items():
            if handler != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda number, _: os.write(to_signals, bytes([number])))
                cleanup.callback(signal.signal, number, handler)
        attended = command._replace(argv=[*_ATTENDANT, str(signals), str(start_in), *command.argv])
        return asyncio.run(_run(attended, policy, signals, output))


async def _run(command: process.Command, policy: SandboxPolicy, signals: int, output: int) -> int:
    channel, guard_channel = socket.socketpair()
    has_terminal = os.isatty(0) and os.isatty(output)
    async with policy.enclosing(command) as enclosed:
        with channel, guard_channel, ExitStack() as cleanup:
            streams = [0, output, 2]
            if has_terminal:
                terminal = cleanup.enter_context(_own_terminal(output))
                streams = [terminal if os.isatty(stream) else stream for stream in streams]
            guard_arguments = [guard_channel.fileno(), f"SYNCMILL_MARK_{os.urandom(8).hex()}", *command.locks]
            guard = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", process.START_GUARD, *map(str, guard_arguments)],
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                cwd=command.directory,
                pass_fds=[guard_channel.fileno(), signals, *command.locks],
                start_new_session=True,
                preexec_fn=_take_terminal if has_terminal else None,
            )
            guard_channel.close()
            await process.send_to_guard(enclosed, enclosed.argv[0], channel)
            guard.wait()
            verdict, _, detail = channel.recv(4096).decode().strip().partition(" ")
    if verdict == "error":
        raise OSError(f"{enclosed.argv[0]}: {detail}")
    code = int(detail) if detail.lstrip("-").isdigit() else -signal.SIGKILL
    return code if code >= 0 else _KILLED - code


def _take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


@contextmanager
def _own_terminal(output: int) -> Iterator[int]:
    """Give a new terminal like the person's, and pass bytes between the two while the context lasts."""
    ours, theirs = os.openpty()
    modes = termios.tcgetattr(0)
    termios.tcsetattr(theirs, termios.TCSANOW, modes)

    def resize(*_: object) -> None:
        with suppress(termios.error):
            termios.tcsetwinsize(ours, termios.tcgetwinsize(0))

    resize()
    on_resize = signal.signal(signal.SIGWINCH, resize)
    tty.setraw(0, termios.TCSANOW)
    ended, end = os.pipe()
    showing = threading.Thread(target=_pass_on, args=(ours, output, None), daemon=True)
    showing.start()
    threading.Thread(target=_pass_on, args=(0, ours, ended), daemon=True).start()
    try:
        yield theirs
    finally:
        os.close(end)
        os.close(theirs)
        showing.join(_DRAIN_SECONDS)
        signal.signal(signal.SIGWINCH, on_resize)
        with suppress(termios.error):  # the person's has hung up
            termios.tcsetattr(0, termios.TCSADRAIN, modes)


def _pass_on(source: int, destination: int, ended: int | None) -> None:
    """Copy bytes until the source closes, or `ended` does. They are read even if nothing takes them any more."""
    watched = [source] if ended is None else [source, ended]
    with suppress(OSError):  # how Linux says that a terminal's other side is closed
        while ended not in select(watched, [], [])[0] and (data := os.read(source, _CHUNK_BYTES)):
            with suppress(OSError):
                while data:
                    data = data[os.write(destination, data) :]
