"""Guessing at Python's projects: whether they use unittest or pytest, and how uv, Poetry or neither starts it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from syncmill.config.detect.layout import Guess, Layout, Subproject, in_folder, is_inside
from syncmill.config.detect.python_installs import poetry_install, uv_install
from syncmill.system import poetry
from syncmill.system.manifests import lookup, read_manifest, read_text
from syncmill.system.regex import regex

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
_ENVIRONMENTS = (".venv", "venv", "env", ".env", ".conda")
_PYTEST_CONFIGS = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")
_TEST_FILE = regex(r"(test[^/]*/(.+/)?|[^./](.*/)?tests/(.+/)?)?(test_[^/]*|[^/]*_test)\.py")
_INSTALLS = {"uv": uv_install, "poetry": poetry_install}


def projects(layout: Layout) -> Iterator[Subproject]:
    """Yield the root, and each folder that is a project of its own and no part of an outer one."""
    folders = layout.folders_with(*_MANIFESTS)
    separate = [""]
    for folder in filter(None, folders):
        path = layout.root / folder
        has_own_packages = _environment(path) or any(layout.has(folder, f"{name}.lock") for name in _INSTALLS)
        if has_own_packages or not any(is_inside(folder, outer) for outer in folders):
            separate.append(folder)
    for folder in separate:
        inner = [os.path.relpath(name, folder or ".") for name in separate if is_inside(name, folder)]
        yield _project(layout, folder, inner)


def _project(layout: Layout, folder: str, inner: Sequence[str]) -> Subproject:
    path = layout.root / folder
    manager = _manager(path)
    environment = _environment(path)
    environments = [path / environment] if environment else []
    if manager == "poetry":
        environments += poetry.environments(path)
    install = None
    if manager and layout.has(folder, f"{manager}.lock"):
        install = in_folder(folder, *_INSTALLS[manager](path, environments))

    tests = [name for name in layout.under(folder) if _TEST_FILE.fullmatch(name)]
    others = [other for other in inner if any(is_inside(name, other) for name in tests)]
    own_tests = [path / name for name in tests if not any(is_inside(name, other) for other in others)]
    guesses = []
    if own_tests or not others:
        guesses = _guesses(layout.root, folder, own_tests, others, environments)
    return Subproject(folder, guesses, install, is_installed=environment is not None)


def _guesses(
    root: Path, folder: str, tests: list[Path], others: Sequence[str], environments: Sequence[Path]
) -> list[Guess]:
    """Guess at unittest or pytest, and at how to start it. The folders in `others` have tests that are not its own."""
    path = root / folder
    config = next((name for name in _PYTEST_CONFIGS if "pytest" in read_text(path / name)), None)
    if not tests and (folder or not config):
        return []
    manager = _manager(path)
    python = _python(root, folder)
    if environments:
        has_pytest = any((environment / "bin/pytest").exists() for environment in environments)
    elif manager:
        has_pytest = '"pytest"' in read_text(path / f"{manager}.lock")
    else:
        has_pytest = shutil.which("pytest") is not None

    builds = []
    if re.search(r"ext_modules|rust_extensions", read_text(path / "setup.py")):
        builds.append(in_folder(folder, f"{python} setup.py -q build_ext --inplace"))
    if not config and not has_pytest and "unittest" in read_text(tests[0]):
        commands = [f"{python} -m unittest{arguments}" for arguments in _unittest_arguments(path, tests)]
        because = f"{tests[0].relative_to(root)} uses unittest"
        return [Guess([in_folder(folder, command) for command in commands], because, builds=builds)]

    because = f"{os.path.join(folder, config)} mentions pytest" if config else f"found {tests[0].relative_to(root)}"
    # Only this one has the project's root on the import path.
    starts = [f"{python} -m pytest"]
    if manager and not folder:
        starts.insert(0, f"{manager} run pytest")
    elif has_pytest and not environments and not folder:
        starts.insert(0, "pytest")
    options = shlex.join(["-q", *(f"--ignore={other}" for other in others)])
    return [Guess([in_folder(folder, f"{start} {options}")], because, builds=builds) for start in starts]


def _manager(project: Path) -> str | None:
    """Name the tool that runs a project's commands in its environment, if there is one."""
    found = [name for name in _INSTALLS if (project / f"{name}.lock").exists()]
    if lookup(read_manifest(project / "pyproject.toml"), "tool", "poetry"):
        found.append("poetry")
    # Someone without the project's tool may have made its environment with pip.
    return next((name for name in found if shutil.which(name) or not _environment(project)), None)


def _environment(project: Path) -> str | None:
    """Name the virtual or conda environment in a project's folder."""
    for name in _ENVIRONMENTS:
        if any((project / name / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
            return name
    return None


def _python(root: Path, folder: str) -> str:
    """Return the command that starts a project's Python from its folder."""
    if manager := _manager(root / folder):
        return f"{manager} run python"
    own = _environment(root / folder)
    # These two at the root are first on a workspace's PATH.
    if _environment(root) in (".venv", "venv") and not (folder and own):
        return "python"
    return f"{own}/bin/python" if own else "python3"


def _unittest_arguments(root: Path, tests: list[Path]) -> list[str]:
    """Give unittest a start for each tree of tests. It looks only into folders that are packages."""
    starts = {}
    for test in tests:
        start = test.parent
        while start != root and (start / "__init__.py").exists():
            start = start.parent
        starts[start] = "" if start == root else f" discover -s {shlex.quote(str(start.relative_to(root)))}"
    is_named_otherwise = not any(test.name.startswith("test") for test in tests)
    if is_named_otherwise:
        return [f"{arguments or ' discover'} -p '*_test.py'" for arguments in starts.values()]
    return list(starts.values())
