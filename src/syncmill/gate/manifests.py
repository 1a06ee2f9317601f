"""Files that hold both the project's own settings and those of its tests."""

import json
import os
import re
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from typing import Any

from syncmill.system.regex import regex

_TEST_KEYS = {
    "pyproject.toml": """tool.pytest tool.tox tool.coverage tool.ruff tool.mypy tool.pyright tool.basedpyright tool.ty
        tool.pyrefly tool.pylint tool.black tool.isort project.entry-points.pytest11""",
    "Cargo.toml": """test package.autotests lib.test lib.doctest lib.harness workspace.default-members profile.test
        lints workspace.lints""",
    "package.json": "scripts jest vitest mocha ava eslintConfig prettier",
}
_INI_SECTIONS = regex(r"^\[(?:tool:pytest|tox:tox|testenv|coverage:|mypy|flake8).*\n?(?:(?!\[).*\n?)*", re.MULTILINE)
_VITE_TESTS = regex(r"^( *)[^\n]*?\btest[\"']? ?[:,](?:[^\n]*\}[^\n]*$|.*?^\1\},?|[^\n]*)", re.MULTILINE | re.DOTALL)


def with_users_test_settings(path: str, users: str, theirs: str) -> str | None:
    """Return their file with the user's test settings, or None if it has those already."""
    name = os.path.basename(path)
    if name == "setup.cfg":
        mine = [section.strip() for section in _INI_SECTIONS.findall(users)]
        same = mine == [section.strip() for section in _INI_SECTIONS.findall(theirs)]
        return None if same else "\n".join([_INI_SECTIONS.sub("", theirs), *mine, ""])
    if name.startswith("vite.config."):
        blocks = [[found[0] for found in _VITE_TESTS.finditer(text)] for text in (users, theirs)]
        return None if blocks[0] == blocks[1] else users
    if name not in _TEST_KEYS:
        return None
    import tomlkit

    parse: Callable[[str], Any] = (lambda text: json.loads(text or "{}")) if name == "package.json" else tomlkit.parse
    try:
        source, target = (parse(text.removeprefix("\ufeff")) for text in (users, theirs))
        changed = [_restore(source, target, key.split(".")) for key in _TEST_KEYS[name].split()]
        return (json.dumps if name == "package.json" else tomlkit.dumps)(target) if any(changed) else None
    except (ValueError, TypeError, AttributeError, RecursionError):  # not what a manifest looks like
        return users


def declared_dependencies(path: str, text: str) -> object:
    """What a manifest or a lock file asks to have installed, without its comments or its own version."""

    def pick(table: object) -> object:
        tables = table.items() if isinstance(table, dict) else ()
        return {key: found for key, value in tables if (found := value if "ependenc" in key else pick(value))}

    with suppress(ValueError, RecursionError):
        if path.endswith(("pyproject.toml", "package.json")):
            import tomllib

            return pick(json.loads(text) if path.endswith("json") else tomllib.loads(text)) or None
    return [line for line in (line.partition("#")[0].strip() for line in text.splitlines()) if line] or None


def is_manifest(path: str) -> bool:
    name = os.path.basename(path)
    return name in (*_TEST_KEYS, "setup.cfg") or name.startswith("vite.config.")


def _restore(source: Any, target: MutableMapping[str, Any], keys: list[str]) -> bool:
    first, *rest = keys
    mine = source.get(first)
    theirs = target.get(first)
    if mine == theirs:
        return False
    if rest:
        return _restore(mine or {}, target.setdefault(first, {}), rest)
    if mine is None:
        del target[first]
    else:
        target[first] = mine
    return True
