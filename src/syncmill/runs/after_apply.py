"""What the user has to install or regenerate once a candidate is applied."""

import os
import shlex
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from syncmill.model import Candidate, Run
from syncmill.snapshots.store import Store
from syncmill.snapshots.trees import Trees
from syncmill.state.project import Project
from syncmill.system.text import name_some, one_line

_PYTHON = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm install",
    "Pipfile.lock": "pipenv sync",
}
_NODE = {
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "bun.lockb": "bun install",
    "package-lock.json": "npm install",
    "npm-shrinkwrap.json": "npm install",
}
_BY_NAME = {
    **_PYTHON,
    **_NODE,
    "Cargo.*": "cargo fetch",
    "go.*": "go mod download",
    "Gemfile*": "bundle install",
    "composer.lock": "composer install",
}


class Needs(NamedTuple):
    """What a checkout lacks for a result to work as it did in the gate."""

    packages: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    sentences: tuple[str, ...] = ()


def needs_after_apply(project: Project, run: Run, candidate: Candidate) -> Needs:
    setup = list(project.settings.workspace.setup)
    packages: list[str] = []
    commands: list[str] = []
    sentences = []
    if candidate.new_dependencies:
        packages, manifests = _redeclared(project, run, candidate)
        commands += setup or _install_commands(project.checkout.root, manifests)
        names = f" ({name_some(packages, 8)})" if packages else ""
        sentences.append(f"It changes the dependencies{names}, so install them{_with(commands)}.")
    for generated in candidate.generated:
        generators = [generated.command] if generated.command else setup
        commands += generators
        sentences.append(f"It changes {generated.source}, so regenerate {generated.folder}{_with(generators)}.")
    if candidate.changes_build and setup and not set(setup) <= set(commands):
        commands += setup
        sentences.append(f"It changes what your set-up builds from, so rebuild{_with(setup)}.")
    folders = tuple(generated.folder for generated in candidate.generated)
    lines = tuple(one_line(sentence, 1000) for sentence in sentences)
    return Needs(tuple(packages), folders, tuple(dict.fromkeys(commands)), lines)


def _with(commands: Sequence[str]) -> str:
    if not commands:
        return ""
    return " with " + ", then ".join(f"`{command}`" for command in commands)


def _redeclared(project: Project, run: Run, candidate: Candidate) -> tuple[list[str], list[str]]:
    """Name the packages whose declaration a candidate changes, and the manifests and lock files that it changes."""
    # Few applies get here, and the others need not import this.
    from syncmill.workspaces.dependencies.declarations import is_generated_lock_file, is_lock_file, redeclared

    trees = Trees(Store(project))
    changed = list(filter(is_lock_file, candidate.files))
    # A lock file also names all that those packages need.
    written = [path for path in changed if not is_generated_lock_file(path)]
    requirements = redeclared(trees, run.base, candidate.commit, written)
    requirements = requirements or redeclared(trees, run.base, candidate.commit, changed)
    return sorted({requirement.name for requirement in requirements}), changed


def _install_commands(root: Path, manifests: Sequence[str]) -> list[str]:
    commands = []
    for manifest in manifests:
        folder, command = _install_command(root, manifest)
        if command:
            commands.append(f"(cd {shlex.quote(folder)} && {command})" if folder else command)
    return list(dict.fromkeys(commands))


def _install_command(root: Path, manifest: str) -> tuple[str, str]:
    """Return the folder and the command that install what a manifest or a lock file asks for."""
    folder, name = os.path.split(manifest)
    if name == "package.json":
        return _by_nearest_lock_file(root, manifest, _NODE) or (folder, "npm install")
    if name in ("pyproject.toml", "setup.py", "setup.cfg"):
        return _by_nearest_lock_file(root, manifest, _PYTHON) or (folder, "pip install -e .")
    if name.endswith(".txt"):
        return "", f"pip install -r {shlex.quote(manifest)}"
    return folder, next((command for pattern, command in _BY_NAME.items() if fnmatch(name, pattern)), "")


def _by_nearest_lock_file(root: Path, manifest: str, commands: dict[str, str]) -> tuple[str, str] | None:
    for folder in Path(manifest).parents:
        for name, command in commands.items():
            if (root / folder / name).exists():
                return "/".join(folder.parts), command
    return None
