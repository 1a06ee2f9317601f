"""Keeps a confined CLI's login and its lock one with the real ones. It is a process of its own, on Linux.

A refresh token can be spent once. So a CLI takes a lock, reads its login again, renews it if nobody else has, saves it
and unlocks. The lock and the draft are new names beside its settings, and no Linux sandbox can allow some new names in
a folder and refuse others. The CLI therefore works in a throw-away folder, and the keeper does the same steps outside:

    the CLI                    the keeper
    takes its lock
    opens its login  ------->  the kernel holds the open back, since the keeper has a lease on the file
                               takes the real lock, and puts the real login into the file
    reads it         <-------  gives up the lease
    renews, saves    ------->  saves the real login
    unlocks          ------->  leases the file again, and frees the real lock

Codex takes its lock only to save. So when it opens a login that is due, the keeper leases the real file in place of
taking a lock. That holds back every other reader, the user's own Codex too, until the renewal is saved.

Started as `python -I -S login_keeper.py REAL INSIDE [LOCK KIND]`, so it imports nothing of the package. It prints a
line when it is ready. It outlives a syncmill that is killed, and ends once its input has closed and no renewal is open.
"""

import base64
import fcntl
import json
import os
import re
import select
import signal
import stat
import sys
import time
from contextlib import suppress

_LOGIN_MAX_BYTES = 1 << 20
_REFRESH_TOKEN = re.compile(rb'"refresh(?:_?token)?"\s*:\s*"([^"]+)', re.IGNORECASE)
# Droid encrypts its login, and saves the nonce, the tag and the text in base64.
_ENCRYPTED = re.compile(rb"(?:[\w+/]{22}==:){2}[\w+/]+={0,2}")
_ACCESS_TOKEN_CLAIMS = re.compile(rb'"access_token"\s*:\s*"[\w-]+\.([\w-]+)\.')
_EXPIRY = re.compile(rb'"exp(?:ires|iry_date)?"\s*:\s*(\d{1,15})')
_EARLY_SECONDS = 300
# How long a CLI that opens a login which is due is given to renew it. It may have no use for that login.
_TURN_SECONDS = 15
_IDLE_SECONDS = 0.1
_BUSY_SECONDS = 0.005
# A holder touches its lock every few seconds, or is done in that time.
_STALE_SECONDS = 35
# The kernel lets an open go on after 45 seconds.
_WAIT_MAX_SECONDS = 40
# A CLI whose syncmill was killed is gone by this long after its renewal: its guard kills it.
_LINGER_SECONDS = 3
_PLAINLY = os.O_NOFOLLOW | os.O_NONBLOCK


def read_login(path: str) -> bytes:
    """Read a small regular file, and nothing else: a command may have put a link or a pipe in its place."""
    with suppress(OSError), open(os.open(path, os.O_RDONLY | _PLAINLY), "rb") as file:
        return _content(file.fileno())
    return b""


def _content(descriptor: int) -> bytes:
    status = os.fstat(descriptor)
    is_plain = stat.S_ISREG(status.st_mode) and status.st_size <= _LOGIN_MAX_BYTES
    return os.pread(descriptor, _LOGIN_MAX_BYTES, 0) if is_plain else b""


def refresh_tokens(login: bytes) -> set[bytes]:
    """The refresh tokens in a login file, which may hold several logins. An encrypted one stands for its own token."""
    if _ENCRYPTED.fullmatch(login):
        return {login}
    return set(_REFRESH_TOKEN.findall(login))


def is_due(login: bytes) -> bool:
    """True if a login of Codex's, OpenCode's or Qwen's is about to be renewed, since its access token has run out."""
    texts = [login]
    for claims in _ACCESS_TOKEN_CLAIMS.findall(login):
        with suppress(ValueError):
            texts.append(base64.urlsafe_b64decode(claims + b"=="))
    moments = [int(number) for number in _EXPIRY.findall(b" ".join(texts))]
    seconds = [moment / 1000 if moment > 1e11 else moment for moment in moments if moment]
    return bool(refresh_tokens(login)) and any(moment < time.time() + _EARLY_SECONDS for moment in seconds)


