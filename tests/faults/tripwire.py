"""`tripwire.py PLAN ARGUMENT...` is syncmill with a watch on each step that changes a file or reaches outside it.

A step is known by its place in the source and by how often that place was reached before. PLAN is JSON: with
`log`, every step is written there; with `step`, the process stops itself at that one, or fills the disk.
"""

import atexit
import json
import os
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

_CHANGES = {f"os.{name}" for name in "chmod link mkdir posix_spawn remove rename rmdir symlink truncate".split()}
_FROM_AND_TO = ("os.link", "os.rename", "os.symlink")
_PAGE = 4096
_FRAMES = 4

plan = json.loads(sys.argv.pop(1))
reached, steps, turn = Counter(), [], threading.Lock()


def place(kind):
    frame, callers = sys._getframe(), []
    while (frame := frame.f_back) and len(callers) < _FRAMES:
        if (module := frame.f_globals.get("__name__", "")).startswith("syncmill."):
            callers.append(f"{module.removeprefix('syncmill.')}:{frame.f_lineno}")
    return f"{kind} at {' < '.join(callers)}"


def is_the_users(path):
    ours = (os.environ["SYNCMILL_HOME"], os.environ["TMPDIR"])
    return str(path).startswith(os.path.dirname(os.environ["HOME"])) and not str(path).startswith(ours)


def step(kind, path="", just_before=lambda: None):
    name = place(f"{kind} of the user's" if is_the_users(path) else kind)
    with turn:
        reached[name] += 1
        steps.append((name, reached[name], time.monotonic()))
        is_planned = [name, reached[name]] == plan.get("step")
    if is_planned and "ballast" in plan:
        fill_disk()
    elif is_planned:
        just_before()
        signal.pthread_kill(threading.get_ident(), signal.SIGSTOP)


def fill_disk():
    with open(plan["ballast"], "wb", 0) as ballast, suppress(OSError):
        ballast.write(bytes(plan["disk_bytes"]))
        ballast.truncate(ballast.tell() - plan["spare_pages"] * _PAGE)


def on_statement(statement):
    if (verb := statement.split(None, 1)[0]) in ("COMMIT", "CREATE", "DELETE", "INSERT", "REPLACE", "UPDATE"):
        step(verb)


def on_open(path, flags):
    def leave_it_empty():
        with suppress(OSError):
            os.close(os.open(path, flags & ~os.O_EXCL, 0o600))

    if flags & (os.O_WRONLY | os.O_RDWR) and not isinstance(path, int) and "__pycache__" not in os.fsdecode(path):
        step("open", path)
        if flags & os.O_TRUNC and "delay" not in plan:
            step("write", path, leave_it_empty)


def on_event(event, arguments):
    if event == "open":
        on_open(arguments[0], arguments[2])
    elif event == "socket.connect":
        step(event)
    elif (event in _CHANGES or event == "subprocess.Popen") and "__pycache__" not in str(arguments[0]):
        step(event, arguments[event in _FROM_AND_TO] if event in _CHANGES else "")


def traced(connect):
    def connect_and_trace(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(on_statement)
        return connection

    return connect_and_trace


def save_steps():
    text = json.dumps(steps)
    with open(plan["log"], "w") as log:
        log.write(text)


if __name__ == "__main__":
    import sqlite3

    from syncmill.__main__ import main

    sqlite3.connect = traced(sqlite3.connect)
    if "log" in plan:
        atexit.register(save_steps)
    sys.addaudithook(on_event)
    main()
