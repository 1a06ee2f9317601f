"""The backend contract on `builtin`, and what a Python with no extras says. tests/backends has the rest."""

import sqlite3
import sys
from importlib.util import find_spec

import pytest

from memory_contract import Contract
from syncmill.config.schema import MemorySettings
from syncmill.memory.backend import open_backend
from syncmill.memory.libraries import require_extensions
from syncmill.system.problem import Problem


class TestBuiltin(Contract):
    @pytest.fixture
    def settings(self):
        return MemorySettings()


@pytest.mark.skipif(bool(find_spec("fastembed") or find_spec("memtomem")), reason="extras are installed")
@pytest.mark.parametrize("name", ["builtin", "memtomem", "mem0", "langgraph"])
def test_a_missing_extra_says_how_to_install_it(name):
    extra = "embeddings" if name == "builtin" else name
    with pytest.raises(Problem) as raised, open_backend(MemorySettings(name, "some/model")):
        pass
    if name == "memtomem" and sys.version_info < (3, 12):
        assert raised.value.cause == "memtomem needs Python 3.12 or later, and this is 3.11"
    else:
        assert raised.value.cause == f"the `{extra}` extra is not installed"
    assert f'".[{extra}]"' in raised.value.hint


@pytest.mark.skipif(hasattr(sqlite3.Connection, "enable_load_extension"), reason="this Python loads extensions")
def test_a_python_that_loads_no_extensions_is_named_as_the_cause():
    with pytest.raises(Problem, match="SQLite cannot load extensions, which langgraph needs") as raised:
        require_extensions("langgraph")
    assert "conda-forge" in raised.value.hint
