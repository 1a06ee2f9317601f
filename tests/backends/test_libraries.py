"""Each library's settings, and its own traps."""

import asyncio
import json
import stat
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memory_contract import found, holding
from syncmill.config.schema import LangGraphSettings, Mem0Settings, MemorySettings
from syncmill.memory.backend import open_backend
from syncmill.memory.note import Note
from syncmill.system.problem import Problem

NOTE = Note("a", "The wombat deploys on Friday", "p")


def mem0_with(**config):
    return MemorySettings("mem0", mem0=Mem0Settings(config=config))


@pytest.mark.parametrize(
    "settings",
    [
        MemorySettings("memtomem", db_path="~/own/index.db", memory_dir="~/own/notes"),
        MemorySettings("mem0", mem0=Mem0Settings(data_dir="~/own")),
        mem0_with(vector_store={"config": {"path": "~/own", "collection_name": "mine"}}),
        MemorySettings("langgraph", langgraph=LangGraphSettings("~/own/store.db")),
    ],
    ids=["memtomem", "mem0", "qdrant", "langgraph"],
)
def test_the_settings_move_the_store_and_it_is_private(settings, home):
    with open_backend(settings) as backend:
        backend.put([NOTE])
        assert backend.location.startswith(str(home / "own"))
    assert {name.split("/")[0] for name in holding(home, b"wombat")} == {"own"}
    assert stat.S_IMODE((home / "own").stat().st_mode) == 0o700


def test_memtomem_ignores_the_users_own_configuration(home, monkeypatch):
    (home / ".memtomem").mkdir()
    (home / ".memtomem/config.json").write_text(json.dumps({"storage": {"sqlite_path": str(home / "theirs.db")}}))
    monkeypatch.setenv("MEMTOMEM_SEARCH__TOKENIZER", "not a tokenizer")
    with open_backend(MemorySettings("memtomem")) as backend:
        backend.put([NOTE])
        assert found(backend, "wombat") == ["a"]
    assert not (home / "theirs.db").exists()


def test_memtomem_does_not_match_a_notes_path():
    with open_backend(MemorySettings("memtomem")) as backend:
        backend.put([NOTE])
        assert found(backend, "syncmill memories") == []


def test_memtomem_shares_a_store_with_the_users_own_memtomem(home, monkeypatch):
    from memtomem.integrations.langgraph import MemtomemStore

    async def as_the_user(query):
        store = MemtomemStore(
            {"storage": {"sqlite_path": home / "theirs.db"}, "indexing": {"memory_dirs": [home / "notes"]}}
        )
        await store.add("Their own giraffe", file=str(home / "notes/own.md"))
        await store.index(str(home / "notes"))
        results = await store.search(query)
        await store.close()
        return results

    monkeypatch.setenv("_MEMTOMEM_TEST_RUNTIME_DIR", str(home / "tmp/runtime"))
    settings = MemorySettings("memtomem", db_path="~/theirs.db", memory_dir="~/notes")
    with open_backend(settings) as backend:
        backend.put([NOTE])
    assert asyncio.run(as_the_user("wombat"))
    with open_backend(settings) as backend:
        assert (list(backend.scan()), found(backend, "wombat"), found(backend, "giraffe")) == ([NOTE], ["a"], [])
        backend.delete(["a"])
    assert not asyncio.run(as_the_user("wombat"))
    assert asyncio.run(as_the_user("giraffe"))


def test_mem0_telemetry_is_off_whatever_the_environment_says(monkeypatch):
    monkeypatch.setenv("MEM0_TELEMETRY", "True")
    script = """
from syncmill.config.schema import MemorySettings
from syncmill.memory.backend import open_backend
with open_backend(MemorySettings("mem0")):
    import os, mem0.memory.telemetry
    print(mem0.memory.telemetry.MEM0_TELEMETRY, os.environ["MEM0_TELEMETRY"], os.environ.get("MEM0_DIR"))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False True None\n"


@pytest.fixture
def server():
    """It embeds any text as OpenAI's API would, in 3 numbers, and refuses everything else."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers["api-key"]))
            self.send_error(403)

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"index": 0, "embedding": [1.0, 0.0, 0.0]}]}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_mem0_goes_to_the_qdrant_server_that_is_set(server, home):
    settings = mem0_with(vector_store={"config": {"url": server.url, "api_key": "letmein"}})
    with pytest.raises(Problem, match=r"the mem0 memory failed: .*403"), open_backend(settings):
        pass
    assert ("/collections", "letmein") in server.seen
    assert not (home / "state/mem0/qdrant").exists()


def test_mem0_takes_its_own_embedder_and_names_a_change_of_size(server):
    embedder = {"provider": "openai", "config": {"api_key": "none", "openai_base_url": server.url}}
    with open_backend(mem0_with(embedder=embedder, vector_store={"config": {"embedding_model_dims": 3}})) as backend:
        backend.put([NOTE])
        assert found(backend, "anything") == ["a"]
    with open_backend(mem0_with()) as backend:
        assert list(backend.scan()) == [NOTE]
        with pytest.raises(Problem, match=r"holds vectors of 3 numbers, and .* makes 384"):
            found(backend, "wombat")


@pytest.mark.parametrize(
    ("store", "cause"), [({"provider": "faiss"}, "only in Qdrant"), ({"config": {"port": 1}}, "has no address")]
)
def test_mem0_refuses_a_store_that_it_cannot_use(store, cause):
    with pytest.raises(Problem, match=cause), open_backend(mem0_with(vector_store=store)):
        pass
