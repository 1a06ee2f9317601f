"""Notes in memtomem: a Markdown file for each, which is the note itself, and a keyword index over them."""

import asyncio
import sys
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from syncmill.config.schema import MemorySettings
from syncmill.memory.backend import Backend
from syncmill.memory.libraries import require_extensions, require_extra, unfit_python
from syncmill.memory.memtomem_index import MemtomemIndex
from syncmill.memory.note import Hit, Note
from syncmill.memory.payload import label, record, restore
from syncmill.state.project import open_home
from syncmill.system.files import private_directory, replace
from syncmill.system.locks import Lock

Returned = TypeVar("Returned")

_OPENING = "---\nsyncmill: "
_CLOSING = "\n---\n"
_NOTE_FILES = "????????-????-????-????-????????????.md"


def _read(files: Iterable[Path]) -> Iterator[Note]:
    """Read the note in each file, and skip a file that is gone."""
    for file in files:
        try:
            # As bytes, or CRLF would become LF.
            head, _, text = file.read_bytes().decode().removeprefix(_OPENING).partition(_CLOSING)
            yield restore(text, head)
        except FileNotFoundError:
            continue
        except ValueError as error:
            raise ValueError(f"{file} is not a note: {error}") from error


class Memtomem:
    """A backend on a folder of Markdown files and memtomem's index of them."""

    def __init__(self, database: Path, memory_dir: Path) -> None:
        self.location = f"{database} and {memory_dir}"
        private_directory(database.parent)
        self._folder = private_directory(private_directory(memory_dir) / "syncmill")
        self._lock = self._folder / ".lock"
        self._index = MemtomemIndex(database)
        # A thread of its own, because the caller's may be running an event loop already.
        self._thread = ThreadPoolExecutor(1)
        self._runner = asyncio.Runner()
        try:
            with Lock.wait(self._lock):
                self._run(self._index.open())
                self._mend_index()
        except BaseException:
            self.close()
            raise

    def _run(self, work: Coroutine[Any, Any, Returned]) -> Returned:
        return self._thread.submit(self._runner.run, work).result()

    def _file(self, note_id: str) -> Path:
        return self._folder / f"{UUID(label(note_id))}.md"

    def _mend_index(self) -> None:
        """Index the files that the index lacks. It may be new, or the user's own memtomem may have rebuilt it."""
        indexed = self._run(self._index.stems())
        lacking = _read(file for file in self._folder.glob(_NOTE_FILES) if file.stem not in indexed)
        self._run(self._index.put({self._file(note.id): note for note in lacking}))

    def put(self, notes: Sequence[Note]) -> None:
        files = {self._file(note.id): note for note in notes}
        with Lock.wait(self._lock):
            # The file comes last, so that a note that can be read can be found.
            self._run(self._index.put(files))
            for file, note in files.items():
                replace(file, f"{_OPENING}{record(note)}{_CLOSING}{note.text}".encode())

    def get(self, note_id: str) -> Note | None:
        return next(_read([self._file(note_id)]), None)

    def search(self, query: str, spaces: Sequence[str], tags: Sequence[str], limit: int) -> list[Hit]:
        hits = []
        for stem, score in self._run(self._index.search(query, spaces, tags, limit)).items():
            note = next(_read([self._folder / f"{stem}.md"]), None)
            # After a kill the index can be ahead of the file.
            if note and note.space in spaces and set(tags) <= set(note.tags):
                hits.append(Hit(note, score))
        return hits

    def scan(self, scope: str | None = None) -> Iterator[Note]:
        return (note for note in _read(sorted(self._folder.glob(_NOTE_FILES))) if not scope or note.scope == scope)

    def delete(self, note_ids: Sequence[str]) -> None:
        files = [*map(self._file, note_ids)]
        with Lock.wait(self._lock):
            self._run(self._index.delete(files))
            # A write that was killed leaves its draft.
            for file in (*self._folder.glob(".syncmill-*.tmp"), *files):
                file.unlink(missing_ok=True)

    def close(self) -> None:
        with self._thread:
            self._run(self._index.close())
            self._thread.submit(self._runner.close).result()


def connect(settings: MemorySettings) -> Backend:
    python = sys.version_info[:2]
    if python < (3, 12):
        raise unfit_python(f"memtomem needs Python 3.12 or later, and this is {python[0]}.{python[1]}", "memtomem")
    require_extra("memtomem", "memtomem")
    require_extensions("memtomem")
    home = open_home() / "memtomem"
    database = Path(settings.db_path or private_directory(home) / "memtomem.db")
    memory_dir = Path(settings.memory_dir or private_directory(home) / "memories")
    return Memtomem(database.expanduser().resolve(), memory_dir.expanduser().resolve())
