"""The ignored files that an install or a build has made in the checkout, and that the tests need.

They are known by their kind. Any other ignored file may be private, and is copied only if the user includes it.
"""

import os
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from syncmill.system.git import Git
from syncmill.system.manifests import entry_folders
from syncmill.system.regex import regex

_LOCKS = """Cargo.lock uv.lock poetry.lock package-lock.json pnpm-lock.yaml yarn.lock go.sum go.work
    go.work.sum""".split()
_VENDORED_BESIDE = ("go.mod", "go.work", "Cargo.toml", "composer.json", "Gemfile")
_METADATA = regex(r"(_*(scm_)?version_*\.pyi?|.+\.egg-info)")
_EXTENSION = regex(r".+\.(so|dylib)")
_PROTOBUF_STUB = regex(r".+(_pb2(_grpc)?\.pyi?|\.pb(\.gw)?\.go)")
_NATIVE_SOURCES = """*.c *.cc *.cpp *.cxx *.h *.hh *.hpp *.inc *.pyx *.pxd *.pxi *.tp *.rs *.f *.f90 *.cu *.m *.S *.zig
    *setup.py *Cargo.toml *Cargo.lock *CMakeLists.txt *meson.build""".split()
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.py")
_NO_SOURCE = regex(r"(^|/)(tests?|__tests__|docs?)/|\.(test|spec)\.\w+$|\.md$")


class Build(NamedTuple):
    """An ignored file or folder that was compiled from some of the project's files."""

    name: str
    folder: str
    """The folder that holds its sources."""
    patterns: tuple[str, ...]
    """Its sources within that folder, as git's pathspecs."""

    @property
    def is_extension(self) -> bool:
        return bool(_EXTENSION.fullmatch(self.name))

    def sources(self, root: Path) -> list[str]:
        """List its sources in a checkout or a workspace."""
        pathspecs = [os.path.join(self.folder, pattern) for pattern in self.patterns]
        listed = Git(root).attempt("ls-files", "-z", "-co", "--exclude-standard", "--", *pathspecs).stdout
        names = {os.fsdecode(name) for name in listed.split(b"\0")[:-1]}
        names = {name for name in names if (root / name).is_file()}
        if self.patterns == ("*",):
            names = {name for name in names if not _NO_SOURCE.search(name.removeprefix(self.folder))}
        return sorted(names - {"syncmill.toml"})

    def is_outdated(self, root: Path) -> bool:
        """True if the user has changed a source since the build."""
        built = root / self.name
        newest = max(path.lstat().st_mtime_ns for path in (built, *built.rglob("*")))
        return any((root / name).stat().st_mtime_ns > newest for name in self.sources(root))

    def fits(self, root: Path, workspace: Path) -> bool:
        """True if a workspace has the sources that the checkout's build was made from."""
        names = self.sources(root)
        return names == self.sources(workspace) and have_same_content(root, workspace, names)


class Generated(NamedTuple):
    """What a checkout has of each kind."""

    inputs: list[str]
    """Lock files, vendored packages and a package's version and metadata. No change to the code outdates them."""
    builds: list[Build]


def have_same_content(first: Path, second: Path, names: Sequence[str]) -> bool:
    """True if these files are the same in two folders."""
    try:
        return all((first / name).read_bytes() == (second / name).read_bytes() for name in names)
    except OSError:
        return False


def find_generated(root: Path, ignored: Collection[str], manifests: Collection[str]) -> Generated:
    """Pick the generated ones among a checkout's ignored paths."""
    found = Generated([], [])
    for name in ignored:
        folder, base = os.path.split(name)
        if (root / name).is_symlink():
            continue
        vendors = base == "vendor" and any((root / folder / manifest).exists() for manifest in _VENDORED_BESIDE)
        if vendors or base in _LOCKS or _METADATA.fullmatch(base):
            found.inputs.append(name)
        elif _EXTENSION.fullmatch(base):
            found.builds.append(Build(name, _project_around(name, manifests), tuple(_NATIVE_SOURCES)))
        elif _PROTOBUF_STUB.fullmatch(base):
            found.builds.append(Build(name, "", ("*.proto",)))
    for manifest in manifests:
        folder, base = os.path.split(manifest)
        if base == "package.json":
            outputs = {os.path.join(folder, name) for name in entry_folders(root / manifest)}
            found.builds.extend(Build(name, folder, ("*",)) for name in sorted(outputs) if name in ignored)
    return found


def _project_around(name: str, manifests: Collection[str]) -> str:
    """Return the folder of the nearest Python project that holds a file, or else the root."""
    for folder in PurePosixPath(name).parents[:-1]:
        if any(str(folder / manifest) in manifests for manifest in _PYTHON_MANIFESTS):
            return str(folder)
    return ""
