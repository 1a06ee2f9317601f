"""Guessing at the projects of npm, pnpm, Yarn and Bun."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from syncmill.config.detect.layout import Guess, Layout, Subproject, in_folder, is_inside
from syncmill.system.manifests import entry_folders, lookup, read_manifest, read_text

_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_INSTALLS = {
    "npm": "npm ci --prefer-offline --no-audit --no-fund",
    "pnpm": "pnpm install --frozen-lockfile --prefer-offline",
    "yarn": "yarn install --frozen-lockfile --prefer-offline",
    "berry": "yarn install --immutable",
}
_IN_EVERY_MEMBER = {
    "npm": "npm run {script} --workspaces --if-present",
    "pnpm": "pnpm --recursive run {script}",
    "berry": "yarn workspaces foreach --all --topological-dev run {script}",
    "bun": "bun run --filter '*' {script}",
}


def projects(layout: Layout) -> Iterator[Subproject]:
    """Yield each package that is installed on its own, with the members of its workspace as part of it."""
    packages = layout.folders_with("package.json")
    folders = layout.folders_with("package.json", "pnpm-workspace.yaml")
    roots = [
        folder
        for folder in folders
        if _locked_by(layout, folder) or not any(is_inside(folder, outer) for outer in folders)
    ]
    for folder in roots:
        members = [name for name in packages if is_inside(name, folder) and name not in roots]
        yield _project(layout, folder, members if _is_workspace(layout.root / folder) else [])


def _project(layout: Layout, folder: str, members: Sequence[str]) -> Subproject:
    path = layout.root / folder
    manager = _manager(layout, folder)
    builds = []
    if any(_needs_a_build(layout, package) for package in (folder, *members)):
        builds = _commands(layout, folder, members, manager, "build")
    guesses = []
    if tests := _commands(layout, folder, members, manager, "test"):
        if _has_script(path, "test"):
            because = f"{os.path.join(folder, 'package.json')} has a test script"
        else:
            because = f"the packages of {folder or 'the workspace'} have test scripts"
        guesses.append(Guess(tests, because, builds=builds))
    install = _INSTALLS.get(manager) if _locked_by(layout, folder) else None
    is_installed = any((path / name).exists() for name in ("node_modules", ".pnp.cjs"))
    return Subproject(folder, guesses, install and in_folder(folder, install), is_installed)


def _commands(layout: Layout, folder: str, members: Sequence[str], manager: str, script: str) -> list[str]:
    """Return the commands that run a script: the root's own, or else that of each member that has it."""
    path = layout.root / folder
    program = "yarn" if manager == "berry" else manager
    run = f"{program} test" if script == "test" and program != "bun" else f"{program} run {script}"
    if _has_script(path, script):
        return [in_folder(folder, run)]
    having = [member for member in members if _has_script(layout.root / member, script)]
    if not having:
        return []
    # Older versions of Yarn have no command that passes over a member without the script.
    if program == "yarn" and _yarn_version(path) < 4:
        return [f"yarn --cwd {shlex.quote(member)} run {script}" for member in having]
    return [in_folder(folder, _IN_EVERY_MEMBER[manager].format(script=script))]


def _has_script(package: Path, name: str) -> bool:
    script = lookup(read_manifest(package / "package.json"), "scripts", name)
    return bool(script) and "no test specified" not in str(script)


def _needs_a_build(layout: Layout, package: str) -> bool:
    """True if a package is imported through files that git does not hold, and it has a script to make them."""
    path = layout.root / package
    held = {name.partition("/")[0] for name in layout.under(package)}
    held |= {os.path.splitext(name)[0] for name in held}
    return _has_script(path, "build") and not entry_folders(path / "package.json") <= held


def _is_workspace(path: Path) -> bool:
    return "workspaces" in read_manifest(path / "package.json") or (path / "pnpm-workspace.yaml").exists()


def _locked_by(layout: Layout, folder: str) -> list[str]:
    return [manager for name, manager in _LOCK_FILES.items() if layout.has(folder, name)]


def _manager(layout: Layout, folder: str) -> str:
    """Name a project's package manager. Yarn from version 2 on is `berry`."""
    path = layout.root / folder
    declared = str(read_manifest(path / "package.json").get("packageManager")).partition("@")[0]
    candidates = [declared] if declared in _LOCK_FILES.values() else []
    candidates += [manager for name, manager in _LOCK_FILES.items() if (path / name).exists()]
    if (path / "pnpm-workspace.yaml").exists():
        candidates.append("pnpm")
    manager = candidates[0] if candidates else "npm"
    return "berry" if manager == "yarn" and _yarn_version(path) > 1 else manager


def _yarn_version(path: Path) -> int:
    """Tell Yarn 1, 3 (which stands for 2 as well) and 4 apart, by the version of the lock file's format."""
    words = read_text(path / "yarn.lock").partition("\n__metadata:")[2].split(maxsplit=2)
    if len(words) < 2 or not words[1].isdigit():
        return 1
    return 4 if int(words[1]) >= 7 else 3
