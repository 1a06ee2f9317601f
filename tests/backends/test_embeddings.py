"""Finding by meaning, and getting, choosing and changing the model."""

import json
import shutil

import pytest

from memory_contract import HERE, found, start_writer
from syncmill.config.schema import MemorySettings
from syncmill.memory.backend import open_backend
from syncmill.memory.embeddings import DEFAULT_MODEL, embed
from syncmill.memory.note import Note
from syncmill.system.problem import Problem

NOTES = [Note("car", "The automobile needs petrol", "p"), Note("cake", "Bake the sponge for an hour", "p")]
QUERY = "fuel in my car"


@pytest.fixture
def other_model(models, tmp_path):
    """The same weights pooled by their first token, which gives other vectors."""
    embed(DEFAULT_MODEL, ["Download it"])
    folder = shutil.copytree(models / "hub--Xenova--all-MiniLM-L6-v2", tmp_path / "model")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    return str(folder)


def cosine(model):
    query, text = embed(model, [QUERY, NOTES[0].text])
    return pytest.approx(sum(a * b for a, b in zip(query, text, strict=True)), abs=1e-4)


def test_notes_stored_with_no_model_are_then_found_by_meaning():
    with open_backend(MemorySettings()) as backend:
        backend.put(NOTES)
        assert found(backend, QUERY) == []
    with open_backend(MemorySettings(embedding_model=DEFAULT_MODEL)) as backend:
        assert found(backend, QUERY) == ["car", "cake"]


def test_words_and_meaning_count_half_each():
    with open_backend(MemorySettings(embedding_model=DEFAULT_MODEL)) as backend:
        backend.put([*NOTES, Note("both", "Put fuel in the car", "p")])
        both, car, cake = backend.search(QUERY, HERE, [], 3)
    assert [hit.note.id for hit in (both, car, cake)] == ["both", "car", "cake"]
    assert both.score == 1
    low = min(cake.similarity, 0)
    assert car.score == pytest.approx((car.similarity - low) / (both.similarity - low) / 2)


def test_the_weaker_of_two_good_notes_keeps_a_fair_score():
    with open_backend(MemorySettings(embedding_model=DEFAULT_MODEL)) as backend:
        backend.put([Note("a", "Put fuel in the car", "p"), Note("b", "The car takes diesel fuel only", "p")])
        assert backend.search(QUERY, HERE, [], 2)[1].score > 0.5


@pytest.mark.parametrize("name", ["builtin", "mem0", "langgraph"])
def test_a_change_of_model_is_followed(name, other_model):
    with open_backend(MemorySettings(name, DEFAULT_MODEL)) as backend:
        backend.put(NOTES)
    assert cosine(other_model).expected != cosine(DEFAULT_MODEL)
    for model in (other_model, DEFAULT_MODEL):
        with open_backend(MemorySettings(name, model)) as backend:
            best = backend.search(QUERY, HERE, [], 1)[0]
        assert (best.note, best.similarity) == (NOTES[0], cosine(model))


@pytest.mark.parametrize("name", ["builtin", "langgraph"])
def test_a_model_that_cannot_load_stores_nothing_and_leaves_notes_readable(name, tmp_path):
    with open_backend(MemorySettings(name, DEFAULT_MODEL)) as backend:
        backend.put(NOTES[:1])
    with open_backend(MemorySettings(name, str(tmp_path))) as backend:
        with pytest.raises(Problem, match="cannot be loaded: it has no ONNX weights"):
            backend.put(NOTES[1:])
        assert list(backend.scan()) == NOTES[:1]


def test_the_first_use_downloads_int8_weights_quietly_into_the_state_home(models, home):
    models.unlink()
    before = set(home.rglob("*"))
    writer = start_writer(MemorySettings(embedding_model=DEFAULT_MODEL), "a")
    assert (writer.communicate(timeout=300)[0], writer.returncode) == ("", 0)
    assert [path.name for path in models.rglob("*.onnx")] == ["model_quantized.onnx"]
    assert [path for path in set(home.rglob("*")) - before if not path.is_relative_to(home / "state")] == []
