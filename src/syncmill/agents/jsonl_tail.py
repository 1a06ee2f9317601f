"""Following the files in which a CLI logs its conversation, one JSON object a line."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from syncmill.agents.driver import Event, decode_event


class JsonlTail:
    """Remembers how far each file has been read."""

    def __init__(self) -> None:
        self._read_up_to: dict[Path, int] = {}

    def has_read(self, path: Path) -> bool:
        return path in self._read_up_to

    def new_records(self, path: Path) -> Iterator[Event]:
        """The lines that were added to a file since it was last read."""
        start = self._read_up_to.setdefault(path, 0)
        with suppress(OSError), path.open("rb") as file:
            file.seek(start)
            for line in file:
                if line.endswith(b"\n"):  # else it is still being written
                    self._read_up_to[path] += len(line)
                    yield decode_event(line)
