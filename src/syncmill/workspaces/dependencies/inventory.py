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
from syncmill.system.git import Git, rows_with
from syncmill.system.poetry import environments as poetry_environments
from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.relocate import Moves
from syncmill.workspaces.dependencies.toolchains import pnpm, poetry, uv, yarn
from syncmill.workspaces.dependencies.toolchains.generated import Build, Generated, find_generated

LOCK_FILES = """*.lock *.lockb *-lock.json *-lock.yaml pylock*.toml npm-shrinkwrap.json go.sum go.mod package.json
    requirements*.txt requirements/*.txt pyproject.toml setup.py setup.cfg Cargo.toml Gemfile
    go.work go.work.sum pnpm-workspace.yaml .yarnrc.yml""".split()
_MANIFESTS = """package.json pyproject.toml setup.py setup.cfg requirements.txt environment.yml Cargo.toml go.mod
    composer.json Gemfile""".split()
_ENVIRONMENTS = (".venv", "venv", "env", ".env", ".conda")
_INSTALLED = (*_ENVIRONMENTS, "node_modules", *yarn.INSTALLED)
_INSTALLED_PATH = regex(rf"(.*?/)??({'|'.join(map(re.escape, _INSTALLED))})(?=/|$)")
_BUILD_COMMAND = regex(r" (build_ext|run build)\b")
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_PACKAGE_NAME = regex(r"""(?m)(?:^|setup\()[ \t]*name[ \t]*=[ \t]*["']?([\w.-]+)""")
SITE_PACKAGES = "lib/python*/site-packages"


class Inventory(NamedTuple):
    """What the user's checkout has, or uses, that a snapshot lacks."""

    checkouts: list[Path]
    dependencies: list[str]
    """Environments, installed packages and generated files in the checkout."""
    outside: list[Path]
    """Environments elsewhere that lead to the checkout, or that set-up might change."""
    packages: list[Path]
    """The site-packages directories of every Python that the gate may use."""
    frozen: list[Path]
    """Source directories that are installed as a copy, which would hide a candidate's changes."""
    folders: list[str]
    """The root, and each folder with a manifest."""
    seeds: list[str]
    """Those of the dependencies that a set-up starts from, since it could not make them offline."""
    builds: list[Build]
    """Those of the dependencies that hold only for the sources that they were compiled from."""
    poetry: dict[Path, list[Path]]
    """The folder of each Poetry project, with its environments outside the checkout."""
    uv_records: dict[Path, Path]
    """uv's record of each local package in an environment that is copied, with that package's folder."""

    def with_toolchain_variables(self, environment: dict[str, str], moves: Moves) -> dict[str, str]:
        """Return an environment in which the package managers use what a workspace has."""
        environment = self._defaults(moves) | environment
        if self.poetry:
            environment |= poetry.variables(self.poetry, moves)
        if "CONDA_PREFIX" in environment:
            environment["CONDA_PREFIX"] = moves(environment["CONDA_PREFIX"])
        return environment

    def _defaults(self, moves: Moves) -> dict[str, str]:
        """Return the variables for the package managers that the checkout uses."""
        root = self.checkouts[0]
        shuns_own_venv = any((project / ".venv").is_dir() for project in self.poetry)
        variables: dict[str, str] = {}
        for folder in self.folders:
            if (root / folder / pnpm.RECORD).exists() or (root / folder / "pnpm-lock.yaml").exists():
                variables = pnpm.variables(root / folder, moves) | variables
            if (root / folder / "uv.lock").exists():
                variables |= uv.variables()
            if (root / folder / "poetry.lock").exists() and not shuns_own_venv:
                # A project with no environment would otherwise get one for each workspace, among the user's own.
                variables["POETRY_VIRTUALENVS_IN_PROJECT"] = "true"
        return variables


def is_virtual_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").is_file()


def _is_conda_environment(path: Path) -> bool:
    return (path / "conda-meta").is_dir()


def _is_environment(path: Path) -> bool:
    return is_virtual_environment(path) or _is_conda_environment(path)


