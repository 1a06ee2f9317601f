"""What the user's checkout has that git does not hold: its installed dependencies."""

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
from syncmill.system.git import Git
from syncmill.system.process import find_program
from syncmill.workspaces.relocate import Moves

LOCK_FILES = """*.lock *.lockb *-lock.json *-lock.yaml pylock*.toml npm-shrinkwrap.json go.sum go.mod package.json
    requirements*.txt requirements/*.txt pyproject.toml setup.py setup.cfg Cargo.toml Gemfile""".split()
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "requirements.txt")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_PACKAGE_NAME = re.compile(r"""(?m)(?:^|setup\()[ \t]*name[ \t]*=[ \t]*["']?([\w.-]+)""")
SITE_PACKAGES = "lib/python*/site-packages"


class Inventory(NamedTuple):
    """What the user's checkout has, or uses, that a snapshot lacks."""

    checkouts: list[Path]
    dependencies: list[str]
    """Virtual environments and `node_modules` in the checkout."""
    outside: list[Path]
    """Virtual environments elsewhere that lead to the checkout, or that set-up might change."""
    packages: list[Path]
    """The site-packages directories of every Python that the gate may use."""
    frozen: list[Path]
    """Source directories that are installed as a copy, which would hide a candidate's changes."""

    def with_toolchain_variables(self, environment: dict[str, str], directory: Path, moves: Moves) -> dict[str, str]:
        """Return an environment in which the package managers use what the workspace at `directory` has."""
        return environment


def is_virtual_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").is_file()


def take_inventory(project: Project, gate: Sequence[str]) -> Inventory:
    """Find what a workspace needs from the user's checkout, and from the Pythons that the gate may use."""
    root = project.checkout.root
    used = _python_prefixes(root, gate)
    dependencies = list(_dependencies(root))
    for prefix in used:
        if root in prefix.parents and is_virtual_environment(prefix):
            dependencies.append(str(prefix.relative_to(root)))
    dependencies = list(dict.fromkeys(dependencies))

    inside = {(root / name).resolve() for name in dependencies}
    elsewhere = [prefix for prefix in used if prefix.resolve() not in inside]
    outside = [prefix for prefix in elsewhere if _needs_a_copy(prefix, project)]

    packages: list[Path] = []
    for prefix in {*inside, *elsewhere}:
        packages += prefix.glob(SITE_PACKAGES)
    packages.sort()
    frozen: list[Path] = []
    for directory in packages:
        for checkout in project.checkouts:
            frozen += frozen_sources(directory, checkout)
    return Inventory(project.checkouts, dependencies, outside, packages, frozen)


def _needs_a_copy(prefix: Path, project: Project) -> bool:
    """True for a virtual environment elsewhere that a workspace cannot share with the user."""
    if not is_virtual_environment(prefix):
        return False
    if project.settings.workspace.setup:  # a set-up command may well install into it
        return True
    if any(prefix.is_relative_to(checkout) for checkout in project.checkouts):
        return True
    return any(_leads_to(packages, project.checkouts) for packages in prefix.glob(SITE_PACKAGES))


def _dependencies(root: Path) -> Iterator[str]:
    """Yield the untracked virtual environments and `node_modules`, at the root and beside any manifest."""
    git = Git(root)
    manifests = git.records("ls-files", "-z", "--", *(f"*/{name}" for name in _MANIFESTS))
    folders = {os.path.dirname(os.fsdecode(path)) for path in manifests}
    for folder in sorted({"", *folders}):
        for name in (".venv", "venv", "node_modules"):
            path = os.path.join(folder, name)
            present = (root / path).is_dir() if name == "node_modules" else is_virtual_environment(root / path)
            if present and not git("ls-files", "--", f":(literal){path}"):
                yield path


def _python_prefixes(root: Path, gate: Sequence[str]) -> list[Path]:
    """List the active environments, and the installations that hold Python and the gate's programs."""
    prefixes = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT") if os.environ.get(name)]
    names = ["python", "python3"]
    for command in gate:
        _, argv = commandline.split(command)
        names.append(argv[0])
    for name in names:
        if program := find_program(name, root, os.environ):
            prefixes.append(Path(os.path.normpath(program)).parent.parent)
    return [prefix for prefix in dict.fromkeys(prefixes) if prefix.is_absolute()]


def _leads_to(packages: Path, checkouts: Sequence[Path]) -> bool:
    """True if something in a site-packages directory is installed as editable from one of the checkouts."""
    mentions = []
    for checkout in checkouts:
        mentions += [f"{checkout}{end}" for end in "/\n'\""]
    for pattern in ("*.pth", "*.egg-link", "_*editable*.py"):
        for pointer in packages.glob(pattern):
            if not pointer.is_file():
                continue
            text = os.fsdecode(pointer.read_bytes()) + "\n"
            if any(mention in text for mention in mentions):
                return True
    return False


def _installed_folders(packages: Path) -> Iterator[tuple[Path, bool]]:
    """Yield each local folder that a package was installed from, and whether that install is editable."""
    for path in packages.glob("*.dist-info/direct_url.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError, OSError):
            origin = json.loads(path.read_bytes())
            folder = Path(unquote(origin["url"].removeprefix("file://")))
            yield folder, bool(origin["dir_info"].get("editable"))


def frozen_sources(packages: Path, root: Path) -> Iterator[Path]:
    """Yield the import roots under `root` of the packages that were installed from there as a copy."""
    for source, is_editable in _installed_folders(packages):
        if source.is_relative_to(root) and not is_editable:
            yield source / "src" if (source / "src").is_dir() else source


def installed_clones(
    project: Project, gate: Sequence[str], names: Collection[str], read: Callable[[Path], str]
) -> Iterator[Path]:
    """Yield this project's checkouts from which the gate's Python has something installed.

    One is known by its folder's name, or by a manifest that names the same package as the one that `read` gives.
    """
    for prefix in _python_prefixes(project.checkout.root, gate):
        for packages in prefix.glob(SITE_PACKAGES):
            for source, _ in _installed_folders(packages):
                yield from _clones_around(source, names, read)


def _clones_around(source: Path, names: Collection[str], read: Callable[[Path], str]) -> Iterator[Path]:
    """Yield the checkouts of this project that hold an installed folder."""
    for root in (source, *source.parents):
        if not (root / ".git").exists():
            continue
        manifests = [source / name for name in _PYTHON_MANIFESTS if (source / name).is_file()]
        if root.name in names or any(_same_package(path, read(path.relative_to(root))) for path in manifests):
            yield root


def _same_package(manifest: Path, other: str) -> bool:
    ours = _PACKAGE_NAME.search(manifest.read_text("utf-8", "replace"))
    theirs = _PACKAGE_NAME.search(other)
    return bool(ours and theirs and ours[1] == theirs[1])
