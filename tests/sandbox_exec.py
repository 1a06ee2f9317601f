"""An emulator of macOS's `sandbox-exec -p PROFILE` for Linux, so that real programs can be run under our profile.

It enforces the rules on reading, writing and connecting, and only checks the words of the others. As on macOS, the last
rule that fits decides, paths are real ones, and a process in a sandbox can enter no other.
"""

import errno
import hashlib
import json
import os
import re
import signal
import socket
import sys
import threading

from syncmill.system.sandbox.landlock import kernel, seccomp
from syncmill.system.sandbox.landlock.request import Request

_TOKEN = re.compile(r'[()]|#?"(?:\\.|[^"\\])*"|[^\s()]+')
_OPERATIONS = {
    *("default", "file-write*", "file-write-unlink", "file-read-data", "network-outbound", "process-exec", "signal"),
    *("lsopen", "appleevent-send", "job-creation", "user-preference-write", "mach-lookup"),
    *("sysctl-read", "process-info-pidinfo"),
}
_PATTERNS = {"subpath": "^{}(/|$)", "literal": "^{}$", "global-name": "^{}$", "target": "^{}$"}
# For each call, the indexes of the folder and the path that it writes.
_WRITES = {
    **dict.fromkeys(("mkdir", "chmod", "truncate", "unlink", "rmdir"), (None, 0)),
    **dict.fromkeys(("mkdirat", "fchmodat", "unlinkat"), (0, 1)),
    **dict.fromkeys(("symlink", "link", "rename"), (None, 1)),
    **dict.fromkeys(("linkat", "renameat", "renameat2"), (2, 3)),
    "symlinkat": (1, 2),
}


def install(folder):
    """Put the emulator in a folder, under the real program's name."""
    program = folder / "sandbox-exec"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I "{__file__}" "$@"\n')
    program.chmod(0o755)


def parse(text):
    """Read a profile as nested lists."""
    stack = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            stack.append([])
        elif token == ")":
            finished = stack.pop()
            stack[-1].append(finished)
        elif token.startswith("#"):
            stack[-1].append(token[2:-1])
        else:
            stack[-1].append(json.loads(token) if token.startswith('"') else token)
    (rules,) = stack
    return rules


def _pattern(test):
    match test:
        case ["regex" | "path-regex" | "sysctl-name-regex", text]:
            return text
        case ["remote", "unix-socket", inner]:
            return _pattern(inner)
        case ["remote", "ip", "*:*"]:
            return "^ip:"
        case ["remote", "ip", "localhost:*"]:
            return r"^ip:(127\.0\.0\.1|::1)$"
        case [kind, text]:
            return _PATTERNS[kind].format(re.escape(text))
    raise ValueError(f"unknown filter {test}")


class Profile:
    def __init__(self, text):
        version, *rules = parse(text)
        assert version == ["version", "1"]
        self._rules = []
        for verdict, operation, *parts in rules:
            assert verdict in ("allow", "deny") and operation in _OPERATIONS, (verdict, operation)
            error = errno.EPERM if verdict == "deny" else 0
            if ["with", "errno", "ENOENT"] in parts:
                error = errno.ENOENT
            tests = [_pattern(part) for part in parts if part[0] != "with"]
            self._rules.append((operation, re.compile("|".join(tests)), error))

    def error(self, operation, subject=""):
        """The error that an operation gets, which is 0 if it is allowed."""
        for name, test, error in reversed(self._rules):
            if (name == "default" or operation.startswith(name.removesuffix("*"))) and test.search(subject):
                return error
        return errno.EPERM


def _entry(request, folder_index, index):
    return request.place(request.path(folder_index, index)).path


def _needs(name, request):
    """The operations that a call amounts to, each with its subject."""
    if name in ("open", "openat"):
        return _needs_to_open(request, *((None, 0) if name == "open" else (0, 1)))
    if name in ("connect", "bind"):
        return _needs_for_address(name, request)
    path = _entry(request, *_WRITES[name])
    if name.startswith("rename"):
        source = _entry(request, None, 0) if name == "rename" else _entry(request, 0, 1)
        return [("file-write-unlink", source), ("file-write-create", path)]
    if name in ("unlink", "unlinkat", "rmdir"):
        return [("file-write-unlink", path)] if os.path.lexists(path) else []
    if name in ("chmod", "fchmodat", "truncate"):
        return [("file-write-mode", os.readlink(request.handle(request.path(*_WRITES[name]))))]
    return [] if os.path.lexists(path) else [("file-write-create", path)]


def _needs_to_open(request, folder_index, index):
    flags = request.integer(index + 1)
    if flags & os.O_PATH:
        return []
    try:
        path = os.readlink(request.handle(request.path(folder_index, index)))
    except FileNotFoundError:
        path = os.path.realpath(_entry(request, folder_index, index))
        return [("file-write-create", path)] if flags & os.O_CREAT else []
    if not path.startswith("/") or path.startswith("/proc/"):
        return []
    needs = []
    if flags & os.O_ACCMODE != os.O_WRONLY:
        needs.append(("file-read-data", path))
    if flags & (os.O_ACCMODE | os.O_TRUNC):
        needs.append(("file-write-data", path))
    return needs


def _needs_for_address(name, request):
    address = request.memory(request.arguments[1], request.integer(2))
    family = int.from_bytes(address[:2], "little")
    if family == socket.AF_UNIX and (path := os.fsdecode(address[2:].partition(b"\0")[0])):
        operation = "file-write-create" if name == "bind" else "network-outbound"
        return [(operation, os.path.realpath(request.as_ours(path)))]
    if name == "connect" and family in (socket.AF_INET, socket.AF_INET6):
        host = address[4:8] if family == socket.AF_INET else address[8:24]
        return [("network-outbound", f"ip:{socket.inet_ntop(family, host)}")]
    return []


def _serve(profile, listener):
    names = {number: name for name, number in kernel.NUMBERS.items()}
    while True:
        try:
            request = Request(listener)
            try:
                needs = _needs(names[request.number], request)
            except OSError:  # the kernel will give the same error
                needs = []
            errors = [profile.error(operation, subject) for operation, subject in needs]
            request.answer(-max(errors) if any(errors) else None)
        except OSError:
            continue


def _start(argv, environment, started):
    kernel.drop_privileges()
    listener = seccomp.install(dict.fromkeys(("open", "openat", "connect", "bind", *_WRITES)))
    try:
        started += [listener, os.posix_spawn(argv[0], argv, environment, setsigdef=[signal.SIGPIPE, signal.SIGXFSZ])]
    except OSError as error:
        started += [listener, error]


def main(option, text, *argv):
    assert option == "-p"
    argv = argv[1:] if argv[0] == "--" else argv
    profile = Profile(text)
    digest = hashlib.sha256(text.encode()).hexdigest()
    if outer := os.environ.get("EMULATED_PROFILE"):
        if outer != digest:
            sys.exit("sandbox-exec: sandbox_apply: Operation not permitted")
        os.execv(argv[0], argv)
    signal.signal(signal.SIGTERM, lambda *_: None)
    # A filter holds for the thread that installs it, and for what that starts.
    started = []
    starter = threading.Thread(target=_start, args=(argv, os.environ | {"EMULATED_PROFILE": digest}, started))
    starter.start()
    starter.join()
    listener, child = started
    if isinstance(child, OSError):
        sys.exit(f"sandbox-exec: execvp() of '{argv[0]}' failed: {child.strerror}")
    threading.Thread(target=_serve, args=(profile, listener), daemon=True).start()
    os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) & 255)


if __name__ == "__main__":
    main(*sys.argv[1:])
