"""Finding the package managers' caches, which a sandboxed command may write."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from syncmill.system import debug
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
_CACHE_VARIABLES = "PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR GOCACHE GOMODCACHE CCACHE_DIR SCCACHE_DIR HF_HUB_CACHE"


def package_caches(environment: Mapping[str, str]) -> tuple[list[Path], dict[str, str]]:
    """Return the caches, and variables that lead a package manager into one of them if it has no folder yet.

    A cache that is in use but missing is created, since nothing could create it from inside the sandbox.
    """
    home = Path.home()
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
