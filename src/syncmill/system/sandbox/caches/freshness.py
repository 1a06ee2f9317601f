"""Updating a mirror only when there is a sign of change, so that a warm run walks through no cache."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from syncmill.system import files
from syncmill.system.sandbox.caches.mirror import Mirror, Update
from syncmill.system.sandbox.caches.own_folder import OwnFolder

T = TypeVar("T")

_WATCHED_FOLDERS_MAX = 100


class _Record(msgspec.Struct):
    """What the last update of a mirror found. Paths are bytes, since a name need not be UTF-8."""

    terms: bytes = b""
    began_ns: int = 0
    times: dict[bytes, int] = {}
    """The paths whose change calls for another update."""
    project: list[bytes] = []


class Keeper(NamedTuple):
    """Keeps mirrors up to date."""

    records: Path
    """A folder that no command can write."""
    uncopied: Sequence[Path]
    """Real paths of which no copy may be made, such as those that the sandbox hides."""
    began_ns: int
    """The present time, by the clock that files' times come from."""

    def refresh(self, mirror: Mirror, project_files: Sequence[Path] = ()) -> None:
        """Update a mirror if it, its original or one of the files that tell what the project needs has changed."""
        file = self._record_of(mirror.path)
        record = _read(file, _Record) or _Record()
        inside = [path for path in map(str, self.uncopied) if path.startswith(f"{mirror.original}/")]
        uncopied = sorted({os.path.relpath(path, mirror.original) for path in inside})
        terms = ascii((mirror.original, mirror.alias, uncopied)).encode()
        project = list(map(bytes, project_files))
        if (record.terms, record.project) == (terms, project) and record.times == _times(record.times):
            return

        # Apart from the record, since it can be long.
        folders_file = file.with_suffix(".folders")
        earlier = list(map(os.fsdecode, _read(folders_file, list[bytes]) or ()))
        # Its links would lead to the wrong place, or it may hold a copy of what is hidden by now.
        if mirror.name and record.terms and (record.terms != terms or (earlier and not mirror.original.is_dir())):
            self.discard(mirror.root, mirror.name)
            earlier = []

        needed = _needed(mirror, project_files)
        signs = list(_signs(mirror.original, mirror.layout.signs))
        places = [*signs, *{path if path.endswith("/") else os.path.dirname(path) for path in needed}]
        # Before the update, so that a change that is made meanwhile shows the next time.
        times = _times([*project, *(bytes(mirror.original / path) for path in places)])
        update = Update(mirror, uncopied, record.began_ns, earlier)
        if mirror.original.is_dir():
            update.take_all()
            update.take(path.rstrip("/") for path in needed)
        if not mirror.layout.signs:
            signs = update.folders[:_WATCHED_FOLDERS_MAX]
            times = _times(bytes(mirror.original / path) for path in signs) | times
        times |= _times(bytes(mirror.path / path) for path in signs if path or not mirror.layout.signs)
        files.replace(folders_file, msgspec.msgpack.encode(list(map(os.fsencode, update.folders))))
        files.replace(file, msgspec.msgpack.encode(_Record(terms, self.began_ns, times, project)))

    def discard(self, root: Path, name: str) -> None:
        """Remove one of our caches, if it is a mirror."""
        record = self._record_of(root / name)
        if record.exists():
            with OwnFolder.opened(root) as folder:
                folder.remove(name)
            record.unlink()

    def _record_of(self, path: Path) -> Path:
        return self.records / hashlib.sha256(bytes(path)).hexdigest()[:20]


def _needed(mirror: Mirror, project_files: Sequence[Path]) -> list[str]:
    """List what the project's lock files ask of a cache. They may be a stranger's, so none leads out of it."""
    needed = mirror.layout.needed
    folders = dict.fromkeys(path.parent for path in project_files)
    paths = [path for folder in folders for path in needed(folder, mirror.original)] if needed else []
    paths = sorted(set(paths))
    return [path for path in paths if not path.startswith("/") and ".." not in path.split("/") and "\0" not in path]


def _signs(original: Path, globs: str) -> Iterator[str]:
    yield ""
    for pattern in globs.split():
        yield from (str(path.relative_to(original)) for path in original.glob(pattern))


def _times(paths: Iterable[bytes]) -> dict[bytes, int]:
    times = {}
    for path in paths:
        try:
            times[path] = os.stat(path).st_mtime_ns
        except OSError:
            times[path] = 0
    return times


def _read(file: Path, kind: type[T]) -> T | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.msgpack.decode(file.read_bytes(), type=kind)
    return None
