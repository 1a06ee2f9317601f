"""What the user's checkout has that git does not hold: dependencies, and the ignored files to include."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from syncmill.state.project import Project
from syncmill.system import commandline
from syncmill.system.git import Git, joined
from syncmill.system.process import find_program

LOCK_FILES = """*.lock *.lockb *-lock.json *-lock.yaml pylock*.toml npm-shrinkwrap.json go.sum go.mod package.json
    requirements*.txt requirements/*.txt pyproject.toml setup.py setup.cfg Cargo.toml Gemfile""".split()
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "requirements.txt")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_PACKAGE_NAME = re.compile(r"""(?m)(?:^|setup\()[ \t]*name[ \t]*=[ \t]*["']?([\w.-]+)""")
_PACKAGES = "lib/python*/site-packages"


class Inventory(NamedTuple):
    checkouts: list[Path]
    dependencies: list[str]
    """Virtual environments and `node_modules` in the checkout."""
    outside: list[Path]
    """Virtual environments elsewhere that lead to the checkout, or that set-up might change."""
    packages: list[Path]
    """The site-packages directories of every Python that the gate may use."""
    frozen: list[Path]
    """Source directories that are installed as a copy, which would hide a candidate's changes."""
    included: list[str]


def is_virtual_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").is_file()


def take_inventory(project: Project, gate: Sequence[str]) -> Inventory:
    root, checkouts = project.checkout.root, project.checkouts
    used = _python_prefixes(root, gate)
    activated = [str(each.relative_to(root)) for each in used if root in each.parents and is_virtual_environment(each)]
    dependencies = list(dict.fromkeys([*_dependencies(root), *activated]))
    inside = {(root / name).resolve() for name in dependencies}
    prefixes = [prefix for prefix in used if prefix.resolve() not in inside]
    packages = {prefix: list(prefix.glob(_PACKAGES)) for prefix in (*inside, *prefixes)}
    outside = [
        prefix
        for prefix in prefixes
        if is_virtual_environment(prefix)
        # A set-up command may well install into it.
        and (
            project.settings.workspace.setup
            or any(map(prefix.is_relative_to, checkouts))
            or any(_leads_to(each, checkouts) for each in packages[prefix])
        )
    ]
    directories = sorted(directory for found in packages.values() for directory in found)
    frozen = [source for directory in directories for each in checkouts for source in frozen_sources(directory, each)]
    return Inventory(checkouts, dependencies, outside, directories, frozen, _included(project, dependencies))


def _dependencies(root: Path) -> Iterator[str]:
    git = Git(root)
    manifests = git.records("ls-files", "-z", "--", *(f"*/{name}" for name in _MANIFESTS))
    for folder in sorted({"", *(os.path.dirname(os.fsdecode(path)) for path in manifests)}):
        for name in (os.path.join(folder, name) for name in (".venv", "venv", "node_modules")):
            present = (root / name).is_dir() if name.endswith("node_modules") else is_virtual_environment(root / name)
            if present and not git("ls-files", "--", f":(literal){name}"):
                yield name


def _python_prefixes(root: Path, gate: Sequence[str]) -> list[Path]:
    names = ["python", "python3", *(commandline.split(command)[1][0] for command in gate)]
    programs = filter(None, (find_program(name, root, os.environ) for name in names))
    prefixes = [Path(os.path.normpath(program)).parent.parent for program in programs]
    active = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if os.environ.get(name)]
    return [prefix for prefix in dict.fromkeys([*active, *prefixes]) if prefix.is_absolute()]


def _leads_to(packages: Path, checkouts: Sequence[Path]) -> bool:
    pointers = (path for pattern in ("*.pth", "*.egg-link", "_*editable*.py") for path in packages.glob(pattern))
    texts = (os.fsdecode(path.read_bytes()) + "\n" for path in pointers if path.is_file())
    return any(f"{checkout}{end}" in text for text in texts for checkout in checkouts for end in "/\n'\"")


def _installed_folders(packages: Path) -> Iterator[tuple[Path, bool]]:
    """Each with whether it is editable."""
    for path in packages.glob("*.dist-info/direct_url.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError, OSError):
            origin = json.loads(path.read_bytes())
            yield Path(unquote(origin["url"].removeprefix("file://"))), bool(origin["dir_info"].get("editable"))


def frozen_sources(packages: Path, root: Path) -> Iterator[Path]:
    for source, is_editable in _installed_folders(packages):
        if source.is_relative_to(root) and not is_editable:
            yield source / "src" if (source / "src").is_dir() else source


def installed_clones(
    project: Project, gate: Sequence[str], names: Collection[str], read: Callable[[Path], str]
) -> Iterator[Path]:
    """This project's checkouts from which the gate's Python has something installed.

    One is known by its folder's name, or by a manifest that names the same package as the one that `read` gives.
    """
    for prefix in _python_prefixes(project.checkout.root, gate):
        for source, _ in (each for packages in prefix.glob(_PACKAGES) for each in _installed_folders(packages)):
            for root in (folder for folder in (source, *source.parents) if (folder / ".git").exists()):
                manifests = (path for name in _PYTHON_MANIFESTS if (path := source / name).is_file())
                if root.name in names or any(_same_package(each, read(each.relative_to(root))) for each in manifests):
                    yield root


def _same_package(manifest: Path, other: str) -> bool:
    ours, theirs = (_PACKAGE_NAME.search(text) for text in (manifest.read_text("utf-8", "replace"), other))
    return bool(ours and theirs and ours[1] == theirs[1])


def _named_for_inclusion(project: Project) -> tuple[list[str], set[str]]:
    """The untracked files that a pattern matches, and those of them that git ignores."""
    root, patterns = project.checkout.root, list(project.settings.workspace.include)
    if (listing := root / ".worktreeinclude").is_file():
        patterns += listing.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
    patterns = [pattern.rstrip().removeprefix("./") for pattern in patterns if pattern.strip() and pattern[0] != "#"]
    if not patterns:
        return [], set()
    git = Git(root)
    named = git.records("ls-files", "-z", "-o", "-i", *(f"--exclude={pattern}" for pattern in patterns))
    ignored = git.attempt("check-ignore", "-z", "--stdin", stdin=joined(b"./" + path for path in named)).stdout
    return [*map(os.fsdecode, named)], {os.fsdecode(path).removeprefix("./") for path in ignored.split(b"\0")}


def _included(project: Project, dependencies: Sequence[str]) -> list[str]:
    """One that git does not ignore is in the snapshot already."""
    (named, ignored), copied = _named_for_inclusion(project), tuple(f"{name}/" for name in dependencies)
    paths = (path for path in named if path in ignored and not path.startswith(copied))
    return [path for path in paths if (project.checkout.root / path).is_file()]


def included_but_not_ignored(project: Project) -> list[str]:
    named, ignored = _named_for_inclusion(project)
    return [path for path in named if path not in ignored]