def _is_renewal(old: bytes, new: bytes) -> bool:
    """True if `new` is a whole login file: not half written, and no logout."""
    if _ENCRYPTED.fullmatch(old):
        return bool(_ENCRYPTED.fullmatch(new))
    try:
        document = json.loads(new)
    except (ValueError, RecursionError):
        return False
    return isinstance(document, dict) and not refresh_tokens(new) < refresh_tokens(old)


class Lock:
    """A CLI's lock. A `folder` or a `file` is held by existing. A `flock` is only looked at, and never taken."""

    def __init__(self, path: str, kind: str) -> None:
        self._path = path
        self._kind = kind
        self._descriptor: int | None = None

    @property
    def is_ours(self) -> bool:
        return self._descriptor is not None

    def is_taken(self) -> bool:
        """True if some other process holds it."""
        try:
            if self._kind != "flock":
                return time.time() - os.lstat(self._path).st_mtime < _STALE_SECONDS
            with open(os.open(self._path, os.O_RDONLY | _PLAINLY), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def take(self) -> None:
        """Wait for it and take it. The CLI goes on without one that cannot be had in time."""
        deadline = time.monotonic() + _WAIT_MAX_SECONDS
        while not self.is_ours and time.monotonic() < deadline:
            try:
                self._descriptor = self._try_to_take()
            except (BlockingIOError, FileExistsError):
                time.sleep(_BUSY_SECONDS)

    def _try_to_take(self) -> int:
        with suppress(FileNotFoundError):
            if time.time() - os.lstat(self._path).st_mtime > _STALE_SECONDS:
                self._remove()
        if self._kind == "file":
            return os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        os.mkdir(self._path)
        return os.open(self._path, os.O_RDONLY)

    def touch(self) -> None:
        """Show the other holders that ours is alive."""
        if self._descriptor is not None:
            os.utime(self._descriptor)

    def free(self) -> None:
        if self._descriptor is None:
            return
        with suppress(OSError):
            # It is another's by now if this machine has slept.
            if self._kind != "flock" and os.path.samestat(os.fstat(self._descriptor), os.lstat(self._path)):
                self._remove()
        os.close(self._descriptor)
        self._descriptor = None

    def _remove(self) -> None:
        if self._kind == "folder":
            os.rmdir(self._path)
        else:
            os.unlink(self._path)


class Lease(Lock):
    """A lease on the real login, which serves as its lock. Whoever opens the file waits until it is freed."""

    def _try_to_take(self) -> int:
        with open(os.open(self._path, os.O_RDWR | os.O_NONBLOCK), "rb") as file:
            if sys.platform == "linux":
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            return os.dup(file.fileno())

    def touch(self) -> None:
        pass

    def read(self) -> bytes:
        return b"" if self._descriptor is None else _content(self._descriptor)

    def write(self, content: bytes) -> None:
        """Change what those who wait will read. They have the file open, so they would not see a new one."""
        if self._descriptor is not None:
            _rewrite(self._descriptor, content)


def _rewrite(descriptor: int, content: bytes) -> None:
    os.pwrite(descriptor, content, 0)
    os.ftruncate(descriptor, len(content))


class Keeper:
    """Keeps one login file, for a CLI that holds its lock throughout a renewal, or has none."""

    def __init__(self, real: str, inside: str, lock: str = "", kind: str = "") -> None:
        self._real = real
        self._inside = inside
        self._has_lock = bool(lock)
        self._real_lock = Lock(os.path.join(os.path.dirname(real), lock), kind)
        self._inside_lock = Lock(os.path.join(os.path.dirname(inside), lock), kind)
        self._agreed = read_login(inside)
        """The content that both sides last had."""
        self._leased: int | None = None
        self._turn_is_for = b""
        """The latest login that the CLI opened while it was due."""
        self._turn_ends = 0.0

    @property
    def is_renewing(self) -> bool:
        return self._real_lock.is_ours

    def step(self) -> None:
        """Do whatever is due, and let a CLI that waits for its login go on."""
        waited_for = self._leased if self._is_awaited() else None
        try:
            if waited_for is not None:
                self._leased = None
            self._carry_out(waited_for)
            # The next open must be held back too, and the lock is looked at only once that is sure.
            if waited_for is not None and not self.is_renewing and self._is_inside(waited_for):
                self._put_inside(_content(waited_for))
            if not self.is_renewing and self._begins_renewal(is_opening=waited_for is not None):
                with suppress(OSError):  # such as a home that is read-only
                    self._real_lock.take()
                self._carry_in(waited_for)
                self._end_lease()
            elif self.is_renewing:
                self._follow_renewal()
            else:
                self._carry_in(waited_for)
                self._lease()
        finally:
            if waited_for is not None:
                os.close(waited_for)

    def finish(self) -> None:
        try:
            self._carry_out()
        finally:
            self._real_lock.free()

    def _begins_renewal(self, *, is_opening: bool) -> bool:
        """True if the CLI has its lock or opens a login that is due. Qwen does not open it again under its lock."""
        if is_opening and self._agreed != self._turn_is_for and is_due(self._agreed):
            self._turn_is_for = self._agreed
            self._turn_ends = time.monotonic() + _TURN_SECONDS
            return True
        return self._is_locked_inside()

    def _is_locked_inside(self) -> bool:
        return self._has_lock and self._inside_lock.is_taken()

    def _is_in_renewal(self) -> bool:
        has_turn = self._agreed == self._turn_is_for and time.monotonic() < self._turn_ends
        return has_turn or self._is_locked_inside()

    def _follow_renewal(self) -> None:
        """Hold the real lock for as long as the CLI holds its own, and until what it saved is outside."""
        self._real_lock.touch()
        if self._is_in_renewal():
            return
        self._lease()
        self._carry_out()
        if self._is_in_renewal():
            self._end_lease()
        else:
            self._real_lock.free()

    def _carry_out(self, waited_for: int | None = None) -> None:
        """Save a login that the CLI has renewed."""
        inside = self._read_inside(waited_for)
        if inside == self._agreed or not _is_renewal(self._agreed, inside):
            return
        outside = self._read_outside()
        # The user may have logged out, or in again. A CLI that only lost a race to renew leaves blank tokens.
        if not outside or refresh_tokens(outside) - refresh_tokens(self._agreed):
            return
        self._write_outside(inside)
        self._agreed = inside

    def _read_outside(self) -> bytes:
        return read_login(os.path.realpath(self._real))

    def _write_outside(self, content: bytes) -> None:
        target = os.path.realpath(self._real)
        draft = f"{target}.syncmill-{os.getpid()}.tmp"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)

    def _carry_in(self, waited_for: int | None) -> None:
        """Give the CLI a login that was renewed outside."""
        outside = self._read_outside()
        if outside == self._agreed or not _is_renewal(self._agreed, outside):
            return
        self._agreed = outside
        for descriptor in (waited_for, self._leased):
            if descriptor is not None:
                _rewrite(descriptor, outside)
        if self._leased is None or not self._is_inside(self._leased):
            self._put_inside(outside)

    def _read_inside(self, waited_for: int | None) -> bytes:
        """Read the CLI's login. To open a leased file would break our own lease."""
        for descriptor in (waited_for, self._leased):
            if descriptor is not None and self._is_inside(descriptor):
                return _content(descriptor)
        return read_login(self._inside)

    def _put_inside(self, content: bytes) -> None:
        """Put a new file, already leased, in the place of the CLI's login."""
        self._end_lease()
        draft = os.path.dirname(self._inside) + ".draft"  # where the command cannot reach
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        os.write(descriptor, content)
        with suppress(OSError):  # a CLI reads its login again whenever the time changes
            os.utime(descriptor, ns=(time.time_ns(), os.stat(self._real).st_mtime_ns))
        self._begin_lease(descriptor)
        os.replace(draft, self._inside)

    def _lease(self) -> None:
        """Lease the CLI's login, unless that is done. It fails while the file is open, and is tried again."""
        if self._leased is None or not self._is_inside(self._leased):
            self._end_lease()
            with suppress(OSError):
                self._begin_lease(os.open(self._inside, os.O_RDWR | _PLAINLY))

    def _begin_lease(self, descriptor: int) -> None:
        if sys.platform == "linux" and self._has_lock:
            with suppress(OSError):  # on a file system with no leases, the lock is noticed at the next step
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
                self._leased = descriptor
                return
        os.close(descriptor)

    def _end_lease(self) -> None:
        if self._leased is not None:
            os.close(self._leased)
            self._leased = None

    def _is_awaited(self) -> bool:
        """True if the kernel is holding back an open of the leased file."""
        if sys.platform == "linux" and self._leased is not None:
            return fcntl.fcntl(self._leased, fcntl.F_GETLEASE) != fcntl.F_WRLCK
        return False

    def _is_inside(self, descriptor: int) -> bool:
        """True if an open file still is the CLI's login."""
        with suppress(OSError):
            return os.path.samestat(os.fstat(descriptor), os.lstat(self._inside))
        return False


