"""One system call that waits for the supervisor, and reading what its arguments point to."""

import fcntl
import os
import struct

from syncmill.system.sandbox.landlock import kernel

_RECEIVE = 0xC0502100
_SEND = 0xC0182101
_ADD_DESCRIPTOR = 0x40182103
_SET_FLAGS = 0x40082104
_WAKE_ON_SAME_PROCESSOR = 1
_LET_KERNEL_GO_ON = 1
_PATH_MAX = 4096
_OWN_PROCESS = {"/proc/self/": "", "/proc/thread-self/": "", "/dev/fd/": "fd/"}


def hasten(listener: int) -> None:
    """Have each call handed to us at once. That is quicker, and leaves a signal less time to interrupt the call."""
    try:
        fcntl.ioctl(listener, _SET_FLAGS, _WAKE_ON_SAME_PROCESSOR)
    except OSError:  # it came with Linux 6.6
        return


class Place:
    """A name in a folder, which need not exist."""

    def __init__(self, folder_handle: str, name: str) -> None:
        self.folder = os.readlink(folder_handle)
        self.path = os.path.normpath(os.path.join(self.folder, name))
        self.pinned = f"{folder_handle}/{name}"
        """A path that leads to this same folder, even if the command swaps a link in for it."""


class Request:
    """A held system call. Making one waits for the next, and `answer` ends it."""

    def __init__(self, listener: int) -> None:
        notice = bytearray(80)
        fcntl.ioctl(listener, _RECEIVE, notice)
        fields = struct.unpack("QIIiIQ6Q", notice)
        self._listener = listener
        self._id: int = fields[0]
        self.pid: int = fields[1]
        self.number: int = fields[3]
        self.arguments: tuple[int, ...] = fields[6:]
        self._opened: list[int] = []

    def answer(self, result: int | None) -> None:
        """Have the call return a result, which is an error's number if negative. With None, the kernel makes it."""
        for descriptor in self._opened:
            os.close(descriptor)
        if result is None:
            response = struct.pack("QqiI", self._id, 0, 0, _LET_KERNEL_GO_ON)
        else:
            response = struct.pack("QqiI", self._id, max(result, 0), min(result, 0), 0)
        fcntl.ioctl(self._listener, _SEND, response)

    def integer(self, index: int) -> int:
        """Return an argument that is a C `int`."""
        value = self.arguments[index] & 0xFFFFFFFF
        return value - (1 << 32) if value >> 31 else value

    def memory(self, address: int, size: int) -> bytes:
        """Read the caller's memory. The result is shorter if the memory ends."""
        return os.pread(self.open(f"/proc/{self.pid}/mem", os.O_RDONLY), size, address)

    def text(self, index: int) -> str:
        """Return an argument that is a C string. A null pointer gives the empty one."""
        address = self.arguments[index]
        return os.fsdecode(self.memory(address, _PATH_MAX).partition(b"\0")[0]) if address else ""

    def open(self, path: str, flags: int) -> int:
        """Open a path until the call is answered."""
        self._opened.append(os.open(path, flags))
        return self._opened[-1]

    def handle(self, path: str, flags: int = 0) -> str:
        """Return a link in /proc to what a path leads to. Its text is the real path."""
        return f"/proc/self/fd/{self.open(path, os.O_PATH | flags)}"

    def as_ours(self, path: str, folder: int = kernel.AT_FDCWD) -> str:
        """Return a path that means to us what this one means to the caller, relative to one of its descriptors."""
        for prefix, meaning in _OWN_PROCESS.items():
            if path.startswith(prefix):
                return f"/proc/{self.pid}/{meaning}{path.removeprefix(prefix)}"
        start = f"/proc/{self.pid}/cwd" if folder == kernel.AT_FDCWD else f"/proc/{self.pid}/fd/{folder}"
        return os.path.join(start, path) if path else start

    def path(self, folder_index: int | None, index: int) -> str:
        """Return the path that an argument names, relative to the descriptor in another."""
        folder = kernel.AT_FDCWD if folder_index is None else self.integer(folder_index)
        return self.as_ours(self.text(index), folder)

    def place(self, path: str) -> Place:
        """Find where a path's last name lies, without following that name."""
        folder, name = os.path.split(path.rstrip("/"))
        return Place(self.handle(folder), name)

    def umask(self) -> int:
        """Return the caller's mask for the modes of new files."""
        status = os.read(self.open(f"/proc/{self.pid}/status", os.O_RDONLY), 512)
        return int(status.partition(b"\nUmask:")[2].split()[0], 8)

    def give(self, path: str, flags: int) -> int:
        """Open a file for the caller, and return its number among the caller's descriptors."""
        descriptor = self.open(path, flags | os.O_NOFOLLOW)
        order = bytearray(struct.pack("QIIII", self._id, 0, descriptor, 0, flags & os.O_CLOEXEC))
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, order))
