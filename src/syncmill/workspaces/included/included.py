"""The user's ignored files that each workspace gets a copy of."""

import hashlib
import os
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.regex import regex
from syncmill.system.secrets import dotenv_values, settings_values
from syncmill.workspaces.dependencies.inventory import is_virtual_environment
from syncmill.workspaces.dependencies.relocate import Moves, signature
from syncmill.workspaces.environment.redirect import Redirect
from syncmill.workspaces.included.inclusions import find_included, is_folder, read_text
from syncmill.workspaces.included.search import link_within

if TYPE_CHECKING:
    from syncmill.workspaces.workspace import Workspace

_SETTINGS_MAX_BYTES = 64 << 10
_DOTENV_NAME = regex(r"(^|[/.])env(rc)?($|\.)")
_RECORD_FILE = "included-paths"


class _Record(msgspec.Struct):
    """What became of the checkout's paths in a workspace's copies."""

    rewritten: set[str] = set()
    """The digests of the copies that differ from the user's files."""
    leads_to_checkout: bool = False


class Included:
    """The ignored files of a checkout that are copied into its workspaces, and never reach a patch."""

    def __init__(self, project: Project, dependencies: Sequence[str]) -> None:
        self._project = project
        self._root = project.checkout.root
        self._dependencies = dependencies
        copied = () if project.settings.workspace.setup else dependencies
        # Git looks through the checkout meanwhile, so that a run does not wait for that.
        background = ThreadPoolExecutor(1)
        self._finding = background.submit(find_included, project, copied)
        background.shutdown(wait=False)

    @property
    def names(self) -> list[str]:
        """The files, with the links and the empty folders."""
        return self._finding.result()

    def signatures(self) -> list[tuple[str, str]]:
        """Return a listing that changes whenever one of the files does, or what the user trusts in the checkout."""
        from syncmill.workspaces.environment.tool_managers import trust_signature

        root = self._root
        listing = [(name, link_within(root, name) or signature((root / name).resolve())) for name in self.names]
        if trust := trust_signature(root):
            listing.append(("(trust)", trust))
        return listing

    @cached_property
    def secrets(self) -> set[str]:
        """The values in the included .env files, and those that look secret in the other included files."""
        found = set()
        for name in self.names:
            path = self._root / name
            if not (path.is_file() and os.access(path, os.R_OK)):
                continue
            if _DOTENV_NAME.search(name):
                found |= dotenv_values(path.read_text("utf-8-sig", errors="replace"))
            elif path.stat().st_size <= _SETTINGS_MAX_BYTES:
                found |= settings_values(path.name, path.read_text("utf-8-sig", errors="replace"))
        return found

    def copy(self, workspace: "Workspace", moves: Moves) -> None:
        """Copy the files into a workspace that was just reset, and lend it the trust of the tool managers.

        A link that leads out of the checkout is copied as its content, so that nothing writes through it. One that
        leads to something hidden stays a link, so that the sandbox decides which commands can read it.
        """
        from syncmill.workspaces.capture.included_edits import record_included
        from syncmill.workspaces.environment.tool_managers import lend_trust

        self._clear_kept_folders(workspace)
        workspace.mark("included", [name for name in self.names if not is_folder(self._root / name)])
        copied = [name for name in self.names if self._copy_one(name, workspace)]
        # Only now is it known what the workspace lacks.
        redirect = Redirect(moves)
        record = _Record()
        for name in copied:
            _redirect_file(workspace.directory / name, redirect, record)
        if record != _record(workspace):
            files.replace(workspace.state / _RECORD_FILE, msgspec.json.encode(record))
        record_included(workspace)
        lend_trust(self._project, workspace, redirect)

    def _clear_kept_folders(self, workspace: "Workspace") -> None:
        """Remove the earlier copies from the folders that a reset keeps, and what the set-up put in their place."""
        kept = tuple(f"{name}/" for name in workspace.marked("dependencies"))
        for name in {*workspace.marked("included"), *self.names}:
            path = workspace.directory / name
            if f"{name}/".startswith(kept) and workspace.holds(path) and os.path.lexists(path) and not is_folder(path):
                path.unlink()

    def _copy_one(self, name: str, workspace: "Workspace") -> bool:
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
        elif self._is_hidden(real := source.resolve()):
            destination.symlink_to(real)
        elif source.is_file() and os.access(source, os.R_OK):
            shutil.copy2(source, destination)
        elif source.is_dir():
            destination.mkdir()
        return os.path.lexists(destination) and not is_folder(destination)

    def _is_hidden(self, real: Path) -> bool:
        """True for a real path outside the checkout that the sandbox hides."""
        return not real.is_relative_to(self._root) and self._hides(real)

    @cached_property
    def _hides(self) -> Callable[[Path], bool]:
        # The sandbox is slow to import, and a plain apply does without it.
        from syncmill.workspaces.sandbox.hiding import hidden_from_all

        return hidden_from_all(self._project).hides

    def _awaits_setup(self, name: str, workspace: "Workspace") -> bool:
        """True for a file in a virtual environment that is yet to be made: uv refuses a folder that is not one."""
        for folder in self._dependencies:
            if name.startswith(f"{folder}/") and is_virtual_environment(self._root / folder):
                return not is_virtual_environment(workspace.directory / folder)
        return False


def is_rewritten_copy(workspace: "Workspace", path: Path) -> bool:
    """True for a file that is just as an included one was once its paths were rewritten, such as a backup of it."""
    digests = _record(workspace).rewritten
    text = read_text(path) if digests else None
    return text is not None and _digest(text) in digests


def included_leads_to_checkout(workspace: "Workspace") -> bool:
    """True if an included file still names a path in the checkout, for something that the workspace lacks."""
    return _record(workspace).leads_to_checkout


def _record(workspace: "Workspace") -> _Record:
    path = workspace.state / _RECORD_FILE
    return msgspec.json.decode(path.read_bytes(), type=_Record) if path.exists() else _Record()


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()


def _redirect_file(path: Path, redirect: Redirect, record: _Record) -> None:
    """Rewrite the paths in a copy that is text, and note the outcome in the record."""
    old = None if path.is_symlink() else read_text(path)
    if old is None or not any(redirect.mentions(old)):
        return
    new = redirect(old)
    if new != old:
        files.replace(path, os.fsencode(new))
        record.rewritten.add(_digest(new))
    if any(redirect.mentions(new)):
        record.leads_to_checkout = True
