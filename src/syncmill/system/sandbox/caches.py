"""Finding the package managers' caches, which a sandboxed command may write."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from syncmill.system import debug
from syncmill.system.manifests import read_text
from syncmill.system.sandbox.paths import outermost

# The variable that moves a package manager's folder, its default in the home, and its parts that hold no settings.
_CACHES = (
    ("npm_config_cache", ".npm", "."),
    ("YARN_GLOBAL_FOLDER", ".yarn/berry", "."),
    ("BUN_INSTALL_CACHE_DIR", ".bun/install/cache", "."),
    ("CARGO_HOME", ".cargo", "registry git"),
    ("GOPATH", "go", "pkg"),
    ("GRADLE_USER_HOME", ".gradle", "caches wrapper daemon native .tmp jdks notifications workers"),
    ("NUGET_PACKAGES", ".nuget/packages", "."),
    ("PUB_CACHE", ".pub-cache", "."),
)
# These are in the home, and count only if they exist already.
_OTHER_CACHES = """
.cargo/.package-cache .cargo/.package-cache-mutate .cargo/.global-cache .m2/repository .m2/wrapper .ivy2 .pnpm-store
.conda/pkgs Library/Caches Library/pnpm/store
"""
_CACHE_VARIABLES = """
PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR GOCACHE GOMODCACHE CCACHE_DIR SCCACHE_DIR HF_HUB_CACHE YARN_CACHE_FOLDER
COREPACK_HOME pnpm_config_store_dir PNPM_CONFIG_STORE_DIR npm_config_store_dir
"""
# The user's own settings files that can move a cache: each with its key, and the variable that means the same.
_IN_THE_HOME = (
    (".npmrc", "cache", "npm_config_cache"),
    (".npmrc", "store-dir", "pnpm_config_store_dir"),
    (".yarnrc", "cache-folder", "YARN_CACHE_FOLDER"),
    (".yarnrc.yml", "globalFolder", "YARN_GLOBAL_FOLDER"),
)
_IN_THE_SETTINGS_FOLDER = (
    ("pnpm/rc", "store-dir", "pnpm_config_store_dir"),
    ("pnpm/config.yaml", "storeDir", "pnpm_config_store_dir"),
    ("uv/uv.toml", "cache-dir", "UV_CACHE_DIR"),
    ("pip/pip.conf", "cache-dir", "PIP_CACHE_DIR"),
    ("pypoetry/config.toml", "cache-dir", "POETRY_CACHE_DIR"),
    ("go/env", "GOPATH", "GOPATH"),
    ("go/env", "GOCACHE", "GOCACHE"),
    ("go/env", "GOMODCACHE", "GOMODCACHE"),
)
_MACOS_SETTINGS_FOLDERS = ("Library/Application Support", "Library/Preferences")


def package_caches(environment: Mapping[str, str]) -> tuple[list[Path], dict[str, str]]:
    """Return the caches, and variables that lead a package manager into one of them if it has no folder yet.

    A cache that is in use but missing is created, since nothing could create it from inside the sandbox.
    """
    home = Path.home()
    environment = dict(_moved_by_settings(environment, home)) | dict(environment)
    general = _named_folder(environment, "XDG_CACHE_HOME") or home / ".cache"
    wanted = [general]
    for variable in _CACHE_VARIABLES.split():
        if folder := _named_folder(environment, variable):
            wanted.append(folder)
    wanted += _caches_of_installed_programs(environment, home)

    # `uvx` takes a lock among the installed tools, which are the user's own programs.
    variables = {"UV_TOOL_DIR": str(general / "syncmill/uv-tools")}
    for variable, default, parts in _CACHES:
        folder = _named_folder(environment, variable) or _named_folder(environment, variable.upper())
        if not folder and (home / default).is_dir():
            folder = home / default
        if folder:
            wanted += [folder / part for part in parts.split()]
        else:
            tool = default.lstrip(".").partition("/")[0]
            variables[variable] = str(general / "syncmill" / tool)

    for path in wanted:
        with debug.ignoring("creating a cache", OSError):  # then it is of no use outside the sandbox either
            path.mkdir(parents=True, exist_ok=True)
    wanted += [home / name for name in _OTHER_CACHES.split()]
    existing = outermost(path for path in wanted if os.path.exists(path))
    caches = [path for path in existing if not home.resolve().is_relative_to(path)]
    return caches, variables


def _moved_by_settings(environment: Mapping[str, str], home: Path) -> Iterator[tuple[str, str]]:
    """Yield each cache that the user has moved without its variable, as that variable and the folder."""
    data = _named_folder(environment, "XDG_DATA_HOME")
    if data and (data / "yarn/berry").is_dir():
        yield "YARN_GLOBAL_FOLDER", str(data / "yarn/berry")
    settings = _named_folder(environment, "XDG_CONFIG_HOME") or home / ".config"
    places = [(home, _IN_THE_HOME), (settings, _IN_THE_SETTINGS_FOLDER)]
    places += [(home / name, _IN_THE_SETTINGS_FOLDER) for name in _MACOS_SETTINGS_FOLDERS]
    for folder, settings_files in places:
        for name, key, variable in settings_files:
            text = read_text(folder / name)
            found = text and re.search(rf"""(?m)^{key}[ \t=:]+["']?([^"'#\n]+)""", text)
            if found and variable.upper() not in environment:
                yield variable, os.path.expanduser(found[1].strip().replace("${HOME}", "~"))


def _named_folder(environment: Mapping[str, str], variable: str) -> Path | None:
    """Return the first folder that a variable lists, if that is an absolute path."""
    value = environment.get(variable, "").partition(os.pathsep)[0]
    return Path(value) if os.path.isabs(value) else None


def _caches_of_installed_programs(environment: Mapping[str, str], home: Path) -> list[Path]:
    data = _named_folder(environment, "XDG_DATA_HOME") or home / ".local/share"
    pnpm_home = _named_folder(environment, "PNPM_HOME") or data / "pnpm"
    by_program = {
        "mvn": home / ".m2/repository",
        "pnpm": pnpm_home / "store",
        "uv": _named_folder(environment, "UV_PYTHON_INSTALL_DIR") or data / "uv/python",
    }
    return [path for program, path in by_program.items() if path.parent.is_dir() or shutil.which(program)]
