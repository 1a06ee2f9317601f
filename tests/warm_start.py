"""Starting the command by a fork of an interpreter that has imported it: imports were most of the suite's time.

Each command is still a process of its own, with the test's directory, variables and pipes. `pytest --cold` starts
every one afresh, as the other suites, `Cli.background` and any command with PYTHON variables always do.
"""

import gc
import io
import os
import pickle
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path

_PRELOADED = "agents api board cli reviews rooms runs strategies sync views workflows"
_SECONDS = 120


class WarmStart:
    def __init__(self):
        self._server = None

    def run(self, arguments, cwd, environment, stdin):
        """The exit code, stdout and stderr."""
        if not self._server:
            self._channel, theirs = socket.socketpair()
            with theirs:
                argv = [sys.executable, "-P", __file__, str(theirs.fileno())]
                self._server = subprocess.Popen(argv, pass_fds=[theirs.fileno()], cwd="/", stdin=subprocess.DEVNULL)
        ours, theirs = socket.socketpair()
        (their_input, feed), (output, their_output), (errors, their_errors) = os.pipe(), os.pipe(), os.pipe()
        passed = [theirs.detach(), their_input, their_output, their_errors]
        socket.send_fds(self._channel, [b"s" if "sync" in arguments[:1] else b"-"], passed)
        for descriptor in passed:
            os.close(descriptor)
        os.umask(umask := os.umask(0o022))
        ours.settimeout(_SECONDS)
        with ours, ours.makefile("rb") as answers, ThreadPoolExecutor() as threads:
            ours.sendall(pickle.dumps((arguments, str(cwd), environment, umask)))
            pid = pickle.load(answers)
            threads.submit(_write, feed, stdin)
            printed = threads.map(_read, (output, errors))
            try:
                return pickle.load(answers), *printed
            except TimeoutError:
                os.kill(pid, 9)
                raise

    @property
    def pid(self):
        return self._server and self._server.pid

    def end(self):
        if self._server:
            self._channel.close()
            self._server.wait()


def _write(descriptor, content):
    with suppress(BrokenPipeError), open(descriptor, "wb") as pipe:
        pipe.write(content)


def _read(descriptor):
    with open(descriptor, "rb") as pipe:
        return pipe.read()


def _load_the_scanners_rules():
    """The real ones, once rather than for half a second in each sync."""
    import kingfisher_sdk

    rules = kingfisher_sdk.Rules(cache_dir=os.environ["KF_RULE_CACHE_DIR"])
    kingfisher_sdk.Rules = lambda cache_dir: rules


def _preload():
    """Import most of the product, and compile its patterns."""
    import syncmill
    from syncmill.system.regex import _Uncompiled

    package = Path(syncmill.__path__[0])
    for folder in _PRELOADED.split():
        for path in (package / folder).rglob("[!_]*.py"):
            with suppress(ModuleNotFoundError):  # it needs an extra
                import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))
    import_module("syncmill.memory.builtin_backend")
    re._MAXCACHE = 10_000
    for pattern in [found for found in gc.get_objects() if type(found) is _Uncompiled]:
        pattern.search  # noqa: B018


def _serve(channel):
    """Returns only in a process that is to be the command."""
    while (request := socket.recv_fds(channel, 1, 4))[0]:
        if request[0] == b"s" and "kingfisher_sdk" not in sys.modules:
            _load_the_scanners_rules()
        if not os.fork():
            channel.close()
            return _become_the_command(*request[1])
        for descriptor in request[1]:
            os.close(descriptor)
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
    sys.exit()


def _become_the_command(caller, *standard):
    with open(caller, "rb", closefd=False) as orders:
        arguments, cwd, environment, umask = pickle.load(orders)
    if pid := os.fork():
        for descriptor in standard:
            os.close(descriptor)
        os.write(caller, pickle.dumps(pid))
        os.write(caller, pickle.dumps(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
        os._exit(0)
    os.close(caller)
    for number, (name, descriptor) in enumerate(zip(("stdin", "stdout", "stderr"), standard, strict=True)):
        os.dup2(descriptor, number)
        os.close(descriptor)
        old, raw = getattr(sys, name), open(number, "wb" if number else "rb", closefd=False)  # noqa: SIM115
        stream = io.TextIOWrapper(raw, old.encoding, old.errors, "\n", line_buffering=name == "stderr")
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    os.chdir(cwd)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments


if __name__ == "__main__":
    from syncmill.__main__ import main

    _preload()
    gc.freeze()
    _serve(socket.socket(fileno=int(sys.argv[1])))
    main()
