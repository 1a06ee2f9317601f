"""The user's ignored files that each workspace gets a copy of."""

import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import msgspec

from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.secrets import dotenv_values, settings_values
from syncmill.workspaces.inclusions import find_included, is_folder, read_text
from syncmill.workspaces.inventory import is_virtual_environment
from syncmill.workspaces.redirect import Redirect
from syncmill.workspaces.relocate import Moves, signature
from syncmill.workspaces.search import link_within
from syncmill.workspaces.tool_managers import lend_trust
from syncmill.workspaces.workspace import Workspace

_SETTINGS_MAX_BYTES = 64 << 10
_DOTENV_NAME = re.compile(r"(^|[/.])env(rc)?($|\.)")
_RECORD_FILE = "included-copies"


class _Record(msgspec.Struct):
    """What was last copied into a workspace."""

    states: list[tuple[bytes, str]] = []
    """Each file's name, with the state that it was left in."""
    leads_to_checkout: bool = False


class Included:
    """The ignored files of a checkout that are copied into its workspaces, and never reach a patch."""

    def __init__(self, project: Project, dependencies: Sequence[str]) -> None:
        self._project = project
        self._root = project.checkout.root
        self._dependencies = dependencies

    @cached_property
    def names(self) -> list[str]:
        """The files, with the links and the empty folders."""
        has_copies = not self._project.settings.workspace.setup
        return find_included(self._project, self._dependencies if has_copies else ())

    def signatures(self) -> list[tuple[str, str]]:
        """Return a listing that changes whenever one of the files does."""
        return [
            (name, link_within(self._root, name) or signature((self._root / name).resolve())) for name in self.names
        ]

    @cached_property
    def secrets(self) -> set[str]:
        """The values in the included .env files, and those that look secret in the other included files."""
        found = set()
        for name in self.names:
            path = self._root / name
            if not path.is_file():
                continue
            if _DOTENV_NAME.search(name):
                found |= dotenv_values(path.read_text("utf-8-sig", errors="replace"))
            elif path.stat().st_size <= _SETTINGS_MAX_BYTES:
                found |= settings_values(path.name, path.read_text("utf-8-sig", errors="replace"))
        return found

    def copy(self, workspace: Workspace, moves: Moves) -> None:
        """Copy the files into a workspace that was just reset, and lend it the trust of the tool managers.

        A link that leads out of the checkout is copied as its content, so that nothing writes through it.
        """
        workspace.mark("included", [name for name in self.names if not is_folder(self._root / name)])
        self._clear_kept_folders(workspace)
        copied = [name for name in self.names if self._copy_one(name, workspace)]
        # Only now is it known what the workspace lacks.
        redirect = Redirect(moves)
        record = _Record()
        for name in copied:
            path = workspace.directory / name
            if _redirect_file(path, redirect):
                record.leads_to_checkout = True
            record.states.append((os.fsencode(name), _state(path)))
        if record != _record(workspace):
            files.replace(workspace.state / _RECORD_FILE, msgspec.json.encode(record))
        lend_trust(self._project, workspace, redirect)

    def _clear_kept_folders(self, workspace: Workspace) -> None:
        """Remove the earlier copies from the folders that a reset keeps, and what the set-up put in their place."""
        kept = tuple(f"{name}/" for name in workspace.marked("dependencies"))
        earlier = [os.fsdecode(name) for name, _ in _record(workspace).states]
        for name in {*earlier, *self.names}:
            path = workspace.directory / name
            if f"{name}/".startswith(kept) and workspace.holds(path) and not is_folder(path):
                path.unlink(missing_ok=True)

    def _copy_one(self, name: str, workspace: Workspace) -> bool:
        """Copy one path, unless the workspace has its own. Say whether that made a file or a link."""
        source = self._root / name
        destination = workspace.directory / name
        if not workspace.holds(destination) or os.path.lexists(destination) or self._awaits_setup(name, workspace):
            return False
        try:
            destination.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):  # the candidate has a file where the user has a folder
            return False
        target = link_within(self._root, name)
        if target is not None:
            destination.symlink_to(os.path.relpath(workspace.directory / target, destination.parent))
        elif source.is_file():
            shutil.copy2(source, destination)
        elif source.is_dir():
            destination.mkdir()
        return os.path.lexists(destination) and not is_folder(destination)

    def _awaits_setup(self, name: str, workspace: Workspace) -> bool:
        """True for a file in a virtual environment that is yet to be made: uv refuses a folder that is not one."""
        for folder in self._dependencies:
            if name.startswith(f"{folder}/") and is_virtual_environment(self._root / folder):
                return not is_virtual_environment(workspace.directory / folder)
        return False


def edited_included(workspace: Workspace) -> list[str]:
    """List the included files that were changed or deleted since they were copied in. No patch holds those edits."""
    copies = {os.fsdecode(name): state for name, state in _record(workspace).states}
    return [name for name, state in copies.items() if _state(workspace.directory / name) != state]


def included_leads_to_checkout(workspace: Workspace) -> bool:
    """True if an included file still names a path in the checkout, for something that the workspace lacks."""
    return _record(workspace).leads_to_checkout


def _record(workspace: Workspace) -> _Record:
    path = workspace.state / _RECORD_FILE
    return msgspec.json.decode(path.read_bytes(), type=_Record) if path.exists() else _Record()


def _state(path: Path) -> str:
    """Return a digest that changes when a copy does. A text is known by its content, since tools rewrite theirs."""
    if os.path.islink(path):
        return ascii(os.readlink(path))
    if not os.path.isfile(path):
        return "absent"
    text = read_text(path)
    return signature(path) if text is None else hashlib.sha256(os.fsencode(text)).hexdigest()


def _redirect_file(path: Path, redirect: Redirect) -> bool:
    """Rewrite the paths in a copy that is text, and say whether any still leads to the checkout."""
    old = None if path.is_symlink() else read_text(path)
    if old is None or not any(redirect.mentions(old)):
        return False
    new = redirect(old)
    if new != old:
        files.replace(path, os.fsencode(new))
    return any(redirect.mentions(new))
