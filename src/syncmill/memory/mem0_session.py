"""Opening mem0, and sharing its embedded Qdrant between processes."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from syncmill.config.schema import MemorySettings
from syncmill.memory.embeddings import DEFAULT_MODEL, embed
from syncmill.memory.libraries import loading
from syncmill.state.project import open_home
from syncmill.system.files import private_directory
from syncmill.system.locks import Lock
from syncmill.system.problem import Problem

# mem0 builds both clients whether or not it will call them.
_UNUSED = {"provider": "openai", "config": {"api_key": "unused"}}


class _SharedEmbedder:
    def __init__(self, model: str) -> None:
        self.model = model

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return embed(self.model, [text])[0]


def _server(store: dict[str, Any]) -> str | None:
    """Give the address that mem0 will connect to, less any credential, or None for embedded Qdrant."""
    if url := store.get("url"):
        parts = urlsplit(url if "//" in url else f"//{url}")
        return f"{parts.scheme or 'http'}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    if store.get("host") and store.get("port"):
        return f"{store['host']}:{store['port']}"
    if store.keys() & {"host", "port", "api_key", "https"}:
        raise Problem("mem0's Qdrant server has no address", "Set `url` in `[memory.mem0.config.vector_store.config]`.")
    return None


def _unlock(client: Any) -> None:
    """Close embedded Qdrant's lock file. It refuses every other client for as long as that is open."""
    if file := getattr(client._client, "_flock_file", None):
        file.close()


class Mem0Session:
    """An open mem0 `Memory`, which processes use in turns."""

    def __init__(self, settings: MemorySettings) -> None:
        chosen = settings.mem0.config
        if chosen.get("vector_store", {}).get("provider", "qdrant") != "qdrant":
            raise Problem("mem0 can keep notes only in Qdrant", "Remove `memory.mem0.config.vector_store.provider`.")
        directory = private_directory(Path(settings.mem0.data_dir or open_home() / "mem0").expanduser().resolve())
        store = {"collection_name": "syncmill", **chosen.get("vector_store", {}).get("config", {})}
        self._path = Path(store.get("path") or directory / "qdrant").expanduser().resolve()
        server = _server(store)
        self.location = f"{server or self._path}, collection {store['collection_name']}"
        self.model = settings.embedding_model or DEFAULT_MODEL
        if embedder := chosen.get("embedder"):
            self.model = f"{embedder.get('provider')}:{embedder.get('config', {}).get('model')}"
        else:
            store["embedding_model_dims"] = len(_SharedEmbedder(self.model).embed("size"))
        config = {"llm": _UNUSED, "embedder": _UNUSED, "history_db_path": ":memory:", **chosen}
        config["vector_store"] = {"provider": "qdrant", "config": {**store, "path": str(self._path)}}

        with loading(MEM0_DIR=str(directory), MEM0_TELEMETRY=str(settings.mem0.telemetry)):
            from mem0 import Memory
            from mem0.utils import spacy_models

        # Each of these would download a model of its own, to a place of its own.
        spacy_models._load_failed_full = spacy_models._load_failed_lemma = True
        self._lock = (directory if server else private_directory(self._path)) / "syncmill.lock"
        self._file: sqlite3.Connection | None = None
        with Lock.wait(self._lock):
            self._memory = Memory.from_config(config)
            self._memory.vector_store._bm25_encoder = False
            if not embedder:
                self._memory.embedding_model = _SharedEmbedder(self.model)
            for client in self._clients():
                _unlock(client)
            if not server:
                self._file = sqlite3.connect(self._path / "collection" / store["collection_name"] / "storage.sqlite")
            self._loaded = self._version()

    def _clients(self) -> list[Any]:
        stores = (self._memory.vector_store, getattr(self._memory, "_telemetry_vector_store", None))
        return [store.client for store in stores if store]

    def _version(self) -> object:
        """Give a value that changes whenever another connection writes to embedded Qdrant's file."""
        return self._file and self._file.execute("PRAGMA data_version").fetchone()

    @contextmanager
    def turn(self) -> Iterator[Any]:
        """Yield mem0's `Memory`, up to date, while every other process waits."""
        from qdrant_client import QdrantClient

        with Lock.wait(self._lock):
            # Embedded Qdrant reads its file once, and then answers from RAM.
            if self._version() != self._loaded:
                self._memory.vector_store.client.close()
                self._memory.vector_store.client = QdrantClient(path=str(self._path))
                _unlock(self._memory.vector_store.client)
            yield self._memory
            self._loaded = self._version()

    def scrub(self) -> None:
        """Drop the free pages in which deleted points stay readable. Call it within a turn."""
        if self._file:
            self._file.execute("VACUUM")

    def close(self) -> None:
        # mem0's own `close` leaves these open.
        for client in self._clients():
            client.close()
        self._memory.close()
        if self._file:
            self._file.close()
