"""Finding the unpacked wheels in uv's cache that a project may need.

uv cannot install from a link to a folder, so each of their files takes a link, and all of them would be too many. It
downloads one again if it is missing.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from syncmill.system.manifests import read_text
from syncmill.system.regex import regex

# No lock file has the build tools, nor what `uvx` runs, so every word of these may be a package.
_NAMING_PACKAGES = "pyproject.toml setup.py setup.cfg requirements*.txt tox.ini syncmill.toml Makefile [Jj]ustfile"
# A build backend asks for these only while it runs.
_BUILD_TOOLS = ("setuptools", "wheel", "editables", "pip", "cmake", "ninja", "patchelf")
_WORD = regex(r"[A-Za-z0-9][\w.-]*")
_LOCKED = regex(r'(?m)^name = "(.+)"\nversion = "(.+)"')
_REQUIRED = regex(r"(?m)^Requires-Dist: ([\w.-]+)(?!.*\bextra ==)")
_UNLOCKED_VERSIONS_MAX = 3


def needed_archives(project: Path, cache: Path) -> Iterator[str]:
    """Yield the archives of what a project has locked or installed, and the latest of all else that it names."""
    folders = defaultdict(list)
    for pattern in ("wheels-v*/pypi/*", "wheels-v*/index/*/*", "wheels-v*/url/*/*"):
        for folder in cache.glob(pattern):
            folders[folder.name].append(folder)

    versions = _known_versions(project)
    texts = [read_text(path) for pattern in _NAMING_PACKAGES.split() for path in project.glob(pattern)]
    waiting = {*versions, *_BUILD_TOOLS, *map(_normalized, _WORD.findall("\n".join(texts)))}
    while names := waiting & folders.keys():
        waiting = set()
        for name in names:
            for archive in _archives(folders.pop(name), versions[name]):
                yield f"{archive.parent.name}/{archive.name}/"
                for metadata in archive.glob("*.dist-info/METADATA"):
                    waiting.update(map(_normalized, _REQUIRED.findall(read_text(metadata))))


def _known_versions(project: Path) -> dict[str, set[str]]:
    pairs = _LOCKED.findall(read_text(project / "uv.lock"))
    for installed in project.glob("*venv/lib/*/site-packages/*-*.dist-info"):
        pairs.append(installed.stem.split("-", 1))
    versions = defaultdict(set)
    for name, version in pairs:
        versions[_normalized(name)].add(version)
    return versions


def _archives(folders: list[Path], versions: set[str]) -> set[Path]:
    """Return a package's archives of these versions, and its latest. Each has a link such as `1.0-py3-none-any`."""
    links = [entry for folder in folders if folder.is_dir() for entry in os.scandir(folder) if entry.is_symlink()]
    links.sort(key=lambda link: link.stat(follow_symlinks=False).st_mtime_ns, reverse=True)
    # A build may use another version than the locked one.
    chosen = links[: 1 if versions else _UNLOCKED_VERSIONS_MAX]
    chosen += [link for link in links if link.name.partition("-")[0] in versions]
    return {Path(link).resolve() for link in chosen}


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
