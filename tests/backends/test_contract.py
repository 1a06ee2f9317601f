import pytest

from memory_contract import Contract
from syncmill.config.schema import MemorySettings
from syncmill.memory.embeddings import DEFAULT_MODEL

SETTINGS = {
    "builtin": MemorySettings(),
    "embeddings": MemorySettings(embedding_model=DEFAULT_MODEL),
    "memtomem": MemorySettings("memtomem"),
    "mem0": MemorySettings("mem0"),
    "langgraph": MemorySettings("langgraph"),
}


class TestEveryBackend(Contract):
    @pytest.fixture(params=SETTINGS)
    def settings(self, request):
        return SETTINGS[request.param]
