"""The packages in a `node_modules` or a virtual environment: whose each file is, and what each package needs."""

import base64
import csv
import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.declarations import Requirement, canonical, parse_requirement
from syncmill.workspaces.dependencies.listing import FOLDER, Listing, is_cache, walk

_IN_SITE_PACKAGES = regex(r"lib/python[^/]*/site-packages/[^/]+")
_NODE_PACKAGE = regex(r"(?:.*/)?node_modules/(@[^/]+/[^/]+|[^@/][^/]*)")
_NODE_STORES = (".bin", ".pnpm", ".store", ".bun")
_NODE_NEEDS = ("dependencies", "optionalDependencies", "peerDependencies")
_EXTRA = regex(r"""extra\s*==\s*["']([^"']+)""")
_NPM_RECORD = ".package-lock.json"


@dataclass
class Package:
    """An installed package, or a file or folder that lies among them with no metadata."""

    name: str
    place: str
    """The same for whatever replaces it."""
    paths: list[str]
    """Its files and folders, from the root of the dependency folder."""
    version: str = ""
    """Empty if no installer has described it."""
    needs: list[Requirement] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    """What the installer recorded of each file."""
    is_local: bool = False
    """It was installed from a folder, as the project itself is."""


class Packages:
    """The packages of one dependency folder."""

    def __init__(self, root: Path, listing: Listing) -> None:
        self.root = root
        is_node = root.name == "node_modules"
        found = _node_packages(root, listing) if is_node else python_packages(root, listing)
        self.by_place = {package.place: package for package in found}
        self._owners = {path: package for package in found for path in package.paths}
        # A file that is put into a package's folder is that package's too.
        for path, package in list(self._owners.items()):
            if top := _IN_SITE_PACKAGES.match(path):
                self._owners.setdefault(top[0], package)

    def owner(self, path: str) -> Package | None:
        while path and path not in self._owners:
            path = os.path.dirname(path)
        return self._owners.get(path)

    def is_as_installed(self, package: Package) -> bool:
        """False if a package was edited after its installer wrote it, as far as the installer's record can tell."""
        for path, recorded in package.hashes.items():
            file = self.root / path
            if file.is_file() and _hash(file) != recorded:
                return False
        folder = self.root / package.place
        record = self.root / _NPM_RECORD
        if f'"node_modules/{package.place}"' not in _text(record) or folder.is_symlink() or not folder.is_dir():
            return True
        # npm keeps no hashes of files, but writes its record last.
        installed = record.stat().st_mtime_ns
        own = (entry for name, entry in walk(str(folder)) if not is_cache(name) and "node_modules/" not in name)
        return all(entry.stat().st_mtime_ns <= installed for entry in own if entry.is_file(follow_symlinks=False))


def with_their_needs(wanted: Iterable[Requirement], folders: Sequence[Packages]) -> set[str]:
    """Name these packages and all that they need, by the metadata in these folders."""
    needs: dict[str, list[Requirement]] = {}
    for folder in folders:
        for package in folder.by_place.values():
            needs.setdefault(canonical(package.name), []).extend(package.needs)
    seen = set(wanted)
    pending = list(seen)
    while pending:
        requirement = pending.pop()
        for need in needs.get(canonical(requirement.name), ()):
            only_with = set(map(canonical, _EXTRA.findall(need.constraint)))
            if need not in seen and (not only_with or only_with & requirement.extras):
                seen.add(need)
                pending.append(need)
    return {canonical(requirement.name) for requirement in seen}


def _text(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            return path.read_text("utf-8-sig", "surrogateescape")
    return ""


def _hash(path: Path) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest())
    return "sha256=" + digest.decode().rstrip("=")


def _node_packages(root: Path, listing: Listing) -> list[Package]:
    packages = []
    for path, description in listing.items():
        found = _NODE_PACKAGE.fullmatch(f"node_modules/{path}")
        if not found or found[1] in _NODE_STORES or is_cache(path):
            continue
        name = found[1]
        if name.startswith(".") and description != FOLDER:  # an installer's own record
            continue
        package = Package(os.path.splitext(name)[0] if (root / path).is_file() else name, path, [path])
        # No package's name begins with a dot, though Prisma gives its client a manifest.
        if not name.startswith("."):
            manifest = _json(root / path / "package.json")
            link = os.readlink(root / path) if (root / path).is_symlink() else ""
            package.version = f"{manifest.get('version', '')}{link}"
            tables = [manifest[key] for key in _NODE_NEEDS if isinstance(manifest.get(key), dict)]
            package.needs = [Requirement(need) for table in tables for need in table]
        packages.append(package)
    return packages


def _json(path: Path) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(content := json.loads(_text(path)), dict):
            return content
    return {}


def python_packages(root: Path, listing: Iterable[str]) -> list[Package]:
    """List the packages among these paths of a virtual environment."""
    entries = [path for path in listing if _IN_SITE_PACKAGES.fullmatch(path) and not is_cache(path)]
    packages: dict[str, Package] = {}
    for path in entries:
        if path.endswith((".dist-info", ".egg-info")):
            package = _distribution(root, path)
            if other := packages.get(package.place):
                package.paths += other.paths
                package.version += other.version
            packages[package.place] = package
    owned = {top[0] for package in packages.values() for top in map(_IN_SITE_PACKAGES.match, package.paths) if top}
    for path in entries:
        if path not in owned:
            name = os.path.basename(path).partition(".")[0] or os.path.basename(path)
            packages.setdefault(canonical(name), Package(name, canonical(name), [])).paths.append(path)
    return list(packages.values())


def _distribution(root: Path, folder: str) -> Package:
    """Read what an installer has recorded of a Python package."""
    site, folder_name = os.path.split(folder)
    name, _, version = os.path.splitext(folder_name)[0].partition("-")
    origin = _text(root / folder / "direct_url.json")
    package = Package(name, canonical(name), [folder], f"{version} {origin}", is_local='"dir_info"' in origin)
    headers = _text(root / folder / "METADATA").partition("\n\n")[0]
    needs = map(parse_requirement, re.findall(r"^Requires-Dist:(.*)", headers, re.MULTILINE))
    package.needs = [need for need in needs if need]
    with suppress(csv.Error):
        for row in filter(None, csv.reader(_text(root / folder / "RECORD").splitlines())):
            path = os.path.normpath(os.path.join(site, row[0]))
            if path.startswith(("/", "..", f"{folder}/")) or is_cache(path) or (root / path).is_dir():
                continue
            package.paths.append(path)
            # Scripts and `.pth` files name the workspace, and are rewritten for another.
            names_the_workspace = not path.startswith(site) or path.endswith(".pth") or "editable" in path
            if row[1:] and row[1].startswith("sha256=") and not names_the_workspace:
                package.hashes[path] = row[1]
    return package
