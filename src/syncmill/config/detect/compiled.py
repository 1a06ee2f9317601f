"""Guessing at Cargo's and Go's projects. They need no set-up: their test commands fetch what the lock files name."""

import os
import re
import shlex
from collections.abc import Iterator

from syncmill.config.detect.layout import Guess, Layout, Subproject, in_folder, is_inside
from syncmill.system.manifests import read_manifest, read_text
from syncmill.system.regex import regex

_USE_DIRECTIVE = regex(r"^\s*use\s*(?:\(([^)]*)\)|(\S.*))", re.MULTILINE)


def projects(layout: Layout) -> Iterator[Subproject]:
    yield from _cargo(layout)
    yield from _go(layout)


def _project(folder: str, command: str, manifest: str) -> Subproject:
    return Subproject(folder, [Guess([in_folder(folder, command)], f"found {os.path.join(folder, manifest)}")])


def _cargo(layout: Layout) -> Iterator[Subproject]:
    folders = layout.folders_with("Cargo.toml")
    for folder in folders:
        if any(is_inside(folder, outer) for outer in folders):
            continue
        # Without the option, a workspace whose root is a package tests only that one.
        is_workspace = "workspace" in read_manifest(layout.root / folder / "Cargo.toml")
        yield _project(folder, "cargo test --workspace" if is_workspace else "cargo test", "Cargo.toml")


def _go(layout: Layout) -> Iterator[Subproject]:
    modules = layout.folders_with("go.mod")
    # It is often ignored, so one at the root is looked for on the disk.
    workspaces = [folder for folder in sorted({"", *layout.folders_with("go.work")}) if _used(layout, folder)]
    for folder in workspaces:
        # `./...` stops at the edge of each module.
        patterns = [os.path.join(".", module, "...").replace("././", "./") for module in _used(layout, folder)]
        yield _project(folder, shlex.join(["go", "test", *patterns]), "go.work")
    for folder in modules:
        if any(folder == outer or is_inside(folder, outer) for outer in workspaces):
            continue
        if not folder or any(name.endswith("_test.go") for name in layout.under(folder)):
            yield _project(folder, "go test ./...", "go.mod")


def _used(layout: Layout, folder: str) -> list[str]:
    """List the modules within a folder that its go.work uses."""
    text = re.sub(r"//.*", "", read_text(layout.root / folder / "go.work"))
    modules = []
    for block, single in _USE_DIRECTIVE.findall(text):
        lines = (line.strip().strip('"`') for line in (block or single).splitlines())
        modules += [os.path.normpath(line) for line in lines if line]
    return [module for module in modules if not module.startswith(("..", "/"))]
