"""Patterns are compiled on first use, so a mistake in one would not show at import."""

import importlib
import re
from pathlib import Path

import syncmill
from syncmill.system.regex import regex


def test_every_constant_pattern_compiles():
    root = Path(syncmill.__file__).parent
    patterns = []
    for path in root.rglob("*.py"):
        if "import regex" in path.read_text("utf-8"):
            module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
            patterns += [value for value in vars(module).values() if isinstance(value, type(regex("")))]
    assert len(patterns) > 100
    assert all(isinstance(pattern.search.__self__, re.Pattern) for pattern in patterns)
