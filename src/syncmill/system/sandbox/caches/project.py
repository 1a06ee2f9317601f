"""One project's caches, and the variables that lead its sandboxed commands there.

    general/, home/   writable: for the XDG cache folder, and for ~/.cache if that is another
    tools/NAME        writable: for each cache that has a variable of its own
    homes/NAME        read-only: for ~/.cargo and ~/.gradle
    aliases/, records/

Only the writable folders themselves are safe from commands. Nothing within them is ever mounted or followed.
"""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import filter as matching
from functools import cached_property
from pathlib import Path

from syncmill.system import debug, files
from syncmill.system.locks import Lock
from syncmill.system.manifests import read_text
from syncmill.system.sandbox.caches.cover import Cover
from syncmill.system.sandbox.caches.freshness import Keeper
from syncmill.system.sandbox.caches.layout import UNKNOWN
from syncmill.system.sandbox.caches.locations import CARRIERS, Locations
from syncmill.system.sandbox.caches.mirror import Mirror
from syncmill.system.sandbox.caches.own_folder import OwnFolder, make_folder
from syncmill.system.sandbox.caches.tool_home import CARGOS_OWN_FILES, link_home
from syncmill.system.sandbox.caches.tools import OTHER_CACHES, TOOLS, Tool
from syncmill.system.sandbox.paths import within


