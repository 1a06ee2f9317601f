"""Telling a person's edits from what their builds, test runs and editors leave, where git does not ignore that."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from syncmill.snapshots.store import Store
from syncmill.system.regex import regex
from syncmill.workspaces.capture.by_products import is_by_product, is_cache
from syncmill.workspaces.capture.capture import Captured
from syncmill.workspaces.dependencies.declarations import is_generated_lock_file
from syncmill.workspaces.workspace import Workspace

_OUTPUT_FOLDERS = ("build", "_build", "dist", "out", "target", "coverage", "test-results", "playwright-report")
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "pom.xml", "build.gradle", "CMakeLists.txt")
_EDITORS_FOLDERS = (".idea", ".vscode", ".vs")
_OUTPUT_FILE = regex(r"(junit|report|test-results|TEST-).*\.xml|nohup\.out|.*\.(log|pid|sw[nox])|.*~|#.*#|\.#.*")
# Programs and libraries of Linux and macOS, and the databases that a development server makes.
_OUTPUT_SIGNATURES = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"!<arch>\n", b"SQLite format 3\0")


def without_products(store: Store, workspace: Workspace, captured: Captured, before: str) -> Captured:
    """Take out of a capture what tools have made since the commit `before`. A file that was `git add`ed stays."""
    changes = store.differences(before, captured.tree)
    if not changes:
        return captured
    known_folders = {directory.path for directory in store.directories(before)}
    staged = set(workspace.git(workspace.directory / ".git/index").attempt("ls-files", "-z").stdout.split(b"\0"))
    new = {change.path for change in changes if not int(change.old_mode)}
    products = {path for path in new - staged if is_product(workspace.directory, path, known_folders)}
    products |= {change.path for change in changes if is_cache(workspace.directory / os.fsdecode(change.path))} - new
    edits = [change for change in changes if change.path not in products]
    # `uv run` and its like write a lock file where there is none.
    if all(edit.path in new - staged and is_generated_lock_file(os.fsdecode(edit.path)) for edit in edits):
        tree = store.tree(before)
    else:
        tree = store.overlay(before, edits) if products else captured.tree
    return captured._replace(tree=tree, left_out=sorted({*captured.left_out, *products}), products=sorted(products))


def is_product(directory: Path, name: bytes, known_folders: Collection[bytes]) -> bool:
    """True for a new file that a tool seems to have made. A folder that the project has is never taken for a tool's."""
    folder = name
    while (folder := os.path.dirname(folder)) and folder not in known_folders:
        path = directory / os.fsdecode(folder)
        # Deeper down, `build` or `out` may well be source code.
        is_at_a_top = path.parent == directory or any((path.parent / name).exists() for name in _MANIFESTS)
        if (is_at_a_top and path.name in _OUTPUT_FOLDERS) or path.name in _EDITORS_FOLDERS or is_by_product(path):
            return True
    path = directory / os.fsdecode(name)
    return is_by_product(path) or bool(_OUTPUT_FILE.fullmatch(path.name)) or _start(path).startswith(_OUTPUT_SIGNATURES)


def _start(path: Path) -> bytes:
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            return file.read(16)
    return b""
