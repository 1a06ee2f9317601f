"""Runs one command and leaves none of its descendants alive, however its owner ends.

It runs under `python -I -S` with the arguments CHANNEL MARK LOCK..., so it imports nothing of the package. The owner
sends the command on the CHANNEL socket; closing the socket, or dying, ends it. The guard answers
with one line once the whole tree is gone. Until then it holds the locks that it inherited.
"""

import marshal
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    # `signal` only wraps this in enums, and importing those takes a quarter of the guard's start-up.
    import _signal as signal

GRACE_SECONDS = 2.0
SANDBOX_TAG = "SYNCMILL_SANDBOX_TAG"
"""The variable that names a service which, on macOS, only this command's sandbox denies."""
_SPARED_SECONDS = 10
_MARK_MAX_AGE_SECONDS = 35
_POLL_SECONDS = 0.01
_PR_SET_CHILD_SUBREAPER = 36
_BY_SERVICE_NAME_UNLOGGED = 0x40000002
_TOKEN_DESCRIPTOR_MIN = 100
_IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def adopt_orphans() -> bool:
    """On Linux, become the parent of any descendant whose own parent exits. True if that worked."""
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def descendants(roots: set[int], parents: dict[int, int]) -> set[int]:
    """All processes below the roots, given each process's parent."""
    found: set[int] = set()
    generation = roots
    while generation:
        children = {pid for pid, parent in parents.items() if parent in generation}
        generation = children - found
        found |= generation
    return found


