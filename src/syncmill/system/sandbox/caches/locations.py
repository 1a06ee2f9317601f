"""Finding the user's own caches, also where their variables or settings files have moved them."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from syncmill.system.manifests import read_text
from syncmill.system.sandbox.caches.tools import Tool

# The user's own settings files that can move a cache: each with its key, and the variable that means the same.
_IN_THE_HOME = (
    (".npmrc", "cache", "npm_config_cache"),
    (".npmrc", "store-dir", "pnpm_config_store_dir"),
    (".yarnrc", "cache-folder", "YARN_CACHE_FOLDER"),
    (".yarnrc.yml", "globalFolder", "YARN_GLOBAL_FOLDER"),
    (".m2/settings.xml", r"\s*<localRepository", "-Dmaven.repo.local"),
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
    ("ccache/ccache.conf", "cache_dir", "CCACHE_DIR"),
)
_IN_THE_PROJECT = (
    (".npmrc", "cache", "npm_config_cache"),
    (".yarnrc", "cache-folder", "YARN_CACHE_FOLDER"),
    ("uv.toml", "cache-dir", "UV_CACHE_DIR"),
)
_MACOS_SETTINGS_FOLDERS = ("Library/Application Support", "Library/Preferences")

CARRIERS = {"-Dmaven.repo.local": "MAVEN_OPTS", "-Dsbt.ivy.home": "SBT_OPTS"}
"""The variable that hands each of these properties to Java."""


class Locations:
    """Tells where one user's caches are."""

    def __init__(self, environment: Mapping[str, str], checkout: Path) -> None:
        self._environment = environment
        self._checkout = checkout
        self.home = Path.home()
        self.general = self._named("XDG_CACHE_HOME") or self.home / ".cache"
        """The XDG cache folder."""
        self._moved = dict(self._moved_by_settings())

    def spellings(self, variable: str) -> list[str]:
        """List the names under which the user has set a variable. npm and its kin take any case."""
        names = {variable, variable.upper(), variable.lower()}
        if variable.startswith("pnpm_config_"):  # an older pnpm reads npm's
            names |= {name[1:] for name in names}
        return [name for name in sorted(names, reverse=True) if self._environment.get(name)]

    def chosen(self, variable: str) -> Path | None:
        """Return where the user has moved a cache. A relative path is one within whichever copy a command runs in."""
        values = [self._environment[name] for name in self.spellings(variable)]
        if variable in CARRIERS:
            values += re.findall(rf"{variable}=(\S+)", self._environment.get(CARRIERS[variable], ""))
        values += filter(None, [self._moved.get(variable)])
        if not values:
            return None
        first = re.split("[:,]", values[0])[0] if variable in ("GOPATH", "CONDA_PKGS_DIRS") else values[0]
        return Path(os.path.expanduser(first))

    def of(self, tool: Tool) -> Path | None:
        """Return where a tool has the user's cache, whether or not that exists."""
        if chosen := self.chosen(tool.variable):
            return chosen
        start, _, rest = tool.place.partition("/")
        return self._start(start) / rest if start else None

    def _start(self, name: str) -> Path:
        is_mac = sys.platform == "darwin"
        data = self._named("XDG_DATA_HOME")
        platforms_own = self.home / "Library/Caches" if is_mac else self.general
        match name:
            case "$XDG":
                return self.general
            case "$CACHE":
                return platforms_own
            case "$DATA":
                return data or self.home / ".local/share"
            case "$BUN_INSTALL":
                return self._named("BUN_INSTALL") or (self._named("XDG_CACHE_HOME") or self.home) / ".bun"
            case "$GOPATH":
                return self.chosen("GOPATH") or self.home / "go"
            case "$PNPM_HOME":
                default = data or self.home / ("Library" if is_mac else ".local/share")
                return self._named("PNPM_HOME") or default / "pnpm"
            case "$PNPM_CACHE":
                return self._named("XDG_CACHE_HOME") or platforms_own
        return self.home

    def _named(self, variable: str) -> Path | None:
        value = self._environment.get(variable, "")
        return Path(value) if os.path.isabs(value) else None

    def _moved_by_settings(self) -> Iterator[tuple[str, str]]:
        """Yield each cache that was moved without its variable, as that variable and the folder. The last counts."""
        data = self._named("XDG_DATA_HOME")
        if data and (data / "yarn/berry").is_dir():
            yield "YARN_GLOBAL_FOLDER", str(data / "yarn/berry")
        if (self.home / ".ccache").is_dir():
            yield "CCACHE_DIR", str(self.home / ".ccache")
        settings = self._named("XDG_CONFIG_HOME") or self.home / ".config"
        places = [(self.home, _IN_THE_HOME), (settings, _IN_THE_SETTINGS_FOLDER)]
        places += [(self.home / name, _IN_THE_SETTINGS_FOLDER) for name in _MACOS_SETTINGS_FOLDERS]
        for folder, settings_files in places:
            for name, key, variable in settings_files:
                if value := _setting(folder / name, key):
                    yield variable, value
        # A repository can keep a cache in itself. It cannot name a folder of the user's for us to copy from.
        for name, key, variable in _IN_THE_PROJECT:
            value = _setting(self._checkout / name, key)
            if value and not value.startswith(("/", "~", "$")):
                yield variable, value


def _setting(file: Path, key: str) -> str:
    text = re.sub(r"(?s)<!--.*?-->", "", read_text(file))
    found = text and re.search(rf"""(?m)^{key}[ \t=:>]+["']?([^"'#<\n]+)""", text)
    return re.sub(r"^\$\{(HOME|user\.home)\}", "~", found[1].strip()) if found else ""
