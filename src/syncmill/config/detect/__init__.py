"""Guessing a project's test command, and the install that it needs first, from its files."""

import re
from collections.abc import Sequence
from pathlib import Path

from syncmill.config.detect import compiled, node, python
from syncmill.config.detect.layout import Guess, Layout, Subproject
from syncmill.system.manifests import read_text

__all__ = ["Guess", "guess_gates"]

_BY_MANIFEST = {
    "gradlew": "./gradlew test",
    "pom.xml": "mvn -q test",
    "mix.exs": "mix test",
    ".rspec": "bundle exec rspec",
}


def guess_gates(root: Path) -> list[Guess]:
    """List the gates that the project's files suggest, the likeliest first."""
    layout = Layout(root)
    projects = [*python.projects(layout), *node.projects(layout), *compiled.projects(layout)]
    at_the_root: list[Guess] = []
    in_folders: list[Guess] = []
    for project in projects:
        if project.folder:
            in_folders += project.guesses[:1]
        else:
            at_the_root += project.guesses
    at_the_root += _by_manifest(root)

    if not in_folders:
        guesses = [*at_the_root, *_make(root)]
    elif at_the_root:
        guesses = [_joined([at_the_root[0], *in_folders]), *at_the_root, *_make(root)]
    else:
        guesses = [*_make(root), _joined(in_folders)]
    setup = _setup(projects)
    return [guess._replace(setup=setup) for guess in guesses]


def _joined(guesses: Sequence[Guess]) -> Guess:
    """Return one gate that tests all these projects."""
    commands: list[str] = []
    builds: list[str] = []
    for guess in guesses:
        commands += guess.commands
        builds += guess.builds
    return Guess(commands, "; ".join(guess.because for guess in guesses), builds=builds)


def _setup(projects: Sequence[Subproject]) -> list[str]:
    """List the installs for the projects in use, or none if some packages can only be copied from the checkout."""
    if any(project.is_installed and not project.install for project in projects):
        return []
    return [project.install for project in projects if project.install and (project.guesses or project.is_installed)]


def _by_manifest(root: Path) -> list[Guess]:
    return [Guess([command], f"found {name}") for name, command in _BY_MANIFEST.items() if (root / name).exists()]


def _make(root: Path) -> list[Guess]:
    target = re.search(r"^(test|check)\s*:(?!=)", read_text(root / "Makefile"), re.MULTILINE)
    return [Guess([f"make {target[1]}"], f"the Makefile has a {target[1]} target")] if target else []
