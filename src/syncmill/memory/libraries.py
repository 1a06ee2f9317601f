"""Loading an optional library: checking that it can work here, and keeping it quiet."""

import logging
import os
import sqlite3
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from syncmill.memory.backend import missing_extra
from syncmill.system.problem import Problem

_TALKATIVE = ("fastembed", "huggingface_hub", "langgraph", "mem0", "memtomem", "posthog", "qdrant_client")
_PRIVATE = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
_environment = threading.RLock()


def require_extra(extra: str, *modules: str) -> None:
    """Raise a Problem unless the modules of this extra are installed."""
    try:
        if all(map(find_spec, modules)):
            return
    except ModuleNotFoundError:
        pass
    raise missing_extra(extra)


def unfit_python(cause: str, extra: str) -> Problem:
    """Make the Problem for a Python on which this extra cannot work."""
    return Problem(
        cause,
        "Take Python 3.12 or later from conda-forge, and in a clone of syncmill run "
        f'`pipx install --force --python THAT_PYTHON ".[{extra}]"`; or set `[memory] backend = "builtin"`.',
    )


def require_extensions(extra: str) -> None:
    """Raise a Problem unless SQLite can load extensions.

    Without this check memtomem blames permissions, and LangGraph raises AttributeError.
    """
    if not hasattr(sqlite3.Connection, "enable_load_extension"):
        raise unfit_python(f"this Python's SQLite cannot load extensions, which {extra} needs", extra)


@contextmanager
def loading(**variables: str) -> Iterator[None]:
    """Silence a library that is imported inside this, and set the variables that it reads then.

    The variables are taken back afterwards, or agents would inherit them.
    """
    with _environment:
        before = {name: os.environ.get(name) for name in _PRIVATE | variables}
        os.environ.update(_PRIVATE | variables)
        # A warning is often laid at the door of the library's caller.
        warnings.filterwarnings("ignore", module="|".join((*_TALKATIVE, r"syncmill\.memory")))
        for logger in map(logging.getLogger, _TALKATIVE):
            logger.disabled = True
            logger.propagate = False
            logger.handlers = [logging.NullHandler()]
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