def take_inventory(project: Project, gate: Sequence[str]) -> Inventory:
    """Find what a workspace needs from the user's checkout, and from the Pythons that the gate may use."""
    root = project.checkout.root
    has_setup = bool(project.settings.workspace.setup)
    manifests, tracked = _tracked(root)
    folders = sorted({"", *map(os.path.dirname, manifests)})
    generated = find_generated(root, _ignored(root), manifests) if manifests else Generated([], [])
    builds_its_own = has_setup or any(map(_BUILD_COMMAND.search, gate))
    builds = [] if builds_its_own else [build for build in generated.builds if not build.is_outdated(root)]

    used = _python_prefixes(root, gate)
    dependencies = list(_installed(root, folders, tracked))
    for prefix in used:
        if root in prefix.parents and _is_environment(prefix):
            dependencies.append(str(prefix.relative_to(root)))
    dependencies = list(dict.fromkeys([*dependencies, *generated.inputs, *(build.name for build in builds)]))
    seeds = [name for name in dependencies if name in generated.inputs or _is_seed(root / name)] if has_setup else []

    by_poetry = {}
    for manifest in manifests:
        folder = (root / manifest).parent
        if manifest.endswith("pyproject.toml") and (environments := poetry_environments(folder)):
            by_poetry[folder] = environments

    inside = {(root / name).resolve() for name in dependencies}
    elsewhere = [prefix for prefix in used if prefix.resolve() not in inside]
    outside = [prefix for prefix in elsewhere if _needs_a_copy(prefix, project)]
    for environments in by_poetry.values():
        outside += [prefix for prefix in environments if prefix not in outside]

    packages: list[Path] = []
    for prefix in {*inside, *elsewhere, *outside}:
        packages += prefix.glob(SITE_PACKAGES)
    packages.sort()
    frozen: list[Path] = []
    for directory in packages:
        for checkout in project.checkouts:
            frozen += frozen_sources(directory, checkout)
    copied = outside if has_setup else [*inside, *outside]
    records = dict(_uv_records(copied, root))
    return Inventory(
        project.checkouts, dependencies, outside, packages, frozen, folders, seeds, builds, by_poetry, records
    )


def _is_seed(path: Path) -> bool:
    """True for a dependency whose package manager cannot make it again without the network."""
    if path.name == ".venv":
        return path.with_name("poetry.lock").exists() and not path.with_name("uv.lock").exists()
    return path.parts[-2:] == (".yarn", "cache") or _is_conda_environment(path)


def _uv_records(environments: Sequence[Path], root: Path) -> Iterator[tuple[Path, Path]]:
    """Yield uv's record of each package that it installed from the checkout, with the package's folder."""
    for prefix in environments:
        for packages in prefix.glob(SITE_PACKAGES):
            for origin in _origins(packages):
                record = origin.metadata / uv.RECORD
                if origin.is_editable and origin.folder.is_relative_to(root) and record.is_file():
                    yield record, origin.folder


def _needs_a_copy(prefix: Path, project: Project) -> bool:
    """True for a virtual environment elsewhere that a workspace cannot share with the user."""
    if not is_virtual_environment(prefix):
        return False
    if project.settings.workspace.setup:  # a set-up command may well install into it
        return True
    if any(prefix.is_relative_to(checkout) for checkout in project.checkouts):
        return True
    return any(_leads_to(packages, project.checkouts) for packages in prefix.glob(SITE_PACKAGES))


def _tracked(root: Path) -> tuple[list[str], set[str]]:
    """Return the manifests that are tracked or at the root, and those tracked paths that an install could have made."""
    # One search of the whole listing, since git tries each pathspec on each file.
    rows = b"\0" + Git(root)("ls-files", "-z")
    telling = rows_with(rows, map(os.fsencode, (*_MANIFESTS, *_INSTALLED)))
    manifests = [name for name in _MANIFESTS if (root / name).is_file()]
    installed = set()
    for name in map(os.fsdecode, telling):
        if inside := _INSTALLED_PATH.match(name):
            installed.add(inside[0])
        if "/" in name and os.path.basename(name) in _MANIFESTS and "node_modules/" not in name:
            manifests.append(name)
    return manifests, installed


def _ignored(root: Path) -> list[str]:
    """List the ignored paths. A folder that is wholly ignored stands for its files."""
    listed = Git(root).records("ls-files", "-z", "-o", "-i", "--directory", "--exclude-standard")
    return [os.fsdecode(path).rstrip("/") for path in listed]


def _installed(root: Path, folders: Sequence[str], tracked: Collection[str]) -> Iterator[str]:
    """Yield the untracked environments and installed packages in these folders."""
    for folder in folders:
        for name in _INSTALLED:
            path = os.path.join(folder, name)
            present = _is_environment(root / path) if name in _ENVIRONMENTS else (root / path).exists()
            if present and path not in tracked:
                yield path


def _python_prefixes(root: Path, gate: Sequence[str]) -> list[Path]:
    """List the active environments, and the installations that hold Python and the gate's programs."""
    # It brings in asyncio, which `apply` does without.
    from syncmill.system.process import find_program

    variables = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CONDA_PREFIX")
    prefixes = [root / os.environ[name] for name in variables if os.environ.get(name)]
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


class _Origin(NamedTuple):
    """The local folder that a package was installed from."""

    folder: Path
    is_editable: bool
    metadata: Path
    """The package's `.dist-info` directory."""


def _origins(packages: Path) -> Iterator[_Origin]:
    """Yield the origin of each package in a site-packages directory that was installed from a local folder."""
    for path in packages.glob("*.dist-info/direct_url.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError, OSError):
            origin = json.loads(path.read_bytes())
            folder = Path(unquote(origin["url"].removeprefix("file://")))
            yield _Origin(folder, bool(origin["dir_info"].get("editable")), path.parent)


def frozen_sources(packages: Path, root: Path) -> Iterator[Path]:
    """Yield the import roots under `root` of the packages that were installed from there as a copy."""
    for source, is_editable, _ in _origins(packages):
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
            for origin in _origins(packages):
                yield from _clones_around(origin.folder, names, read)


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
