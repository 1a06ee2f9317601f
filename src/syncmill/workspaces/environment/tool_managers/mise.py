"""mise, which trusts the settings files of a folder whatever they hold, unless it is told to be paranoid."""

import hashlib
import os
import shutil
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from syncmill.system import files
from syncmill.system.regex import regex
from syncmill.workspaces.environment.tool_managers.counterparts import Counterparts

_TRUSTED = "trusted-configs"
_IGNORED = "ignored-configs"
# The files that count as a folder's own. Naming the folder itself would trust all the folders in it too.
_OWN_FILES = """
mise*.toml .mise*.toml .rtx*.toml .tool-versions mise-tasks .mise-tasks .mise mise/*.toml mise/conf.d mise/tasks
.config/mise .config/mise*.toml
"""
_NAME_VARIABLES = ("MISE_DEFAULT_CONFIG_FILENAME", "MISE_OVERRIDE_CONFIG_FILENAMES")
_TRUST_COMMAND = regex(r"\bmise trust\b")


def lend(counterparts: Counterparts, folder: Path, setup: Sequence[str]) -> dict[str, str]:
    """Give a workspace a state of its own in `folder`, and return the variables that make mise trust its files.

    So whatever mise is told to trust there never reaches the user's records.
    """
    files.remove(folder)
    state = _users_state()
    if not state.is_dir() and not shutil.which("mise"):
        return {}
    files.private_directory(folder)
    for name in (_TRUSTED, _IGNORED):
        if (state / name).is_dir():
            shutil.copytree(state / name, folder / name, symlinks=True)

    settings = _global_settings()
    trees = _trusted_trees(settings)
    is_paranoid = os.environ.get("MISE_PARANOID", str(settings.get("paranoid"))).lower() in ("1", "true", "yes")
    trusted = [tree for tree in trees if not counterparts.redirect.locate(str(tree))]
    trusted += filter(None, map(counterparts.of_tree, trees))
    trusted += _trusted_by_records(state / _TRUSTED, counterparts, is_paranoid=is_paranoid)
    # The set-up runs once, and its record would not outlast the next reset.
    if any(_TRUST_COMMAND.search(command) for command in setup):
        trusted += _own_files(counterparts.directory)
    variables = {"MISE_STATE_DIR": str(folder), "MISE_TRUSTED_CONFIG_PATHS": _joined(trusted)}
    if ignored := list(_ignored(state / _IGNORED, counterparts)):
        variables["MISE_IGNORED_CONFIG_PATHS"] = _joined([*_listed("MISE_IGNORED_CONFIG_PATHS"), *ignored])
    return {name: value for name, value in variables.items() if value}


def recorded_folders() -> Iterator[tuple[Path, str]]:
    """Yield the folder or file that each of the user's records is about, with the record's name."""
    for kind in (_TRUSTED, _IGNORED):
        for record in _links(_users_state() / kind):
            yield record.readlink(), f"{kind}/{record.name}"


def _users_state() -> Path:
    return _folder("MISE_STATE_DIR", "XDG_STATE_HOME", ".local/state")


def _folder(variable: str, xdg_variable: str, default: str) -> Path:
    general = Path(os.environ.get(xdg_variable) or Path.home() / default)
    return Path(os.path.expanduser(os.environ.get(variable) or general / "mise"))


def _global_settings() -> dict[str, Any]:
    """Read the `[settings]` of the user's own files. If one is broken, mise says so itself."""
    config = _folder("MISE_CONFIG_DIR", "XDG_CONFIG_HOME", ".config")
    paths = _listed("MISE_GLOBAL_CONFIG_FILE") or [*sorted(config.glob("conf.d/*.toml")), *config.glob("*.toml")]
    settings: dict[str, Any] = {}
    for path in paths:
        with suppress(OSError, ValueError):
            table = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")).get("settings", {}), dict[str, Any])
            msgspec.convert(table.get("trusted_config_paths", []), list[str])
            settings |= table
    return settings


def _trusted_trees(settings: dict[str, Any]) -> list[Path]:
    """List the folders that the user trusts whole. Our variable takes the place of their setting."""
    in_settings = [Path(os.path.expanduser(path)) for path in settings.get("trusted_config_paths", [])]
    return _listed("MISE_TRUSTED_CONFIG_PATHS") or in_settings


def _listed(variable: str) -> list[Path]:
    return [Path(os.path.expanduser(path)) for path in os.environ.get(variable, "").split(os.pathsep) if path]


def _joined(paths: Iterable[Path]) -> str:
    return os.pathsep.join(dict.fromkeys(map(str, paths)))


def _links(records: Path) -> list[Path]:
    """List the records in a folder. Each is a link to the folder or the file that it is about."""
    return [record for record in sorted(records.glob("*")) if record.is_symlink()]


def _trusted_by_records(records: Path, counterparts: Counterparts, *, is_paranoid: bool) -> Iterator[Path]:
    for record in _links(records):
        theirs = record.readlink()
        if theirs.is_file():
            ours = counterparts.of_file(theirs)
            if ours and (not is_paranoid or _has_trusted_content(ours, theirs, record, counterparts)):
                yield ours
        elif Path(f"{record}.monorepo").exists():
            yield from filter(None, [counterparts.of_tree(theirs)])
        elif not is_paranoid and (ours := counterparts.of(theirs)):
            yield from _own_files(ours)


def _has_trusted_content(ours: Path, theirs: Path, record: Path, counterparts: Counterparts) -> bool:
    """True if a file is as the user trusted it, but for its rewritten paths. Older versions replace the suffix."""
    digests = [path.read_text() for path in (Path(f"{record}.hash"), record.with_suffix(".hash")) if path.is_file()]
    original = theirs.read_bytes()
    if hashlib.sha256(original).hexdigest() not in digests or not ours.is_file():
        return False
    return ours.read_bytes() in (original, os.fsencode(counterparts.redirect(os.fsdecode(original))))


def _ignored(records: Path, counterparts: Counterparts) -> Iterator[Path]:
    """Yield the workspace's files in place of those that the user has told mise to pass over."""
    for record in _links(records):
        theirs = record.readlink()
        if theirs.is_file():
            yield from filter(None, [counterparts.of_file(theirs)])
        elif ours := counterparts.of(theirs):
            yield from _own_files(ours)


def _own_files(folder: Path) -> list[Path]:
    paths = []
    for pattern in _OWN_FILES.split():
        paths += sorted(folder.glob(pattern))
    for variable in _NAME_VARIABLES:
        paths += [folder / name for name in _listed(variable)]
    return paths