class LeasingKeeper(Keeper):
    """Keeps one login file, for a CLI that takes its lock only to save."""

    def __init__(self, real: str, inside: str, lock: str, kind: str) -> None:
        super().__init__(real, inside, lock, kind)
        self._saving_outside = self._real_lock
        self._real_lock = self._real_file = Lease(real, "flock")

    def _is_locked_inside(self) -> bool:
        return False

    def _is_in_renewal(self) -> bool:
        # If the user's own CLI is saving, it began first and has the new token.
        return super()._is_in_renewal() and not self._saving_outside.is_taken()

    def _read_outside(self) -> bytes:
        return self._real_file.read() or super()._read_outside()

    def _write_outside(self, content: bytes) -> None:
        super()._write_outside(content)
        self._real_file.write(content)


def _step_and_wait(keeper: Keeper, opened: int, others: list[int]) -> list[int]:
    """Take a step, wait until the next is due, and return the descriptors that can be read."""
    with suppress(OSError):  # it is tried again
        keeper.step()
    readable, _, _ = select.select([opened, *others], [], [], _BUSY_SECONDS if keeper.is_renewing else _IDLE_SECONDS)
    if opened in readable:
        os.read(opened, 4096)
    return readable


def _linger(keeper: Keeper, opened: int, overlay: int) -> None:
    """Go on without syncmill for as long as the CLI may, or until the next command clears the overlay away."""
    deadline = time.monotonic() + _LINGER_SECONDS
    while time.monotonic() < deadline and os.fstat(overlay).st_nlink:
        _step_and_wait(keeper, opened, [])
        if keeper.is_renewing:
            deadline = time.monotonic() + _LINGER_SECONDS


def main() -> None:
    overlay = os.open(os.path.dirname(sys.argv[2]), os.O_RDONLY)
    opened, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGIO, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    keeper = (LeasingKeeper if sys.argv[4:] == ["flock"] else Keeper)(*sys.argv[1:])
    with suppress(OSError):
        keeper.step()
    with suppress(BrokenPipeError):
        os.write(1, b"ready\n")
    while 0 not in _step_and_wait(keeper, opened, [0]):
        pass
    is_command_gone = bool(os.read(0, 1))
    if not is_command_gone:
        _linger(keeper, opened, overlay)
    keeper.finish()


if __name__ == "__main__":
    main()
