"""The frozen installs of uv and Poetry, with the extras and groups that the tests need."""

import re
import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from syncmill.system.git import repeat_option
from syncmill.system.manifests import lookup, read_manifest, table_at
from syncmill.system.regex import regex

_NAME = regex(r"[\w.-]+")
_FOR_TESTS = ("test", "tests", "testing")


def uv_install(project: Path, environments: Sequence[Path]) -> list[str]:
    """Return the install from uv's cache, and the one to use if the cache lacks something.

    uv has no option to prefer its cache: it asks the index for build tools even when it has them.
    """
    manifest = read_manifest(project / "pyproject.toml")
    manifests = [manifest]
    words = ["uv", "sync", "--frozen"]
    if members := lookup(manifest, "tool", "uv", "workspace", "members"):
        words.append("--all-packages")
        for pattern in members:
            if not str(pattern).startswith("/"):
                manifests += map(read_manifest, sorted(project.glob(f"{pattern}/pyproject.toml")))
    installed = _installed(environments)
    extras: list[str] = []
    groups: list[str] = []
    for table in manifests:
        extras += _wanted(table, table_at(table, "project", "optional-dependencies"), installed)
        groups += _wanted(table, table_at(table, "dependency-groups"), installed)
    by_default = lookup(manifest, "tool", "uv", "default-groups")
    if by_default is None:
        by_default = ["dev"]
    groups = [] if by_default == "all" else [name for name in groups if name not in by_default]
    words += repeat_option("--extra", dict.fromkeys(extras))
    words += repeat_option("--group", dict.fromkeys(groups))
    return [shlex.join([*words, "--offline"]), shlex.join(words)]


def poetry_install(project: Path, environments: Sequence[Path]) -> list[str]:
    """Return Poetry's install, which always follows the lock file."""
    manifest = read_manifest(project / "pyproject.toml")
    settings = table_at(manifest, "tool", "poetry")
    installed = _installed(environments)
    extras = table_at(manifest, "project", "optional-dependencies") or table_at(settings, "extras")
    optional_groups = {}
    for name, group in table_at(settings, "group").items():
        if lookup(group, "optional"):
            standard = lookup(manifest, "dependency-groups", name)
            optional_groups[name] = standard or list(table_at(group, "dependencies"))
    words = ["poetry", "install", "--no-interaction"]
    words += repeat_option("--extras", _wanted(manifest, extras, installed))
    words += repeat_option("--with", _wanted(manifest, optional_groups, installed))
    return [shlex.join(words)]


def _wanted(manifest: Mapping[str, Any], choices: Mapping[str, Any], installed: Collection[str]) -> list[str]:
    """Pick the extras or groups that the user has installed. With no environment, pick those meant for tests."""
    own_name = _normalized(str(lookup(manifest, "project", "name")))
    wanted = []
    for name, requirements in choices.items():
        packages = _package_names(requirements if isinstance(requirements, list) else [], own_name)
        is_installed = bool(packages) and packages.issubset(installed)
        brings_the_runner = "pytest" in packages and "pytest" not in installed
        if is_installed or brings_the_runner or (name in _FOR_TESTS and not installed):
            wanted.append(name)
    return wanted


def _package_names(requirements: Iterable[Any], own_name: str) -> set[str]:
    """Return the names in some requirements, leaving out those that hold only on some machines if there are others."""
    always: set[str] = set()
    sometimes: set[str] = set()
    for requirement in requirements:
        # A group may include another, which is judged on its own. An extra may name others, as in `project[a,b]`.
        if isinstance(requirement, str) and (name := _NAME.match(requirement.strip())):
            names = sometimes if ";" in requirement else always
            if _normalized(name[0]) != own_name:
                names.add(_normalized(name[0]))
    return always or sometimes


def _installed(environments: Sequence[Path]) -> set[str]:
    names = set()
    for environment in environments:
        for metadata in environment.glob("lib/python*/site-packages/*.dist-info"):
            names.add(_normalized(metadata.name.partition("-")[0]))
    return names


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
