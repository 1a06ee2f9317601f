"""A file system that keeps the case of names and ignores it, as a Mac's does: `python caseless.py BACKING MOUNT`.

It speaks Linux's FUSE protocol itself (see `man 4 fuse`), so that it needs only the `fusermount` program.
"""

import errno
import itertools
import os
import socket
import struct
import subprocess
import sys

_HEADER = struct.Struct("IIQQIIII")
_UNANSWERED = {2, 36, 42}  # forget, interrupt and batch forget
_MODE, _SIZE, _MTIME, _MTIME_NOW = 1, 8, 32, 256
_WRITE_MAX = 1 << 17


class Caseless:
    """Each method answers one kind of request, given the path of its node and its body."""

    def __init__(self, backing):
        self.backing = backing
        self.paths = {1: b""}
        self.nodes = {}
        self.numbers = itertools.count(2)
        self.listings = {}

    def real(self, path):
        found = self.backing
        for part in filter(None, path.split(b"/")):
            if not os.path.lexists(found + b"/" + part):
                part = next((name for name in os.listdir(found) if name.lower() == part.lower()), part)
            found += b"/" + part
        return found

    @staticmethod
    def attributes(status):
        times = (status.st_atime_ns, status.st_mtime_ns, status.st_ctime_ns)
        seconds, nanoseconds = zip(*(divmod(time, 10**9) for time in times), strict=True)
        sizes = (status.st_ino, status.st_size, status.st_blocks)
        rest = (status.st_mode, status.st_nlink, status.st_uid, status.st_gid, 0, 4096, 0)
        return struct.pack("6Q10I", *sizes, *seconds, *nanoseconds, *rest)

    @staticmethod
    def child(folder, body):
        return folder + b"/" + body.partition(b"\0")[0]

    def lookup(self, folder, body):
        # A node for each spelling, or the kernel would take a rename between two for a rename to itself.
        path = self.child(folder, body)
        status = os.lstat(self.real(path))
        key = (path, status.st_ino, status.st_mode >> 12)
        if self.paths.get(self.nodes.get(key)) != path:
            self.nodes[key] = next(self.numbers)
            self.paths[self.nodes[key]] = path
        return struct.pack("4Q2I", self.nodes[key], 0, 0, 0, 0, 0) + self.attributes(status)

    def init(self, _, body):
        return struct.pack("4I2HI", 7, 22, 0, 1 << 5, 1, 1, _WRITE_MAX)

    def getattr(self, path, body):
        has_handle, _, handle = struct.unpack_from("IIQ", body)
        return bytes(16) + self.attributes(os.fstat(handle) if has_handle else os.lstat(self.real(path)))

    def setattr(self, path, body):
        valid, _, _, size, _, _, seconds, _, _, nanoseconds, _, mode = struct.unpack_from("2I6Q4I", body)
        if valid & _MODE:
            os.chmod(self.real(path), mode)
        if valid & _SIZE:
            os.truncate(self.real(path), size)
        if valid & _MTIME_NOW:
            os.utime(self.real(path), follow_symlinks=False)
        elif valid & _MTIME:
            os.utime(self.real(path), ns=(seconds * 10**9 + nanoseconds,) * 2, follow_symlinks=False)
        return self.getattr(path, bytes(16))

    def readlink(self, path, _):
        return os.readlink(self.real(path))

    def symlink(self, folder, body):
        os.symlink(body.split(b"\0")[1], self.real(self.child(folder, body)))
        return self.lookup(folder, body)

    def mkdir(self, folder, body):
        os.mkdir(self.real(self.child(folder, body[8:])), struct.unpack_from("I", body)[0])
        return self.lookup(folder, body[8:])

    def unlink(self, folder, body):
        os.unlink(self.real(self.child(folder, body)))

    def rmdir(self, folder, body):
        os.rmdir(self.real(self.child(folder, body)))

    def rename(self, folder, body):
        old_name, new_name, _ = body[8:].split(b"\0")
        new_folder = self.paths[struct.unpack_from("Q", body)[0]]
        old = self.child(folder, old_name)
        new = self.child(new_folder, new_name)
        replaced = self.real(new)
        os.rename(self.real(old), replaced)
        os.rename(replaced, self.child(self.real(new_folder), new_name))
        for node, path in self.paths.items():
            if (path + b"/").startswith(old + b"/"):
                self.paths[node] = new + path.removeprefix(old)

    def open(self, path, body):
        return struct.pack("Q2I", os.open(self.real(path), struct.unpack_from("I", body)[0]), 0, 0)

    def create(self, folder, body):
        flags, mode = struct.unpack_from("2I", body)
        handle = os.open(self.real(self.child(folder, body[16:])), flags, mode)
        return self.lookup(folder, body[16:]) + struct.pack("Q2I", handle, 0, 0)

    def read(self, _, body):
        handle, offset, size = struct.unpack_from("QQI", body)
        return os.pread(handle, size, offset)

    def write(self, _, body):
        handle, offset = struct.unpack_from("QQ", body)
        return struct.pack("2I", os.pwrite(handle, body[40:], offset), 0)

    def release(self, _, body):
        os.close(struct.unpack_from("Q", body)[0])

    def opendir(self, path, _):
        handle = next(self.numbers)
        self.listings[handle] = os.listdir(self.real(path))
        return struct.pack("Q2I", handle, 0, 0)

    def readdir(self, _, body):
        handle, offset, size = struct.unpack_from("QQI", body)
        reply = b""
        for position, name in enumerate(self.listings[handle][offset:], offset + 1):
            entry = struct.pack("2Q2I", position, position, len(name), 0) + name + bytes(-len(name) % 8)
            if len(reply + entry) > size:
                break
            reply += entry
        return reply

    def releasedir(self, _, body):
        del self.listings[struct.unpack_from("Q", body)[0]]


_REQUESTS = {
    1: "lookup",
    3: "getattr",
    4: "setattr",
    5: "readlink",
    6: "symlink",
    9: "mkdir",
    10: "unlink",
    11: "rmdir",
    12: "rename",
    14: "open",
    15: "read",
    16: "write",
    18: "release",
    26: "init",
    27: "opendir",
    28: "readdir",
    29: "releasedir",
    35: "create",
}


def serve(device, system):
    while True:
        request = os.read(device, 2 * _WRITE_MAX)
        _, kind, unique, node, *_ = _HEADER.unpack_from(request)
        if kind in _UNANSWERED:
            continue
        error = 0
        reply = b""
        try:
            if kind not in _REQUESTS:
                raise OSError(errno.ENOSYS, "")
            reply = getattr(system, _REQUESTS[kind])(system.paths.get(node), request[_HEADER.size :]) or b""
        except OSError as failure:
            error = -failure.errno
        os.write(device, struct.pack("IiQ", 16 + len(reply), error, unique) + reply)


def main(backing, mount):
    ours, theirs = socket.socketpair()
    # It stays, and unmounts when this process ends.
    subprocess.Popen(
        ["fusermount", "-o", "auto_unmount", "--", mount],
        env=os.environ | {"_FUSE_COMMFD": str(theirs.fileno())},
        pass_fds=[theirs.fileno()],
    )
    theirs.close()
    _, devices, _, _ = socket.recv_fds(ours, 1, 1)
    if devices:
        print("mounted", flush=True)
        os.umask(0)
        serve(devices[0], Caseless(os.fsencode(backing)))


if __name__ == "__main__":
    main(*sys.argv[1:])
