"""The files outside a project that its gate is known to use, so that no pass is reused after they change."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.system import commandline
from syncmill.system.process import find_program
from syncmill.system.regex import regex

_FILES_MAX = 20_000
_SEARCH_PATH = regex(r"\w+PATH|PERL5LIB|RUBYLIB|R_LIBS\w*")
# Go's modules never change, and a terminal's manuals and a desktop's folders are no concern of a test.
_NOT_READ = regex(r"GOPATH|MANPATH|INFOPATH|FPATH|CDPATH|XDG_\w+")
_SKIPPED = (".git", "__pycache__")

FileState = tuple[str, int, int]


def outside_files(root: Path, commands: Sequence[str], site_packages: Sequence[Path]) -> list[FileState] | None:
    """List the gate's programs, and all that lies on its search paths, each with its size and time.

    Return None if that is too much to look at for each gate.
    """
    named: list[Path] = []
    searched = [*_on_search_paths(os.environ, root), *_editable_installs(site_packages)]
    for command in commands:
        variables, argv = commandline.split(command)
        searched += _on_search_paths(variables, root)
        program = None if "/" in argv[0] else find_program(argv[0], root, os.environ)
        named += [root / word for word in (program or "", *argv) if word.startswith(("/", "../"))]

    found = [_state(str(path)) for path in named if os.path.isfile(path)]
    for path in dict.fromkeys(Path(os.path.realpath(path)) for path in searched):
        # A path into the checkout leads to the workspace, whose files the key has already.
        if path.is_relative_to(root):
            continue
        for file in _files(path):
            found.append(_state(file))
            if len(found) > _FILES_MAX:
                return None
    return sorted(found)


def _on_search_paths(variables: Mapping[str, str], root: Path) -> Iterator[Path]:
    for name, value in variables.items():
        if _SEARCH_PATH.fullmatch(name) and not _NOT_READ.fullmatch(name):
            yield from (root / entry for entry in value.split(os.pathsep) if entry)


def _editable_installs(site_packages: Sequence[Path]) -> Iterator[Path]:
    """Yield the folders that `.pth` files add to Python's path, but for other installations."""
    for folder in site_packages:
        for pointer in folder.glob("*.pth"):
            with suppress(OSError):
                lines = os.fsdecode(pointer.read_bytes()).splitlines()
                yield from (Path(line) for line in lines if line.startswith("/") and not line.endswith("-packages"))


def _files(path: Path) -> Iterator[str]:
    if os.path.isfile(path):
        yield str(path)
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in _SKIPPED]
        yield from (os.path.join(parent, name) for name in names)


def _state(path: str) -> FileState:
    with suppress(OSError):
        status = os.stat(path)
        return path, status.st_size, status.st_mtime_ns
    return path, 0, 0
