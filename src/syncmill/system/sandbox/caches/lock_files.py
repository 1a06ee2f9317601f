"""Finding in a package manager's cache the entries that a project's lock file names.

These caches are too large to take whole, or give no sign of a new entry. A path that ends in `/` is a folder.
"""

import base64
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from syncmill.system.manifests import read_text
from syncmill.system.regex import regex

_INTEGRITY = regex(r"\b(sha512|sha256|sha1)-([A-Za-z0-9+/]{26,}=*)")
_YARN_RESOLUTION = regex(r'(?m)^  resolution: "(@?[^@"]+)@(?:npm:([^":]+))?')
_YARN_ARCHIVE = regex(r"(.+)-[0-9a-f]{10}-\w+\.zip")
_YARN_OTHER_PROTOCOL = regex(r"-(?:patch|https?|file|git|github|exec)$")
_GO_MODULE = regex(r"(?m)^(\S+) v")
_GO_TOOLCHAIN = "golang.org/toolchain"


def for_npm(project: Path, cache: Path) -> Iterator[str]:
    """Yield each locked tarball. npm finds one by its hash alone, with no index."""
    for name in ("package-lock.json", "npm-shrinkwrap.json"):
        for algorithm, encoded in _INTEGRITY.findall(read_text(project / name)):
            with suppress(ValueError):
                digest = base64.b64decode(encoded).hex()
                yield f"_cacache/content-v2/{algorithm}/{digest[:2]}/{digest[2:4]}/{digest[4:]}"


def for_yarn(project: Path, cache: Path) -> Iterator[str]:
    """Yield the archive of each package that Yarn 2 or later has locked, such as `@a-b-npm-1.0.0-HASH-10c0.zip`."""
    wanted = set()
    for name, version in _YARN_RESOLUTION.findall(read_text(project / "yarn.lock")):
        wanted.add(name.replace("/", "-") + (f"-npm-{version}" if version else ""))
    if wanted and cache.is_dir():
        for name in os.listdir(cache):
            found = _YARN_ARCHIVE.fullmatch(name)
            if found and _YARN_OTHER_PROTOCOL.sub("", found[1]) in wanted:
                yield name


def for_yarns_global_folder(project: Path, folder: Path) -> Iterator[str]:
    return (f"cache/{name}" for name in for_yarn(project, folder / "cache"))


def for_go(project: Path, cache: Path) -> Iterator[str]:
    """Yield the folder with the downloads of each module that the project sums. Go unpacks them by itself."""
    modules = {_GO_TOOLCHAIN}
    for name in ("go.sum", "go.work.sum"):
        modules.update(_GO_MODULE.findall(read_text(project / name)))
    for module in modules:
        escaped = re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", module)
        yield f"cache/download/{escaped}/@v/"
