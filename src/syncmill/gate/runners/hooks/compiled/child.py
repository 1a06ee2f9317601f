"""Running the real program so that its caller cannot tell that a hook is in between."""

import os
import resource
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

STDOUT = 1
STDERR = 2

# Takes one line, with its line break if it has one.
Listener = Callable[[bytes], None]

_POLL_SECONDS = 0.05
_DRAIN_SECONDS = 1


def become(argv: Sequence[str]) -> NoReturn:
    """Replace this process with the program."""
    # Python ignores these, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execvp(argv[0], list(argv))
    except OSError as error:
        show(f"{argv[0]}: {error.strerror}\n".encode(), STDERR)
        sys.exit(127)


def show(data: bytes, stream: int = STDOUT) -> None:
    """Write to the console, unless nobody reads it any more."""
    with suppress(BrokenPipeError):
        while data:
            try:
                data = data[os.write(stream, data) :]
            except BlockingIOError:  # Node leaves its pipes non-blocking.
                time.sleep(_POLL_SECONDS)


def exit_as(code: int) -> NoReturn:
    """End as the program did. A negative code is the signal that killed it."""
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


def run(argv: Sequence[str], on_stdout: Listener, on_stderr: Listener, pipes: Mapping[int, Listener] = {}) -> int:
    """Run the program, hand on the lines of its output and of any other `pipes`, and return its exit code.

    If both of our streams go to one place, `on_stdout` gets all the output, since only one pipe keeps its order.
    """
    errors = subprocess.STDOUT if os.path.sameopenfile(STDOUT, STDERR) else subprocess.PIPE
    try:
        # Make shares its job slots through inherited descriptors.
        process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors, close_fds=False)
    except OSError:
        become(argv)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: process.send_signal(received))
    listeners = dict(pipes)
    for stream, listener in ((process.stdout, on_stdout), (process.stderr, on_stderr)):
        if stream:
            listeners[stream.fileno()] = listener
    _follow(process, listeners)
    return process.wait()


def _follow(process: subprocess.Popen[bytes], listeners: Mapping[int, Listener]) -> None:
    """Read the pipes until the process has ended. A server that a test left running may hold them open for ever."""
    partial = {pipe: bytearray() for pipe in listeners}
    selector = selectors.DefaultSelector()
    for pipe in listeners:
        selector.register(pipe, selectors.EVENT_READ)
    deadline = float("inf")
    while selector.get_map():
        has_ended = process.poll() is not None
        if has_ended:
            deadline = min(deadline, time.monotonic() + _DRAIN_SECONDS)
        is_last_round = time.monotonic() > deadline
        ready = selector.select(0 if has_ended else _POLL_SECONDS)
        for key, _ in ready:
            data = os.read(key.fd, 1 << 20)
            if not data:
                selector.unregister(key.fd)
            *ends, rest = data.split(b"\n")
            for end in ends:
                _hand_on(listeners[key.fd], bytes(partial[key.fd]) + end + b"\n")
                partial[key.fd].clear()
            partial[key.fd] += rest
        if is_last_round or (has_ended and not ready):
            break
    for pipe, line in partial.items():
        if line:
            _hand_on(listeners[pipe], bytes(line))


def _hand_on(listener: Listener, line: bytes) -> None:
    try:
        listener(line)
    except Exception:  # A line that we cannot read must not end the user's command.
        show(line)
