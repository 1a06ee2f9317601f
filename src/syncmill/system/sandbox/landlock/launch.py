"""Starting a command under Landlock, and supervising it until its last process is gone."""

import _thread
import errno
import os
import signal
import sys

from syncmill.system import guard
from syncmill.system.sandbox.landlock import kernel, seccomp
from syncmill.system.sandbox.landlock.file_calls import FileCalls
from syncmill.system.sandbox.landlock.ledger import clear_ledger
from syncmill.system.sandbox.landlock.options import COMPLAINT, Options
from syncmill.system.sandbox.landlock.request import Request, hasten
from syncmill.system.sandbox.landlock.ruleset import CONNECT, READ, WRITE, Ruleset, kernel_abi
from syncmill.system.sandbox.landlock.shared_folders import SharedFolders
from syncmill.system.sandbox.landlock.signal_calls import SignalCalls
from syncmill.system.sandbox.landlock.socket_calls import SocketCalls

_MARK = "SYNCMILL_MARK_LANDLOCK"
_CANNOT_START = 126
_KILLED_BY = 128


class _CannotStart(Exception):
    """The sandbox or its command did not start, for the reason given."""


class Supervisor:
    """One command's sandbox."""

    def __init__(self, options: Options) -> None:
        abi = _usable_abi(options)
        self._options = options
        self._ruleset = Ruleset(abi)
        for area, rights in ((options.readable, READ), (options.writable, WRITE), (options.sockets, CONNECT)):
            for path in area.whole_trees():
                self._ruleset.allow(path, rights)
        shared = SharedFolders(options.writable, self._ruleset, options.ledger)
        self._answerers = (FileCalls(options, shared, abi), SocketCalls(options, shared, abi), SignalCalls(abi))
        self._is_stopping = False

    def run(self) -> int:
        """Run the command, end what it leaves behind, and return its exit code."""
        signal.signal(signal.SIGTERM, self._on_stop)
        signal.signal(signal.SIGHUP, self._on_stop)
        signal.signal(signal.SIGIO, lambda *_: None)  # it comes if a file is opened while we hold a lease on it
        tree, listener = self._start()
        hasten(listener)
        _thread.start_new_thread(self._serve, (listener,))
        guard.release_pipes()
        # When a run is stopped, the guard has signalled every process, and they need us in order to save their work.
        while tree.root_is_running() or (self._is_stopping and tree.reap()):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
        tree.end()
        assert tree.exit_code is not None
        return tree.exit_code if tree.exit_code >= 0 else _KILLED_BY - tree.exit_code

    def _on_stop(self, *_: object) -> None:
        self._is_stopping = True

    def _start(self) -> tuple[guard.ProcessTree, int]:
        """Start the command from a thread of its own, so that only that thread is confined and we are not."""
        outcome: list[tuple[guard.ProcessTree, int] | Exception] = []
        done = _thread.allocate_lock()
        environment = _environment()

        def start() -> None:
            try:
                outcome.append(self._confine_and_spawn(environment))
            except Exception as error:
                outcome.append(error)
            done.release()

        done.acquire()
        _thread.start_new_thread(start, ())
        done.acquire()
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def _confine_and_spawn(self, environment: dict[str, str]) -> tuple[guard.ProcessTree, int]:
        watched: dict[str, seccomp.Condition | None] = {}
        for answerer in self._answerers:
            watched |= answerer.watched()
        kernel.drop_privileges()
        self._ruleset.enforce()
        try:
            listener = seccomp.install(watched)
        except OSError as error:
            raise _CannotStart(f"seccomp gives no listener: {error.strerror}") from error
        # Nobody answers yet, so this thread must now make no watched call.
        try:
            return guard.ProcessTree(self._options.argv, environment, _MARK), listener
        except OSError as error:
            raise _CannotStart(f"{self._options.argv[0]}: {error.strerror}") from error

    def _serve(self, listener: int) -> None:
        """Answer the held calls, for as long as this process lives."""
        by_number = {}
        for answerer in self._answerers:
            for name in answerer.watched().keys() & kernel.NUMBERS.keys():
                by_number[kernel.NUMBERS[name]] = (name, answerer)
        while True:
            try:
                request = Request(listener)
                name, answerer = by_number[request.number]
                try:
                    result = answerer.answer(name, request)
                except OSError as error:
                    result = -(error.errno or errno.EACCES)
                except Exception:  # its arguments point to nonsense, and unanswered it would hang
                    result = -errno.EFAULT
                request.answer(result)
            except OSError:  # a signal has taken the caller out of its call
                continue


def _usable_abi(options: Options) -> int:
    if not kernel.ARCHITECTURE or sys.maxsize < 1 << 32:
        raise _CannotStart("it is built only for x86-64 and ARM64")
    try:
        abi = kernel_abi()
    except OSError as error:
        raise _CannotStart(f"this kernel does not offer it: {error.strerror}") from error
    return min(abi, options.newest_abi or abi)


def _environment() -> dict[str, str]:
    """Return the variables that we were started with, before Python set a locale among them."""
    with open("/proc/self/environ", "rb") as file:
        assignments = os.fsdecode(file.read()).split("\0")[:-1]
    environment = dict(assignment.split("=", 1) for assignment in assignments)
    # Java ignores TMPDIR, and its tests make more files than /tmp has spares for.
    temporary = environment.get("TMPDIR")
    if temporary:
        own_options = environment.get("JAVA_TOOL_OPTIONS", "")
        environment["JAVA_TOOL_OPTIONS"] = f"-Djava.io.tmpdir={temporary} {own_options}".strip()
    return environment


def main(arguments: list[str]) -> int:
    """Run a command line, and return the exit code."""
    options = Options(arguments)
    try:
        return Supervisor(options).run()
    except (_CannotStart, OSError) as error:
        print(f"{COMPLAINT}{error}", file=sys.stderr, flush=True)
        return _CANNOT_START
    finally:
        if options.ledger:
            clear_ledger(options.ledger)
