"""Opening a SQLite database, and bringing its schema up to date."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from syncmill.system.locks import Lock
from syncmill.system.problem import Problem

Record = TypeVar("Record")


def encode(record: object) -> str:
    return msgspec.json.encode(record).decode()


class Database:
    """One connection to a SQLite file, whose schema is brought up to date when it opens."""

    def __init__(self, path: Path, migrations: Sequence[Sequence[str]]) -> None:
        self.path = path
        self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
        if self._version(len(migrations)) < len(migrations):
            self._migrate(migrations)
        self.execute("PRAGMA foreign_keys = ON")
        self.execute("PRAGMA synchronous = NORMAL")

    def _version(self, newest: int) -> int:
        """Read the schema's version. Raises a Problem if it is newer than this program's."""
        version: int = self.execute("PRAGMA user_version").fetchone()[0]
        if version > newest:
            raise Problem(
                f"{self.path} was written by a newer syncmill (schema {version}; this one reads {newest})",
                "Upgrade syncmill, or point SYNCMILL_HOME at another directory.",
            )
        return version

    def _migrate(self, migrations: Sequence[Sequence[str]]) -> None:
        # SQLite does not wait for a busy database when it changes the journal mode.
        with Lock.wait(self.path.with_suffix(".lock")):
            self.path.chmod(0o600)
            self.execute("PRAGMA journal_mode = WAL")
            with self.transaction():
                for step in migrations[self._version(len(migrations)) :]:
                    for statement in step:
                        self.execute(statement)
                self.execute(f"PRAGMA user_version = {len(migrations)}")

    @property
    def is_in_transaction(self) -> bool:
        return self._connection.in_transaction

    def execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._connection.execute(statement, values)

    def records(self, kind: type[Record], query: str, *values: Any) -> list[Record]:
        """Run a query whose first column is JSON, and decode each row as `kind`."""
        return [msgspec.json.decode(row[0], type=kind) for row in self.execute(query, *values)]

    def record(self, kind: type[Record], query: str, *values: Any) -> Record | None:
        """Decode the first row of a query as `records` does, or return None if it has none."""
        found = self.records(kind, query, *values)
        return found[0] if found else None

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Hold the write lock, and commit at the end. Never await inside one.

        An inner one joins the outer. A durable one survives a power cut.
        """
        if self._connection.in_transaction:
            yield
            return
        self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._connection:
            self.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._connection.close()
