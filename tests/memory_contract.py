"""What every memory backend must do. A subclass supplies the `settings` fixture."""

import asyncio
import os
import subprocess
import sys

import msgspec
import pytest
from msgspec.structs import replace

from harness import contents
from syncmill.memory.backend import open_backend
from syncmill.memory.note import Note
from syncmill.memory.notebook import Notebook

HERE = ["p/shared"]
AWKWARD = [
    "  padded, with blank lines\n\n\n",
    "windows\r\nand old mac\rline ends",
    "# Heading\n\nbody\n\n## Another\n\n> created: never\n",
    "---\nsyncmill: {}\n---\nfront matter",
    "a[[0]] and [[link|alias]]",
    'password: "hunter2"\napi_key = settings.key',
    "Redis를 캐시로 쓴다. 数据库连接 🙂 e\u0301 \ufb01 \u2028",
    "nul \0 and escape \x1b[31m",
    '{"text": "json"}',
    "?!",
    "A long paragraph of words.\n\n" * 2300,
]
QUERIES = [
    "",
    " \n",
    '"',
    "*",
    "_",
    "a\0b",
    "NEAR(a b) AND OR NOT",
    "col:x -y ^z",
    "'; DROP TABLE x; --",
    "%",
    "🙂",
    "캐",
]
WRITER = """
import sys, msgspec
from syncmill.config.schema import MemorySettings
from syncmill.memory.backend import open_backend
from syncmill.memory.note import Note
with open_backend(msgspec.json.decode(sys.argv[1], type=MemorySettings)) as backend:
    for number in range(20):
        backend.put([Note(f"{sys.argv[2]}{number}", f"The walrus lives in pen {number}", "p")])
    assert backend.search("walrus", ["p/shared"], [], 5)
    backend.delete(["doomed"])
"""


def found(backend, query, spaces=HERE, tags=(), limit=50):
    return [hit.note.id for hit in backend.search(query, spaces, tags, limit)]


def holding(root, word):
    return [name for name, (_, data) in contents(root).items() if isinstance(data, bytes) and word in data.lower()]


def start_writer(settings, name):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, msgspec.json.encode(settings), name],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


