"""Finding the virtual environments that Poetry keeps outside a project."""

import base64
import hashlib
import os
import sys
from pathlib import Path
from typing import Any

from syncmill.system.manifests import lookup, read_manifest


def path_mark(project: Path) -> str:
    """Return the part of an environment's name, `NAME-MARK-py3.12`, that Poetry derives from the project's path."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(project))).digest()
    return base64.urlsafe_b64encode(digest).decode()[:8]


def settings_file() -> Path:
    """Return the file of the user's own Poetry settings."""
    default = _own_folder("XDG_CONFIG_HOME", ".config", "Library/Application Support")
    return Path(os.environ.get("POETRY_CONFIG_DIR") or default) / "config.toml"


def environments(project: Path) -> list[Path]:
    """List the environments outside a project of which `poetry run` would use one. There is one for each Python."""
    folder = _environments_folder(project)
    found = sorted(path.parent for path in folder.glob(f"*-{path_mark(project)}-py*/pyvenv.cfg"))
    if not found:
        return []
    wants_outside = str(_setting(project, "virtualenvs.in-project")).lower() in ("false", "0")
    if (project / ".venv").is_dir() and not wants_outside:
        return []
    name = found[0].name.rpartition("-py")[0]
    # `poetry env use` records its choice here, which then outranks an activated environment.
    if chosen := lookup(read_manifest(folder / "envs.toml"), name, "minor"):
        return [path for path in found if path.name == f"{name}-py{chosen}"]
    activated = os.environ.get("VIRTUAL_ENV", os.environ.get("CONDA_PREFIX"))
    if activated and os.environ.get("CONDA_DEFAULT_ENV") != "base":
        return [path for path in found if path == Path(activated)]
    return found


def _environments_folder(project: Path) -> Path:
    cache = _setting(project, "cache-dir") or _own_folder("XDG_CACHE_HOME", ".cache", "Library/Caches")
    template = str(_setting(project, "virtualenvs.path") or "{cache-dir}/virtualenvs")
    return project / os.path.expanduser(template.replace("{cache-dir}", str(cache)))


def _setting(project: Path, key: str) -> Any:
    """Return a setting from Poetry's variables, the project's poetry.toml or the user's file, in that order."""
    variable = "POETRY_" + key.upper().replace(".", "_").replace("-", "_")
    if os.environ.get(variable):
        return os.environ[variable]
    for path in (project / "poetry.toml", settings_file()):
        value = lookup(read_manifest(path), *key.split("."))
        if value is not None:
            return value
    return None


def _own_folder(variable: str, on_linux: str, on_macos: str) -> Path:
    default = Path.home() / (on_macos if sys.platform == "darwin" else on_linux)
    return Path(os.environ.get(variable) or default) / "pypoetry"
