"""Runs one command and leaves none of its descendants alive, however its owner ends.

Started as `python -I -S guard.py CHANNEL MARK`, so it imports nothing of the package. The owner
sends the command on the CHANNEL socket; closing the socket, or dying, ends it. The guard answers
with one line once the whole tree is gone. Until then it holds the locks that it inherited.
"""

import marshal
import os
import select
import signal
import sys
import time

GRACE_SECONDS = 2.0
_PR_SET_CHILD_SUBREAPER = 36
_IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def adopt_orphans() -> bool:
    """On Linux, become the parent of any descendant whose own parent exits."""
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def below(roots: set[int], parents: dict[int, int]) -> set[int]:
    found: set[int] = set()
    while roots := {pid for pid, parent in parents.items() if parent in roots} - found:
        found |= roots
    return found


def _read_of_each_process(name: str) -> dict[int, bytes]:
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/{name}", "rb") as file:
                found[int(pid)] = file.read()
        except OSError:
            continue
    return found


def adopted() -> set[int]:
    statuses = _read_of_each_process("stat").items()
    return below({os.getpid()}, {pid: int(status.rpartition(b")")[2].split()[1]) for pid, status in statuses if status})


def marked(mark: str, group: int) -> set[int]:
    """Without adoption, a descendant is known by its process group or by a variable it inherited."""
    import subprocess

    listing = subprocess.run(["ps", "axeww", "-o", "pid=,ppid=,pgid=,stat=,command="], capture_output=True)
    rows = [line.split(None, 4) for line in listing.stdout.splitlines()]
    rows = [row for row in rows if len(row) == 5 and row[0].isdigit() and not row[3].startswith(b"Z")]
    roots = {int(row[0]) for row in rows if int(row[2]) == group or f"{mark}=1".encode() in row[4]}
    return roots | below(roots, {int(row[0]): int(row[1]) for row in rows})


def end_marked(mark: str) -> None:
    """Kill the processes that inherited a variable, for when their guard was killed too."""
    for _ in range(100):
        if sys.platform == "linux":
            wanted = f"{mark}=1\0".encode()
            pids = {pid for pid, variables in _read_of_each_process("environ").items() if wanted in variables}
        else:
            pids = marked(mark, group=-1)
        if not (pids := pids - {os.getpid()}):
            return
        for pid in pids:
            try:
                os.kill(pid, signal.SIGKILL)
            except OSError:
                continue
        time.sleep(0.01)


class Tree:
    def __init__(self, argv: list[str], environment: dict[str, str], mark: str) -> None:
        self.mark = mark
        self.adopts = adopt_orphans()
        self.exit_code: int | None = None
        self.root = os.posix_spawn(
            argv[0], argv, environment | {mark: "1"}, setpgroup=0, setsigdef=(*_IGNORED, signal.SIGPIPE, signal.SIGXFSZ)
        )

    def reap(self) -> bool:
        """Collect the children that have exited, and say whether any is left."""
        try:
            while (exited := os.waitpid(-1, os.WNOHANG))[0]:
                if exited[0] == self.root:
                    self.exit_code = os.waitstatus_to_exitcode(exited[1])
        except ChildProcessError:
            return False
        return True

    def alive(self) -> set[int]:
        has_children = self.reap()
        if self.adopts:
            return adopted() if has_children else set()
        return marked(self.mark, self.root) | ({self.root} if has_children else set())

    def ask_root(self, seconds: float) -> None:
        """Let the root end its own descendants, and start others to save its work."""
        deadline = time.monotonic() + seconds
        if seconds and self.exit_code is None:
            os.kill(self.root, signal.SIGTERM)
        while self.reap() and self.exit_code is None and time.monotonic() < deadline:
            time.sleep(0.01)

    def end(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        asked: set[int] = set()
        beyond_reach: set[int] = set()
        while pids := self.alive() - beyond_reach:
            late = time.monotonic() > deadline
            for pid in pids if late else pids - asked:
                try:
                    os.kill(pid, signal.SIGKILL if late else signal.SIGTERM)
                except ProcessLookupError:
                    continue
                except PermissionError:  # it became another user, as under sudo
                    beyond_reach.add(pid)
            asked |= pids
            time.sleep(0.01)


def main() -> None:
    channel, mark, locks = int(sys.argv[1]), sys.argv[2], map(int, sys.argv[3:])
    for descriptor in (channel, *locks):
        os.set_inheritable(descriptor, False)
    for number in _IGNORED:
        signal.signal(number, signal.SIG_IGN)
    child_exited, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        with open(channel, "rb", closefd=False) as orders:
            argv, environment, tidy_seconds = marshal.load(orders)
        try:
            tree = Tree(argv, environment, mark)
        except OSError as error:
            os.write(channel, f"error {error.strerror}\n".encode())
            return
        while tree.reap() and tree.exit_code is None:
            if channel in select.select([channel, child_exited], [], [])[0]:
                break
            os.read(child_exited, 4096)
        tree.ask_root(tidy_seconds)
        tree.end()
        os.write(channel, f"exit {tree.exit_code}\n".encode())
    except (EOFError, ConnectionError):  # the owner is gone
        return


if __name__ == "__main__":
    main()
    os._exit(0)