class Contract:
    @pytest.fixture
    def backend(self, settings):
        with open_backend(settings) as backend:
            yield backend

    def test_every_field_and_awkward_text_comes_back_after_reopening(self, settings):
        notes = [Note(f"n{number}", text, "p") for number, text in enumerate(AWKWARD)]
        notes.append(Note("../Odd id.*", "Whole", "my.app-1", "agent-runtime:a", ("z", "a,b", " 한 "), 1.7e9 + 1 / 3, "r", "a", "undone", True))  # fmt: skip
        with open_backend(settings) as backend:
            backend.put(notes)
            location = backend.location
        with open_backend(settings) as backend:
            assert [backend.get(note.id) for note in notes] == notes
            assert set(backend.scan()) == set(notes)
            assert backend.search("Whole", [notes[-1].space], [], 1)[0].note == notes[-1]
            assert backend.search("windows line ends", HERE, [], 1)[0].note == notes[1]
            assert (backend.get("absent"), backend.location) == (None, location)

    def test_an_empty_store_takes_empty_requests(self, backend):
        backend.put([])
        backend.delete([])
        backend.delete(["absent"])
        assert (found(backend, "anything"), list(backend.scan())) == ([], [])

    def test_a_put_replaces_the_text_the_space_and_the_tags(self, backend):
        backend.put([Note("a", "Bananas ripen fast", "p", tags=("old",)), Note("b", "Cars need fuel", "q")])
        moved = Note("a", "The compiler caches headers", "q", tags=("new",), outcome="applied")
        backend.put([replace(moved, text="A draft"), moved])
        assert sorted(backend.scan(), key=lambda note: note.id) == [moved, Note("b", "Cars need fuel", "q")]
        assert found(backend, "bananas compiler") == found(backend, "compiler", ["q/shared"], ["old"]) == []
        assert found(backend, "compiler", ["q/shared"])[0] == "a"

    def test_the_same_text_under_two_ids_is_two_notes(self, backend):
        backend.put([Note("a", "Twin text", "p"), Note("b", "Twin text", "p")])
        assert sorted(found(backend, "twin")) == ["a", "b"]
        backend.delete(["a"])
        assert found(backend, "twin") == ["b"]

    def test_spaces_are_exact(self, backend):
        places = [(scope, "shared") for scope in ("p", "P", "p.q", "p_q", "p,q", "*", "p q")]
        places += [("p", "shared.child"), ("p", "agent-runtime:a"), ("p", "agent-runtime:ab")]
        notes = [Note(f"n{number}", "Deploy on Friday", *place) for number, place in enumerate(places)]
        backend.put(notes)
        for note in notes:
            assert found(backend, "deploy", [note.space]) == [note.id]
            assert set(backend.scan(note.scope)) == {each for each in notes if each.scope == note.scope}
        assert sorted(found(backend, "deploy", [notes[0].space, notes[2].space])) == ["n0", "n2"]
        assert found(backend, "deploy", []) == []

    def test_a_note_needs_every_tag_exactly(self, backend):
        tagged = {
            "both": ("a", "b"),
            "one": ("a",),
            "comma": ("a,b",),
            "upper": ("A",),
            "star": ("*",),
            "dot": ("a.b",),
        }
        backend.put([Note(name, "Deploy on Friday", "p", tags=tags) for name, tags in tagged.items()])
        assert sorted(found(backend, "deploy", tags=["a"])) == ["both", "one"]
        assert found(backend, "deploy", tags=["a", "absent"]) == []
        for name in tagged.keys() - {"one"}:
            assert found(backend, "deploy", tags=tagged[name]) == [name]

    def test_the_best_comes_first(self, backend):
        texts = ["The cache is in Redis", "Run the database migrations before the tests", "The tests use pytest"]
        backend.put([Note(str(number), text, "p") for number, text in enumerate(texts)])
        hits = backend.search("Why do database tests fail?", HERE, [], 2)
        assert [hit.note.id for hit in hits] == ["1", "2"]
        assert hits[0].score > hits[1].score > 0

    def test_many_notes_are_all_scanned_and_crowd_out_no_filtered_one(self, backend):
        notes = [Note(f"n{number}", f"Deploy service {number}", "p", tags=("a",)) for number in range(300)]
        rare = [Note("tagged", "Never deploy late", "p", tags=("a", "b")), Note("apart", "Never deploy late", "q")]
        backend.put(notes + rare)
        assert sorted(note.id for note in backend.scan()) == sorted(note.id for note in notes + rare)
        assert len(found(backend, "deploy service", limit=250)) == 250
        assert found(backend, "deploy service", tags=["a", "b"], limit=1) == ["tagged"]
        assert found(backend, "deploy service", ["q/shared"], limit=1) == ["apart"]

    def test_any_query_is_safe(self, backend):
        backend.put([Note("a", "Deploy on Friday", "p")])
        for query in QUERIES:
            assert all(hit.score > 0 for hit in backend.search(query, HERE, [], 5))
        assert found(backend, "") == []
        assert found(backend, 'deploy" OR (\0 friday* ' + " ".join(f"w{number}" for number in range(20_000))) == ["a"]

    def test_a_deleted_note_leaves_no_trace_even_of_earlier_text(self, backend, tmp_path):
        backend.put([Note(f"n{number}", f"Filler {number}", "p") for number in range(20)])
        backend.put([Note("a", "The first word is zqxjkvwombat. " * 300, "p")])
        backend.put([Note("a", "The second word is zqxjkvwombat", "p")])
        assert found(backend, "second zqxjkvwombat")[0] == "a"
        assert holding(tmp_path, b"xjkvwombat")
        backend.delete(["a"])
        assert holding(tmp_path, b"xjkvwombat") == []
        backend.put([Note("b", "A later note", "p")])
        assert backend.get("a") is None and "a" not in found(backend, "second zqxjkvwombat")
        assert found(backend, "filler 7")[0] == "n7"

    def test_other_processes_write_quietly_at_once_and_are_seen(self, backend, settings):
        backend.put([Note("doomed", "A walrus", "p")])
        assert found(backend, "walrus") == ["doomed"]
        writers = [start_writer(settings, name) for name in "ab"]
        assert [(writer.communicate(timeout=120)[0], writer.returncode) for writer in writers] == [("", 0)] * 2
        assert sorted(found(backend, "walrus")) == sorted(f"{name}{number}" for name in "ab" for number in range(20))
        assert backend.get("doomed") is None

    def test_it_leaves_nothing_outside_the_state_home_or_in_the_environment(self, settings, home, tmp_path):
        def outside():
            return {path for path in tmp_path.rglob("*") if not path.is_relative_to(home / "state")}

        paths, variables = outside(), dict(os.environ)
        writer = start_writer(settings, "a")
        assert (writer.communicate(timeout=120)[0], writer.returncode) == ("", 0)
        with open_backend(settings) as backend:
            Notebook(backend, None).probe()
            assert backend.location.startswith(str(home / "state"))
        assert (outside(), dict(os.environ)) == (paths, variables)

    def test_it_works_inside_an_event_loop(self, settings):
        async def use():
            with open_backend(settings) as backend:
                backend.put([Note("a", "Deploy on Friday", "p")])
                return found(backend, "deploy")

        assert asyncio.run(use()) == ["a"]
