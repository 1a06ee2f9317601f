"""What manifests and lock files ask to have installed."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from syncmill.snapshots.trees import Trees
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.inventory import LOCK_FILES

_REQUIREMENT = regex(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?\s*((?:[<>=!~@;(]|--).*)?", re.DOTALL)
_AT_VERSION = regex(r"((?:@[\w.-]+/)?[\w.-]+)@([^\s\"',]+)")

_LOCK_FILE = regex("(^|/)(" + "|".join(map(re.escape, LOCK_FILES)).replace(r"\*", "[^/]*") + r")\Z")


class Requirement(NamedTuple):
    """A package that is asked for."""

    name: str
    constraint: str = ""
    extras: frozenset[str] = frozenset()


def is_lock_file(path: str) -> bool:
    """True for a manifest or a lock file."""
    return bool(_LOCK_FILE.search(path))


def is_generated_lock_file(path: str) -> bool:
    """True if a package manager writes it, and may do so whenever it starts."""
    return bool(re.search(r"[.-]lock(b|\.json|\.yaml)?$|(^|/)go\.(work\.)?sum$", path))


def canonical(name: str) -> str:
    """Spell a package's name as Python's installers compare it."""
    return re.sub(r"[-_.]+", "-", name).lower()


def parse_requirement(text: str) -> Requirement | None:
    """Read one requirement in Python's notation, such as `requests[socks]>=2`."""
    if egg := re.search(r"[#&]egg=([\w.-]+)", text):
        return Requirement(egg[1], text.strip())
    found = _REQUIREMENT.fullmatch(re.sub(r"\s#.*", "", text).rstrip("\\\r\n\t "))
    if not found:
        return None
    extras = frozenset(canonical(extra) for extra in re.findall(r"[\w.-]+", found[2] or ""))
    return Requirement(found[1], found[3] or "", extras)


def declared(trees: Trees, commit: str, paths: Iterable[str]) -> set[Requirement]:
    """Return what these manifests and lock files of a commit ask for. One that cannot be read asks for nothing."""
    found: set[Requirement] = set()
    for path in paths:
        text = trees.text(trees.files(commit).get(path)).removeprefix("\ufeff")
        with suppress(ValueError, TypeError, AttributeError, LookupError, RecursionError):
            found.update(_requirements(os.path.basename(path), text))
    return found


def redeclared(trees: Trees, base: str, commit: str, paths: Iterable[str]) -> set[Requirement]:
    """Return the requirements that a commit adds to these files, removes from them or changes in them."""
    changed: set[Requirement] = set()
    for path in paths:
        changed |= declared(trees, base, [path]) ^ declared(trees, commit, [path])
    return changed


def _requirements(name: str, text: str) -> Iterable[Requirement]:
    import tomllib

    if name == "package.json":
        return _in_tables(json.loads(text))
    if name in ("pyproject.toml", "Cargo.toml"):
        return _in_tables(tomllib.loads(text))
    if name in ("package-lock.json", "npm-shrinkwrap.json", "Pipfile.lock"):
        return _in_json_lock(json.loads(text))
    if name in ("uv.lock", "poetry.lock", "pdm.lock") or name.startswith("pylock"):
        return _in_toml_lock(tomllib.loads(text))
    if name == "yarn.lock":
        entries = (_AT_VERSION.search(entry) for entry in re.split(r"\n(?=\S)", text))
        return [Requirement(entry[1], entry.string.strip()) for entry in entries if entry]
    if name in ("pnpm-lock.yaml", "bun.lock"):
        return [Requirement(package, version) for package, version in _AT_VERSION.findall(text)]
    if name == "go.mod":
        return [Requirement(module, version) for module, version in re.findall(r"(\S+\.\S+) (v\d\S*)", text)]
    if name == "setup.py":
        return _parsed(literal for _, literal in re.findall(r"""(["'])(.*?)\1""", text))
    if name == "setup.cfg":
        return _parsed(re.sub(r"^\S+ *=", "", line) for line in text.splitlines())
    if name.endswith((".txt", ".lock")) and name not in ("Cargo.lock", "Gemfile.lock"):
        return _parsed(text.splitlines())
    return []


def _parsed(texts: Iterable[object]) -> list[Requirement]:
    requirements = (parse_requirement(text) for text in texts if isinstance(text, str))
    return [requirement for requirement in requirements if requirement]


def _in_tables(table: dict[str, Any]) -> Iterator[Requirement]:
    """Yield the requirements in a manifest's tables of dependencies, however deep those lie."""
    for key, value in table.items():
        declares = "ependenc" in key or key in ("overrides", "resolutions", "sources")
        if declares and isinstance(value, list):
            yield from _parsed(value)
        elif declares and isinstance(value, dict):
            for name, wanted in value.items():
                is_group = isinstance(wanted, list) and key not in ("dependencies", "sources")
                if is_group:
                    yield from _parsed(wanted)
                else:
                    extras = wanted.get("extras", ()) if isinstance(wanted, dict) else ()
                    yield Requirement(name, str(wanted), frozenset(map(canonical, extras)))
        elif isinstance(value, dict):
            yield from _in_tables(value)


def _in_json_lock(lock: dict[str, Any]) -> Iterator[Requirement]:
    for table in ("packages", "default", "develop"):
        for place, entry in lock.get(table, {}).items():
            if place:
                yield Requirement(place.rpartition("node_modules/")[2], f"{place} {entry.get('version')}")


def _in_toml_lock(lock: dict[str, Any]) -> Iterator[Requirement]:
    for entry in lock.get("package") or lock.get("packages") or ():
        is_the_project = entry.get("source", {}).keys() & {"editable", "virtual"}
        if not is_the_project:
            yield Requirement(entry["name"], str(entry.get("version")))
