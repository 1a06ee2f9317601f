"""The supervisor's answers to calls on files.

It refuses what Landlock would miss: changes to a file's mode, owner, times and attributes, and the listing of a hidden
folder. And it does for the command what Landlock would wrongly refuse. Each answer is a result, or None for the kernel
to go on.
"""

import errno
import os

from syncmill.system.sandbox.landlock import kernel
from syncmill.system.sandbox.landlock.options import Options
from syncmill.system.sandbox.landlock.request import Place, Request
from syncmill.system.sandbox.landlock.ruleset import MOVES_SINCE, TRUNCATION_SINCE
from syncmill.system.sandbox.landlock.seccomp import Condition
from syncmill.system.sandbox.landlock.shared_folders import SharedFolders

_AT_SYMLINK_NOFOLLOW = 0x100
_AT_REMOVEDIR = 0x200
_AT_SYMLINK_FOLLOW = 0x400
_AT_EMPTY_PATH = 0x1000

_CHANGE_BY_PATH = ("chmod", "chown", "utime", "utimes", "setxattr", "removexattr", "truncate")
_CHANGE_A_LINK = ("lchown", "lsetxattr", "lremovexattr")
_CHANGE_BY_DESCRIPTOR = ("fchmod", "fchown", "fsetxattr", "fremovexattr")
# These start with a folder and a path. Most have flags, at this index.
_CHANGE_IN_FOLDER = {
    "fchmodat": None,
    "futimesat": None,
    "fchmodat2": 3,
    "fchownat": 4,
    "utimensat": 3,
    "setxattrat": 2,
    "removexattrat": 2,
}
_CHANGES = (*_CHANGE_BY_PATH, *_CHANGE_A_LINK, *_CHANGE_BY_DESCRIPTOR, *_CHANGE_IN_FOLDER)
_MAKE_AND_REMOVE = (
    *("creat", "mkdir", "mkdirat", "symlink", "symlinkat", "rmdir", "unlink", "unlinkat"),
    *("rename", "renameat", "renameat2"),
)


