"""Where a confined command may write."""

import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from syncmill.system.files import private_directory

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
_OTHER_CACHES = """
.cargo/.package-cache .cargo/.package-cache-mutate .cargo/.global-cache .m2/repository .m2/wrapper .ivy2 .pnpm-store
.conda/pkgs Library/Caches Library/pnpm/store
"""
_CACHE_VARIABLES = "PIP_CACHE_DIR UV_CACHE_DIR POETRY_CACHE_DIR GOCACHE GOMODCACHE CCACHE_DIR SCCACHE_DIR HF_HUB_CACHE"


class Home(NamedTuple):
    """A folder in which an agent's CLI keeps state beside its settings. Only the state can be changed."""

    directory: Path
    state: Sequence[str] = ()
    """Its conversations, and logins that are rewritten in place. A `folder/` or a `.jsonl` log is made if missing."""
    logins: Sequence[str] = ()
    """Patterns of the logins that the CLI replaces with a new file."""
    passing: Sequence[str] = ()
    """Patterns of what the CLI writes and can do without next time."""
    spared: Sequence[Path] = ()
    """What stays read-only within the state."""

    def make_state(self) -> None:
        private_directory(self.directory)
        for name in self.state:
            if name.endswith("/"):
                private_directory(self.directory / name)
            elif name.endswith(".jsonl") and not (self.directory / name).exists():
                (self.directory / name).touch(0o600)


class Bounds(NamedTuple):
    own: Sequence[Path]
    """The workspace, and what the user has allowed."""
    caches: Sequence[Path]
    spared: Sequence[Path]
    """Readable and read-only wherever they lie, unless they are within `own`."""
    private: Path
    """For what stands in for other folders. It is emptied for each command."""
    homes: Sequence[Home] = ()

    def exceptions(self) -> list[Path]:
        """What is read-only within the caches and the homes' state."""
        state = ((home.directory / name).resolve() for home in self.homes for name in home.state)
        of_homes = (path.resolve() for home in self.homes for path in home.spared if not path.is_symlink())
        writable = [*self.caches, *state]
        return [*(path for path in self.spared if within(path, writable)), *of_homes]


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def outermost(paths: Iterable[Path]) -> list[Path]:
    """Resolved only afterwards: a command may have made a link of any path within one that it can write."""
    kept: list[Path] = []
    for path in sorted(paths):
        if not (within(path, kept) or within(path.parent.resolve() / path.name, map(Path.resolve, kept))):
            kept.append(path)
    return [path.resolve() for path in kept]


def package_caches(environment: Mapping[str, str]) -> tuple[list[Path], dict[str, str]]:
    """The caches, and variables that lead a package manager into one of them if it has no folder yet."""

    def named(variable: str) -> Path | None:
        value = environment.get(variable, "").partition(os.pathsep)[0]
        return Path(value) if os.path.isabs(value) else None

    home = Path.home()
    general = named("XDG_CACHE_HOME") or home / ".cache"
    wanted, variables = [general, *filter(None, map(named, _CACHE_VARIABLES.split()))], {}
    data = named("XDG_DATA_HOME") or home / ".local/share"
    by_program = {
        "mvn": home / ".m2/repository",
        "pnpm": (named("PNPM_HOME") or data / "pnpm") / "store",
        "uv": named("UV_PYTHON_INSTALL_DIR") or data / "uv/python",
    }
    wanted += [path for program, path in by_program.items() if path.parent.is_dir() or shutil.which(program)]
    # `uvx` takes a lock among the installed tools, which are the user's own programs.
    variables["UV_TOOL_DIR"] = str(general / "syncmill/uv-tools")
    for variable, default, parts in _CACHES:
        folder = named(variable) or named(variable.upper())
        if folder or (home / default).is_dir():
            wanted += [(folder or home / default) / part for part in parts.split()]
        else:
            variables[variable] = str(general / "syncmill" / default.lstrip(".").partition("/")[0])
    for path in wanted:
        with suppress(OSError):  # then it is of no use outside the sandbox either
            path.mkdir(parents=True, exist_ok=True)
    found = (path for path in (*wanted, *(home / name for name in _OTHER_CACHES.split())) if os.path.exists(path))
    return [path for path in outermost(found) if not home.resolve().is_relative_to(path)], variables
