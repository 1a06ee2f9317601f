"""Telling what tools leave behind from what someone wrote. Ask only about paths that git ignores."""

import os
from pathlib import Path

from syncmill.system.regex import regex

_CACHE_NAME = regex(
    r"__pycache__|htmlcov|\.DS_Store|\.coverage(\..+)?|coverage\.xml|\.(eslint|stylelint)cache"
    r"|\.(pytest_cache|mypy_cache|ruff_cache|hypothesis|benchmarks|cache|nyc_output|parcel-cache|turbo|vite|gradle)"
    r"|.*\.(pyc|pyo|tsbuildinfo|swp)"
)
# A folder such as `coverage` may just as well be source code, so it is known by a file in it.
_CACHE_MARKERS = ("CACHEDIR.TAG", "lcov.info", "coverage-final.json")
_PACKAGE_FOLDERS = ("node_modules", "__pypackages__", ".tox", ".nox", ".eggs", ".pnpm-store", ".yarn")
_BUILD_DEBRIS = regex(r"\.(next|nuxt|svelte-kit)|.*\.(egg-info|o|class)")


def holds_packages(path: Path) -> bool:
    """True for a folder of installed dependencies."""
    return path.name in _PACKAGE_FOLDERS or os.path.exists(path / "pyvenv.cfg")


def is_cache(path: Path) -> bool:
    """True for a cache or a coverage report, which a tool makes again when it is gone."""
    if _CACHE_NAME.fullmatch(path.name):
        return True
    # Some tools tag a virtual environment as a cache too.
    return any(os.path.exists(path / marker) for marker in _CACHE_MARKERS) and not holds_packages(path)


def is_by_product(path: Path) -> bool:
    """True for what is surely nobody's work: a cache, dependencies, or a compiler's intermediate files."""
    return bool(_BUILD_DEBRIS.fullmatch(path.name)) or holds_packages(path) or is_cache(path)