class ProjectCaches:
    """The caches of one project. Making this object writes nothing."""

    def __init__(
        self, root: Path, environment: Mapping[str, str], folders: Sequence[Path], allowed: Sequence[Path]
    ) -> None:
        """Plan the caches in `root`, for a checkout and those of its `folders` that have a manifest.

        A cache within a path that the user has `allowed` stays theirs.
        """
        self.root = root
        self._environment = environment
        self._folders = folders
        self._allowed = allowed
        self._users = Locations(environment, folders[0])
        self._tools = root / "tools"
        self._mirrors: dict[Tool, Mirror] = {}
        # Allowed caches, which would otherwise move along with the XDG folder.
        self._left_in_place: dict[str, Path] = {}
        for tool in (*TOOLS, *self._other_tools()):
            original = self._users.of(tool) or self._tools / "none"
            if tool.name == "yarn-cache" and not self._needs_yarns_cache():
                continue
            if self._is_replaced(original):
                self._mirrors[tool] = Mirror(original.resolve(), self._tools, tool.name, tool.layout)
            elif self._users.general in original.parents:
                self._left_in_place[tool.variable] = original

        self.covers: list[Cover] = []
        generals = {(self._users.home / ".cache").resolve(): "home", self._users.general.resolve(): "general"}
        kept = [mirror.original for mirror in self._mirrors.values()]
        kept += [path.resolve() for path in self._left_in_place.values()]
        for original, name in generals.items():
            if self._is_replaced(original) and not self._holds_much_else(original):
                self.covers.append(Cover(original, root / name, root / "aliases" / name / "cache", kept))
        self.writable = list(dict.fromkeys([self._tools, root / "general", *(cover.ours for cover in self.covers)]))

    def _other_tools(self) -> Iterator[Tool]:
        """Yield the caches of unknown layout that lie outside the general folder."""
        for variable, name in OTHER_CACHES.items():
            chosen = self._users.chosen(variable)
            if chosen and not chosen.is_relative_to(self._users.general):
                yield Tool(variable.lower(), variable, "")
            elif name and not chosen and sys.platform == "darwin":
                yield Tool(variable.lower(), variable, f"$CACHE/{name}")

    def _is_replaced(self, original: Path) -> bool:
        """False for a cache that is allowed, that each workspace has for itself, or that is turned off."""
        return original.is_absolute() and original != Path(os.devnull) and not within(original.resolve(), self._allowed)

    def _holds_much_else(self, folder: Path) -> bool:
        """True for a folder such as the home or /tmp, which a variable may name, and from which nothing is taken."""
        return folder in self._general_places

    @cached_property
    def _general_places(self) -> set[Path]:
        places = [self._users.home.resolve(), Path("/tmp").resolve()]
        return {folder for place in places for folder in (place, *place.parents)}

    def _needs_yarns_cache(self) -> bool:
        """True for Yarn 1, or if the user moved it. The variable would take a later Yarn off `.yarn/cache`."""
        if self._users.chosen("YARN_CACHE_FOLDER"):
            return True
        locks = [read_text(folder / "yarn.lock") for folder in self._folders]
        return any(locks) and not any("\n__metadata:" in text for text in locks)

    @property
    def originals(self) -> list[Path]:
        """The user's caches, which ours link to."""
        return [*(mirror.original for mirror in self._mirrors.values()), *(cover.original for cover in self.covers)]

    def lead_here(self, environment: Mapping[str, str], own: Collection[str]) -> dict[str, str]:
        """Return an environment in which each tool uses our cache, unless a command's `own` variables move it."""
        variables = self._into_the_general_folder()
        variables |= {name: str(path) for name, path in self._left_in_place.items()}
        options = {}
        for tool, mirror in self._mirrors.items():
            value = str(self.root / "homes" / tool.name if tool.parts else mirror.path)
            if tool.variable not in CARRIERS:
                variables |= dict.fromkeys([tool.variable, *self._users.spellings(tool.variable)], value)
            elif not re.search(r"\s", value):  # the start scripts split these options at every space
                carrier = CARRIERS[tool.variable]
                if carrier not in own or tool.variable not in environment.get(carrier, ""):
                    options[carrier] = f"{environment.get(carrier, '')} {tool.variable}={value}".strip()
            variables |= self._fallback(tool, mirror)
        return {**environment, **{name: value for name, value in variables.items() if name not in own}, **options}

    def _into_the_general_folder(self) -> dict[str, str]:
        """Return the XDG variable, and those of the user's that name a cache within that folder."""
        general = self._users.general
        if not self._is_replaced(general):
            return {}
        variables = {"XDG_CACHE_HOME": str(self.root / "general")}
        for name, value in self._environment.items():
            if ("CACHE" in name.upper() or name in OTHER_CACHES) and value.startswith(f"{general}/"):
                variables[name] = str(self.root / "general" / os.path.relpath(value, general))
        return variables

    def _fallback(self, tool: Tool, mirror: Mirror) -> dict[str, str]:
        """Return what else a tool needs to be told, to read what the user's cache holds."""
        theirs = mirror.original
        given = self._environment.get
        # In any other way of installing, they would put our links among the packages.
        if tool.name == "uv":
            return {"UV_LINK_MODE": "copy"}
        if tool.name == "pnpm-store":
            return self._for_pnpm(mirror)
        if tool.name == "gradle" and (theirs / "caches/modules-2").is_dir():
            return {"GRADLE_RO_DEP_CACHE": given("GRADLE_RO_DEP_CACHE") or str(theirs / "caches")}
        # NuGet fails if a fallback folder is missing.
        if tool.name == "nuget" and theirs.is_dir():
            return {"NUGET_FALLBACK_PACKAGES": ";".join(filter(None, [str(theirs), given("NUGET_FALLBACK_PACKAGES")]))}
        if tool.name == "conda":
            # conda reads them all, and writes to the first. The variable replaces its installation's own.
            installations = [os.path.dirname(os.path.dirname(given("CONDA_EXE", ""))), given("MAMBA_ROOT_PREFIX")]
            others = [f"{path}/pkgs" for path in installations if path]
            return {"CONDA_PKGS_DIRS": ",".join([str(mirror.path), given("CONDA_PKGS_DIRS") or str(theirs), *others])}
        return {}

    def _for_pnpm(self, store: Mirror) -> dict[str, str]:
        method = "pnpm_config_package_import_method"
        variables = dict.fromkeys([method, *self._users.spellings(method)], "clone-or-copy")
        # An older pnpm reads npm's variables, of which npm warns. With nothing installed, the version is unknown.
        locked = [folder for folder in self._folders if (folder / "pnpm-lock.yaml").exists()]
        if not all((folder / "node_modules").exists() for folder in locked):
            variables |= {"npm_config_store_dir": str(store.path), "npm_config_package_import_method": "clone-or-copy"}
        return variables

    def moved_store(self) -> dict[Path, Path]:
        """Map the user's pnpm store to ours. pnpm refuses packages that came from a store other than its own."""
        stores = [(tool, mirror) for tool, mirror in self._mirrors.items() if tool.name == "pnpm-store"]
        return {self._users.of(tool) or mirror.original: mirror.path for tool, mirror in stores}

    def refresh(self, hidden: Sequence[Path], uncopied: Sequence[Path], workspace: Path) -> None:
        """Make the caches, or bring in what the user's have gained.

        Nothing is taken from a `hidden` path, and an `uncopied` one is only linked. Commands run in `workspace`.
        """
        lock_file = lock_of(self.root)
        files.private_directory(lock_file.parent)
        with Lock.wait(lock_file):
            lock_file.touch()
            for folder in (self.root, *self.writable, self.root / "records"):
                files.private_directory(folder).chmod(0o700)
            keeper = Keeper(self.root / "records", [*hidden, *uncopied], lock_file.stat().st_mtime_ns)
            listings = {folder: os.listdir(folder) for folder in self._folders if folder.is_dir()}
            for tool, mirror in self._mirrors.items():
                with debug.ignoring("refreshing a cache", OSError):
                    used_with = _matching(listings, tool.used_with)
                    if not self._may_take_from(mirror.original, hidden):
                        keeper.discard(mirror.root, mirror.name)
                    elif used_with or not tool.used_with:
                        keeper.refresh(mirror, used_with)
                    make_folder(mirror.root, mirror.name)
                    if tool.parts:
                        self._link_home(tool, mirror, workspace)
            for cover in self.covers:
                with debug.ignoring("refreshing the general cache", OSError):
                    self._refresh_general(cover, keeper)

    def _may_take_from(self, original: Path, hidden: Sequence[Path]) -> bool:
        return not (f"{original}/".startswith(tuple(f"{path}/" for path in hidden)) or self._holds_much_else(original))

    def _link_home(self, tool: Tool, mirror: Mirror, workspace: Path) -> None:
        parts = tool.parts.split()
        for part in parts:
            make_folder(mirror.root, f"{mirror.name}/{part}")
        left_out = []
        if tool.name == "cargo":
            parts += CARGOS_OWN_FILES
            # Cargo reads the settings of each `.cargo` above a project, and would double every list in them.
            if any((folder / ".cargo").resolve() == mirror.original for folder in workspace.parents):
                left_out = ["config", "config.toml"]
        link_home(self.root / "homes" / tool.name, mirror.original, mirror.path, parts, left_out)

    def _refresh_general(self, cover: Cover, keeper: Keeper) -> None:
        """Mirror each folder of a general cache by itself, so that a change in one costs nothing for the others."""
        if not cover.alias.is_symlink() or cover.alias.readlink() != cover.original:
            files.remove(files.private_directory(cover.alias.parent) / cover.alias.name)
            cover.alias.symlink_to(cover.original)
        cover.original.mkdir(parents=True, exist_ok=True)  # as the place for a mount

        folders = [Path(entry) for entry in os.scandir(cover.original) if entry.is_dir()]
        only_files = UNKNOWN._replace(skipped="|".join(re.escape(folder.name) for folder in folders))
        keeper.refresh(Mirror(cover.original, cover.ours, "", only_files, cover.alias))
        with OwnFolder.opened(cover.ours) as ours:
            for name in ours.entries().keys() - {folder.name for folder in folders}:
                keeper.discard(cover.ours, name)
            for folder in folders:
                real = folder.resolve()
                if real not in cover.kept and self._may_take_from(real, keeper.uncopied):
                    is_covered = cover.original in real.parents
                    alias = cover.alias / real.relative_to(cover.original) if is_covered else None
                    keeper.refresh(Mirror(real, cover.ours, folder.name, UNKNOWN, alias))
                    continue
                keeper.discard(cover.ours, folder.name)
                # The user's link would be lost under the mount.
                if real != folder and ours.target(folder.name) != str(real):
                    ours.remove(folder.name)
                    ours.link(folder.name, str(real))


def _matching(listings: Mapping[Path, Sequence[str]], globs: str) -> list[Path]:
    """List the files in these folders that match any of the globs."""
    found = []
    for folder, names in listings.items():
        found += [folder / name for pattern in globs.split() for name in sorted(matching(names, pattern))]
    return found


def lock_of(root: Path) -> Path:
    """Return the file that is locked while a project's caches are refreshed. Its time is that of their last use."""
    return root.with_suffix(".lock")
