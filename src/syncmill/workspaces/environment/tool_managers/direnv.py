"""direnv, which allows an .envrc by its path and content together."""

import hashlib
import os
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from syncmill.system import files
from syncmill.workspaces.environment.tool_managers.counterparts import Counterparts

_SETTINGS_FILES = ("direnv.toml", "config.toml")
_GUARD_FILE = "00-syncmill.sh"
# direnv's whitelist goes by the path alone. This runs before each .envrc, whose path is in $2.
_GUARD = """\
if [[ $2 -ef {path} && "$(<"$2")" != "$(<{allowed})" ]] &&
  [[ ! $(cd "${{2%/*}}" && DIRENV_CONFIG={config} "$direnv" status) =~ "Found RC allowed "(true|0) ]]; then
  log_error "$2 is blocked. Run \\`direnv allow\\` to approve its content"
  exit 1
fi
"""


def lend(counterparts: Counterparts, folder: Path) -> dict[str, str]:
    """Write settings to `folder` that allow what the user has allowed, and return the variable that names it.

    Its records cannot be moved without those of every other program, but its settings can, and hold a whitelist.
    """
    files.remove(folder)
    config = Path(os.environ.get("DIRENV_CONFIG") or _xdg_folder("XDG_CONFIG_HOME", ".config"))
    records = _xdg_folder("XDG_DATA_HOME", ".local/share")
    settings = _read_settings(config)
    whitelist = settings.get("whitelist", {})
    allowed = dict(_allowed(records / "allow", counterparts))
    exact = [*allowed, *filter(None, map(counterparts.of_file, _exact_files(whitelist)))]
    prefixes = list(_prefixes(whitelist, counterparts))
    if not exact and not prefixes:
        return {}

    # A prefix would let a denied file through, so the guard gets it with no content to match.
    denied = filter(None, (counterparts.of_file(path) for path, _ in _records(records / "deny")))
    _write_guard(folder, config, allowed | dict.fromkeys(denied, b""))
    settings["whitelist"] = {
        "exact": [*whitelist.get("exact", []), *map(str, exact)],
        "prefix": [*whitelist.get("prefix", []), *prefixes],
    }
    _write_settings(folder, config, settings)
    return {"DIRENV_CONFIG": str(folder)}


def recorded_folders() -> Iterator[tuple[Path, str]]:
    """Yield the folder that each of the user's records is about, with the record's name."""
    for kind in ("allow", "deny"):
        for path, name in _records(_xdg_folder("XDG_DATA_HOME", ".local/share") / kind):
            yield path.parent, name


def _xdg_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default, "direnv")


def _read_settings(config: Path) -> dict[str, Any]:
    """Read the user's settings. Broken ones count as none."""
    for name in _SETTINGS_FILES:
        with suppress(OSError, ValueError):
            settings = tomllib.loads((config / name).read_text("utf-8-sig"))
            msgspec.convert(settings.get("whitelist", {}), dict[str, list[str]])
            return settings
    return {}


def _records(folder: Path) -> Iterator[tuple[Path, str]]:
    """Yield the path in each record, with the record's name."""
    for record in folder.glob("*"):
        with suppress(OSError):
            yield Path(os.fsdecode(record.read_bytes()).removesuffix("\n")), record.name


def _allowed(records: Path, counterparts: Counterparts) -> Iterator[tuple[Path, bytes]]:
    """Yield each file of the workspace whose content the user has allowed, with that content."""
    for theirs, digest in _records(records):
        ours = counterparts.of_file(theirs)
        if ours is None or not ours.is_file():
            continue
        content = ours.read_bytes()
        original = content
        # An included file has had its paths rewritten.
        if theirs.is_file() and counterparts.redirect(os.fsdecode(theirs.read_bytes())) == os.fsdecode(content):
            original = theirs.read_bytes()
        if hashlib.sha256(os.fsencode(theirs) + b"\n" + original).hexdigest() == digest:
            yield ours, content


def _exact_files(whitelist: dict[str, Any]) -> Iterator[Path]:
    for written in whitelist.get("exact", []):
        path = Path(os.path.expanduser(written))
        yield path if path.name in (".envrc", ".env") else path / ".envrc"


def _prefixes(whitelist: dict[str, Any], counterparts: Counterparts) -> Iterator[str]:
    """Yield the workspace's side of each of the user's prefixes, which direnv compares as text."""
    for written in whitelist.get("prefix", []):
        prefix = os.path.expanduser(written)
        if ours := counterparts.of_tree(Path(prefix)):
            yield f"{ours}/"
        elif str(counterparts.root).startswith(prefix):
            yield f"{counterparts.directory}/"


def _write_guard(folder: Path, config: Path, contents: dict[Path, bytes]) -> None:
    """Have direnv load each of these files only while it has this content, or once the user allows it anew."""
    script = ""
    files.private_directory(folder / "lib")
    for number, (path, content) in enumerate(contents.items()):
        allowed = folder / f"allowed-{number}"
        allowed.write_bytes(content)
        places = {"path": path, "allowed": allowed, "config": config}
        script += _GUARD.format_map({name: shlex.quote(str(place)) for name, place in places.items()})
    (folder / "lib" / _GUARD_FILE).write_bytes(os.fsencode(script))


def _write_settings(folder: Path, config: Path, settings: dict[str, Any]) -> None:
    """Write our settings, beside links to the user's own functions."""
    import tomlkit

    (folder / "direnv.toml").write_text(tomlkit.dumps(settings), "utf-8")
    for path in (*config.glob("*"), *config.glob("lib/*")):
        link = folder / path.relative_to(config)
        if not link.exists():
            link.symlink_to(path)