def _read_proc_files(name: str) -> dict[int, bytes]:
    """The content of /proc/PID/NAME for every process that lets us read it."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/{name}", "rb") as file:
                found[int(pid)] = file.read()
        except OSError:
            continue
    return found


def adopted() -> set[int]:
    """All processes below this one, on Linux."""
    parents = {}
    for pid, status in _read_proc_files("stat").items():
        if status:
            # The name, in brackets, may hold anything. After it come the state and the parent.
            parents[pid] = int(status.rpartition(b")")[2].split()[1])
    return descendants({os.getpid()}, parents)


def marked(mark: str, group: int, *, session: int = -1, tag: str = "") -> set[int]:
    """The processes that show a sign of a command, and all below them. It serves without adoption.

    No one sign is enough: a daemon leaves its group and session, macOS hides the variables of its own programs, a
    descriptor can be closed, and the sandbox may be off.
    """
    import subprocess

    listing = subprocess.run(["ps", "axeww", "-o", "pid=,ppid=,pgid=,stat=,command="], capture_output=True)
    assignment = f"{mark}=1".encode()
    roots = _token_holders(mark)
    parents = {}
    for line in listing.stdout.splitlines():
        columns = line.split(None, 4)
        if len(columns) != 5 or not columns[0].isdigit():
            continue
        pid, parent, its_group, state, command = columns
        if state.startswith(b"Z"):
            continue
        parents[int(pid)] = int(parent)
        if int(its_group) == group or assignment in command:
            roots.add(int(pid))
    roots |= {pid for pid in parents if pid != session and _session_of(pid) == session}
    if tag:
        roots |= _in_sandbox(list(parents), tag)
    # The `ps` that listed them was in our session too.
    return {pid for pid in roots | descendants(roots, parents) if _session_of(pid) is not None}


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _in_sandbox(pids: list[int], tag: str) -> set[int]:
    """The processes whose macOS sandbox denies the service `tag`, and not just every service."""
    import ctypes

    check = getattr(ctypes.CDLL(None), "sandbox_check", None)
    if check is None:
        return set()
    # Only the fixed arguments are declared, since ARM64 passes the others differently.
    check.argtypes = [ctypes.c_int, ctypes.c_char_p, ctypes.c_int]

    def verdict(pid: int, service: str) -> int:
        return int(check(pid, b"mach-lookup", _BY_SERVICE_NAME_UNLOGGED, ctypes.c_char_p(service.encode())))

    return {pid for pid in pids if verdict(pid, tag) == 1 and verdict(pid, f"{tag}.other") == 0}


def _token_path(mark: str) -> str:
    return f"/tmp/{mark}"


def _make_token(mark: str) -> int | None:
    """Make a locked file, and return a descriptor of it for a command's processes to inherit."""
    import fcntl

    try:
        descriptor = os.open(_token_path(mark), os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError:  # /tmp is read-only, as inside a sandbox
        return None
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    # Scripts use the low numbers for their own files.
    inherited: int = fcntl.fcntl(descriptor, fcntl.F_DUPFD, _TOKEN_DESCRIPTOR_MIN)
    os.close(descriptor)
    return inherited


def _token_holders(mark: str) -> set[int]:
    """The processes that inherited a command's token. `lsof` is slow, so it is asked only if the lock is still held."""
    import fcntl
    import subprocess

    try:
        with open(_token_path(mark), "rb") as token:
            fcntl.flock(token, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        search = {"PATH": "/usr/sbin:/usr/bin"}
        listing = subprocess.run(["/usr/bin/env", "lsof", "-t", _token_path(mark)], capture_output=True, env=search)
        return set(map(int, listing.stdout.split()))
    except OSError:
        pass
    return set()


def _remove_token(mark: str) -> None:
    try:
        os.unlink(_token_path(mark))
    except OSError:
        return


def _inheritors(mark: str) -> set[int]:
    """The processes that inherited a variable."""
    if sys.platform != "linux":
        return marked(mark, group=-1)
    assignment = f"{mark}=1\0".encode()
    return {pid for pid, variables in _read_proc_files("environ").items() if assignment in variables}


def end_marked(mark: str) -> None:
    """Kill the processes that inherited a variable, for when their guard was killed too."""
    for _ in range(100):
        pids = _inheritors(mark) - {os.getpid()}
        if not pids:
            break
        for pid in pids:
            try:
                os.kill(pid, signal.SIGKILL)
            except OSError:
                continue
        time.sleep(_POLL_SECONDS)
    _remove_token(mark)


class ProcessTree:
    """The command, which is started at once, and all of its descendants."""

    def __init__(self, argv: list[str], environment: dict[str, str], mark: str) -> None:
        self.mark = mark
        self.adopts = adopt_orphans()
        self.exit_code: int | None = None
        self._tag = environment.get(SANDBOX_TAG, "")
        # A tag that the command only inherited is that of a sandbox around us.
        if self._tag and _in_sandbox([os.getpid()], self._tag):
            self._tag = ""
        token = None if self.adopts else _make_token(mark)
        defaults = (*_IGNORED, signal.SIGPIPE, signal.SIGXFSZ)
        try:
            self.root = os.posix_spawn(argv[0], argv, environment | {mark: "1"}, setpgroup=0, setsigdef=defaults)
        except OSError:
            if token is not None:
                _remove_token(mark)
            raise
        finally:
            if token is not None:
                os.close(token)

    def reap(self) -> bool:
        """Collect the children that have exited, and say whether any is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.root:
                self.exit_code = os.waitstatus_to_exitcode(status)

    def root_is_running(self) -> bool:
        return self.reap() and self.exit_code is None

    def alive(self) -> set[int]:
        """The processes of the tree that are still there."""
        has_children = self.reap()
        if self.adopts:
            return adopted() if has_children else set()
        pids = marked(self.mark, self.root, session=os.getpid(), tag=self._tag)
        if has_children:
            pids.add(self.root)
        return pids

    def ask_root(self, seconds: float) -> None:
        """Signal the root alone, and give it time to end its own descendants and to start others to save its work."""
        deadline = time.monotonic() + seconds
        if seconds and self.exit_code is None:
            os.kill(self.root, signal.SIGTERM)
        while self.root_is_running() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def end(self) -> None:
        """Send each process SIGTERM once, and SIGKILL after the grace period, until none is left."""
        deadline = time.monotonic() + GRACE_SECONDS
        asked: set[int] = set()
        beyond_reach: set[int] = set()
        while pids := self.alive() - beyond_reach:
            is_late = time.monotonic() > deadline
            number = signal.SIGKILL if is_late else signal.SIGTERM
            targets = pids if is_late else pids - asked
            for pid in targets:
                try:
                    os.kill(pid, number)
                except ProcessLookupError:
                    continue
                except PermissionError:  # it became another user, as under sudo
                    beyond_reach.add(pid)
            asked |= pids
            time.sleep(_POLL_SECONDS)
        _remove_token(self.mark)


def _watch_children() -> int:
    """Return a descriptor that becomes readable whenever a child exits."""
    child_exited, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return child_exited


def release_pipes() -> None:
    """Leave stdin and stdout to the command, so that the owner can tell when it closes one."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    os.close(nowhere)


def _wait_for_exit_or_owner(tree: ProcessTree, channel: int, child_exited: int) -> None:
    """Wait until the command has exited, or its owner has closed the channel."""
    while tree.root_is_running():
        readable, _, _ = select.select([channel, child_exited], [], [])
        if channel in readable:
            return
        os.read(child_exited, 4096)


def _spare(tree: ProcessTree, marks: list[str]) -> None:
    """Let a command that is to be stopped go on for a while, as long as one of these paths exists."""
    deadline = time.monotonic() + _SPARED_SECONDS
    while tree.root_is_running() and any(map(_is_fresh, marks)) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)


def _is_fresh(path: str) -> bool:
    """True if a path exists, and is not what a killed process left long ago."""
    try:
        return time.time() - os.lstat(path).st_mtime < _MARK_MAX_AGE_SECONDS
    except OSError:
        return False


def main() -> None:
    channel = int(sys.argv[1])
    mark = sys.argv[2]
    locks = [int(word) for word in sys.argv[3:]]
    for descriptor in (channel, *locks):
        os.set_inheritable(descriptor, False)
    for number in _IGNORED:
        signal.signal(number, signal.SIG_IGN)
    child_exited = _watch_children()
    try:
        with open(channel, "rb", closefd=False) as orders:
            argv, environment, tidy_seconds, spared_while = marshal.load(orders)
        try:
            tree = ProcessTree(argv, environment, mark)
        except OSError as error:
            os.write(channel, f"error {error.strerror}\n".encode())
            return
        release_pipes()
        _wait_for_exit_or_owner(tree, channel, child_exited)
        _spare(tree, spared_while)
        tree.ask_root(tidy_seconds)
        tree.end()
        os.write(channel, f"exit {tree.exit_code}\n".encode())
    except (EOFError, ConnectionError):  # the owner is gone
        return