class FileCalls:
    """Answers one command's calls on files."""

    def __init__(self, options: Options, shared: SharedFolders, abi: int) -> None:
        self._readable = options.readable
        self._writable = options.writable
        self._on_the_way = options.readable.folders_above(True)
        self._stand_ins = options.stand_ins
        self._shared = shared
        self._abi = abi

    def watched(self) -> dict[str, Condition | None]:
        """Return the calls to be sent here."""
        open_flags = os.O_CREAT | os.O_DIRECTORY
        if self._abi < TRUNCATION_SINCE:
            open_flags |= os.O_TRUNC
        calls: dict[str, Condition | None] = {"open": (1, open_flags), "openat": (2, open_flags)}
        if self._stand_ins:  # only then is every read worth its delay
            calls = dict.fromkeys(calls)
        calls |= dict.fromkeys((*_CHANGES, *_MAKE_AND_REMOVE))
        if self._abi < MOVES_SINCE:
            calls |= dict.fromkeys(("link", "linkat"))
        return calls

    def answer(self, name: str, request: Request) -> int | None:
        if name in _CHANGES:
            return self._change(_changed_file(name, request))
        # Most calls have an older form, without a folder's descriptor before each path.
        folder = 0 if name.endswith(("at", "at2")) and name != "creat" else None
        first = 0 if folder is None else 1
        match name:
            case "open" | "openat":
                flags = request.integer(first + 1)
                return self._open(request, request.path(folder, first), flags, request.integer(first + 2))
            case "creat":
                flags = os.O_CREAT | os.O_WRONLY | os.O_TRUNC
                return self._open(request, request.path(None, 0), flags, request.integer(1))
            case "mkdir" | "mkdirat":
                return self._make_folder(request, request.path(folder, first), request.integer(first + 1))
            case "symlink" | "symlinkat":
                path = request.path(None, 1) if folder is None else request.path(1, 2)
                return self._make_link(_place(request, path), request.text(0))
            case "rmdir" | "unlink" | "unlinkat":
                is_folder = name == "rmdir" or (name == "unlinkat" and request.integer(2) == _AT_REMOVEDIR)
                return self._remove(_place(request, request.path(folder, first)), is_folder=is_folder)

        source = request.path(folder, first)
        target = _place(request, request.path(None, 1) if folder is None else request.path(2, 3))
        flags = request.integer(4) if name in ("renameat2", "linkat") else 0
        if name.startswith("link"):
            return self._hard_link(request, source, target, flags)
        return self._rename(_place(request, source), target, flags)

    def _change(self, handle: str) -> int | None:
        path = os.readlink(handle)
        is_nameless = not path.startswith("/") or os.stat(handle).st_nlink == 0
        return None if is_nameless or path in self._writable else -errno.EACCES

    def _open(self, request: Request, path: str, flags: int, mode: int) -> int | None:
        if flags & os.O_PATH:
            return None
        if flags & os.O_DIRECTORY:
            folder = os.readlink(request.handle(path))
            return None if folder in self._readable or folder in self._on_the_way else -errno.EACCES
        # Before it knew of truncation, Landlock took this for a read.
        if flags & os.O_TRUNC and flags & os.O_ACCMODE == os.O_RDONLY and os.path.exists(path):
            return self._change(request.handle(path))
        if not flags & os.O_CREAT:
            return self._read_stand_in(request, path, flags)
        place = _place(request, path)
        if not (place and self._shared.is_vacant(place)):
            return None
        self._shared.make(place, 0o600, is_folder=False)
        descriptor = request.give(place.pinned, flags & ~(os.O_CREAT | os.O_EXCL))
        os.chmod(place.pinned, mode & 0o777 & ~request.umask())
        return descriptor

    def _read_stand_in(self, request: Request, path: str, flags: int) -> int | None:
        if flags & (os.O_ACCMODE | os.O_TRUNC):
            return None
        try:
            stand_in = self._stand_ins.get(os.readlink(request.handle(path)))
        except OSError:
            return None
        return request.give(stand_in, flags) if stand_in else None

    def _make_folder(self, request: Request, path: str, mode: int) -> int | None:
        place = _place(request, path)
        if not (place and self._shared.is_vacant(place)):
            return None
        self._shared.make(place, mode & 0o1777 & ~request.umask(), is_folder=True)
        return 0

    def _make_link(self, place: Place | None, text: str) -> int | None:
        if not (place and self._shared.is_vacant(place)):
            return None
        os.symlink(text, place.pinned)
        self._shared.adopt(place, os.lstat(place.pinned).st_ino)
        return 0

    def _remove(self, place: Place | None, *, is_folder: bool) -> int | None:
        if not (place and self._shared.holds(place)):
            return None
        self._shared.remove(place, is_folder=is_folder)
        return 0

    def _rename(self, source: Place | None, target: Place | None, flags: int) -> int | None:
        if not (source and target):
            return None
        target_is_shared = self._shared.is_vacant(target) or self._shared.holds(target)
        if self._shared.holds(source) and (target_is_shared or self._is_inside(target)):
            if flags & ~kernel.RENAME_NOREPLACE:
                return -errno.EINVAL
            kernel.rename(source.pinned, target.pinned, flags)
            self._shared.forget(source)
            self._shared.adopt(target, os.lstat(target.pinned).st_ino)
            return 0
        if target_is_shared:
            # It would arrive without a rule. Told that this is another disk, a program copies it.
            return -errno.EXDEV
        if self._abi < MOVES_SINCE and source.folder != target.folder and self._is_inside(source, target):
            kernel.rename(source.pinned, target.pinned, flags)
            return 0
        return None

    def _hard_link(self, request: Request, source: str, target: Place | None, flags: int) -> int | None:
        """Make a link from one folder into another, which the first version of Landlock always refuses."""
        handle = request.handle(source, 0 if flags & (_AT_SYMLINK_FOLLOW | _AT_EMPTY_PATH) else os.O_NOFOLLOW)
        if not (target and self._is_inside(target) and os.readlink(handle) in self._writable):
            return None
        new = os.fsencode(target.pinned)
        return kernel.call("linkat", kernel.AT_FDCWD, handle.encode(), kernel.AT_FDCWD, new, _AT_SYMLINK_FOLLOW)

    def _is_inside(self, *places: Place) -> bool:
        """True if these places lie in folders that are writable throughout."""
        return all(self._shared.is_whole(place.folder) for place in places)


def _place(request: Request, path: str) -> Place | None:
    """Find where a path lies. If that fails, the kernel is left to give the error, and Landlock to refuse the call."""
    try:
        return request.place(path)
    except OSError:
        return None


def _changed_file(name: str, request: Request) -> str:
    """Return a handle on the file whose mode, owner, times, attributes or length a call would change."""
    if name in _CHANGE_BY_DESCRIPTOR:
        return request.handle(request.as_ours("", request.integer(0)))
    if name in _CHANGE_IN_FOLDER:
        index = _CHANGE_IN_FOLDER[name]
        is_link = index is not None and request.integer(index) & _AT_SYMLINK_NOFOLLOW and request.text(1)
        return request.handle(request.path(0, 1), os.O_NOFOLLOW if is_link else 0)
    return request.handle(request.path(None, 0), os.O_NOFOLLOW if name in _CHANGE_A_LINK else 0)
