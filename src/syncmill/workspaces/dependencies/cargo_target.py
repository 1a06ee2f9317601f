"""Cargo's `target` folders, in which only other people's crates stay built from one attempt to the next."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from syncmill.system.regex import regex
from syncmill.workspaces.dependencies.listing import walk

# Cargo names all that it builds for one unit of work with the same hash.
_UNIT = regex(r"(.+)-([0-9a-f]{16})(?:\..+)?")
_PARTS = (".fingerprint", "build", "deps")
BOOKKEEPING = (".rustc_info.json", ".cargo-lock")
"""What any Cargo command may write, though it builds nothing."""


def target_folders(tracked: Collection[str]) -> list[str]:
    """Name the `target` beside each Cargo.toml, unless it has tracked files."""
    manifests = [path for path in tracked if os.path.basename(path) == "Cargo.toml"]
    targets = [os.path.join(os.path.dirname(path), "target") for path in manifests]
    suspects = [f"{path}/" for path in tracked if "target" in path]
    return [target for target in targets if not any(path.startswith(f"{target}/") for path in suspects)]


def own_files(target: Path, workspace: Path) -> list[Path]:
    """List all in a `target` that is not the build of a third-party crate. A folder stands for what it holds."""
    if not os.path.lexists(target):
        return []
    kept: set[Path] = set()
    for fingerprints in (*target.glob("*/.fingerprint"), *target.glob("*/*/.fingerprint")):
        try:
            kept.update(_third_party(fingerprints.parent, workspace))
        except OSError:  # it is not as Cargo left it, so none of it is trusted
            continue
    folders = {parent for path in kept for parent in path.parents}
    # Backup tools skip a folder that has this file, and Cargo writes it only once.
    return list(_others(target, kept | {target / "CACHEDIR.TAG"}, folders | {target}))


def _others(path: Path, kept: set[Path], folders: set[Path]) -> Iterator[Path]:
    if path in folders and path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            yield from _others(child, kept, folders)
    elif path not in kept:
        yield path


def _third_party(profile: Path, workspace: Path) -> Iterator[Path]:
    """Yield the files and folders of one profile that belong to packages with no source in the project."""
    units: dict[str, list[Path]] = {}
    for part in _PARTS:
        for path in (profile / part).glob("*"):
            if found := _UNIT.fullmatch(path.name):
                units.setdefault(found[2], []).append(path)
    packages: dict[str, list[Path]] = {}
    touched = set()
    for fingerprint in (profile / ".fingerprint").iterdir():
        if found := _UNIT.fullmatch(fingerprint.name):
            packages.setdefault(found[1], []).extend(units[found[2]])
            if _was_touched(fingerprint, units[found[2]]):
                touched.add(found[1])
    for name, paths in packages.items():
        rules = [rule for path in paths for rule in (path, *path.glob("*.d")) if rule.suffix == ".d"]
        if name not in touched and rules and all(_is_foreign(rule, profile, workspace) for rule in rules):
            yield from paths


def _was_touched(fingerprint: Path, paths: list[Path]) -> bool:
    """True if a unit has a file that is newer than its fingerprint, which Cargo writes last."""
    finished = max((path.lstat().st_mtime_ns for path in fingerprint.iterdir()), default=0)
    for path in paths:
        inside = [entry.path for _, entry in walk(str(path))] if path.is_dir() else [str(path)]
        if any(os.lstat(file).st_mtime_ns > finished for file in inside):
            return True
    return False


def _is_foreign(rule: Path, profile: Path, workspace: Path) -> bool:
    """True if the sources in a dependency file of rustc's are unchanged, and vendored or outside the project."""
    lines = os.fsdecode(rule.read_bytes()).splitlines()
    sources = [Path(line[:-1].replace("\\ ", " ")) for line in lines if line.endswith(":") and line[0] != "#"]
    sources = [source for source in sources if not source.is_relative_to(profile)]
    built = rule.stat().st_mtime_ns
    for source in sources:
        # Cargo gives a path from the project's root for the project's own crates.
        if not source.is_absolute() or not source.exists() or source.stat().st_mtime_ns > built:
            return False
        is_own = source.is_relative_to(workspace)
        if is_own and not any((folder / ".cargo-checksum.json").exists() for folder in source.parents):
            return False
    return bool(sources)
