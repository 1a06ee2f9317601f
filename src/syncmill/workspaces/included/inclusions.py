"""Working out which of the user's ignored files a workspace gets."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from syncmill.state.project import Project
from syncmill.system.git import Git
from syncmill.system.regex import regex
from syncmill.workspaces.environment.redirect import mentioned_databases
from syncmill.workspaces.included import search
from syncmill.workspaces.included.local_files import loaded_paths, local_patterns, may_load_others
from syncmill.workspaces.included.patterns import Pattern

_TEXT_MAX_BYTES = 1 << 20
_DOTENV = regex(r"\.env(\..*)?")


def find_included(project: Project, copied: Sequence[str]) -> list[str]:
    """List the ignored files, links and empty folders for a workspace, but for those in the `copied` folders."""
    if not project.lends_ignored_files:
        return []
    root = project.checkout.root
    lines = local_patterns(root)
    listing = search.list_matches(root, lines)
    local = _contents(root, listing.untracked, [Pattern(line) for line in lines])
    wanted = [*local, *_named(project, listing.repositories)]
    wanted += _loaded(root, [*listing.tracked, *local])
    wanted += _linked(root, wanted)
    settings = [read_text(root / name) or "" for name in wanted if "env" in os.path.basename(name)]
    wanted += mentioned_databases([*os.environ.values(), *settings], root)

    already_there = tuple(f"{name}/" for name in copied)
    wanted = [name for name in wanted if not f"{name}/".startswith(already_there)]
    # What git does not ignore is in the snapshot, unless it is an empty folder.
    ignored = search.ignored_among(root, listing.repositories, wanted)
    return sorted({name for name in wanted if name in ignored or is_folder(root / name)})


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def read_text(path: Path) -> str | None:
    """Return the text of a file, or None if it is large, binary or unreadable. `os.fsencode` gives its bytes back."""
    try:
        if not path.is_file() or path.stat().st_size > _TEXT_MAX_BYTES:
            return None
        content = path.read_bytes()
    except OSError:
        return None
    return None if b"\0" in content else os.fsdecode(content)


def _patterns(project: Project) -> list[Pattern]:
    """Return the patterns of `workspace.include` and of the file `.worktreeinclude`."""
    lines = [*project.settings.workspace.include, *project.loaded.include_lines]
    return [Pattern(line.rstrip()) for line in lines if line.strip() and not line.startswith("#")]


def _named(project: Project, repositories: Sequence[str]) -> list[str]:
    """List all that the user's patterns name and git does not track."""
    patterns = _patterns(project)
    if not patterns:
        return []
    root = project.checkout.root
    return _contents(root, search.find_untracked(root, repositories, patterns), patterns)


def _contents(root: Path, paths: Iterable[str], patterns: Sequence[Pattern]) -> list[str]:
    names: list[str] = []
    for path in paths:
        names += search.contents(root, path, patterns)
    return names


def _loaded(root: Path, names: Sequence[str]) -> list[str]:
    """List the files of the checkout that these import, and those that they import in turn."""
    waiting = [name for name in names if may_load_others(name)]
    seen = set(waiting)
    found = []
    while waiting:
        for name in _loaded_by(root, waiting.pop()):
            if name not in seen:
                seen.add(name)
                found.append(name)
                if may_load_others(name) or name.endswith(".txt"):
                    waiting.append(name)
    return found


def _loaded_by(root: Path, name: str) -> Iterator[str]:
    text = read_text(root / name) or ""
    for written in loaded_paths(name, text.removeprefix("\ufeff")):
        path = Path(os.path.normpath((root / name).parent / os.path.expanduser(written)))
        # Instructions need no approval, so they cannot ask for the checkout's secrets.
        if name.endswith((".md", ".mdc", ".txt")) and _DOTENV.fullmatch(path.name):
            continue
        if path.is_relative_to(root) and ".git" not in path.relative_to(root).parts and os.path.isfile(path):
            yield str(path.relative_to(root))


def _linked(root: Path, names: Sequence[str]) -> list[str]:
    """List what the links among these lead to within the checkout, and so on for the links in that."""
    waiting = list(names)
    targets = {"."}
    found = []
    while waiting:
        target = search.link_within(root, waiting.pop())
        if target is not None and target not in targets:
            targets.add(target)
            inside = list(search.contents(root, target, []))
            found += inside
            waiting += inside
    return found


def _repositories(root: Path) -> list[str]:
    return search.list_matches(root, []).repositories


def included_but_not_ignored(project: Project) -> list[str]:
    """List the files that the user includes and git does not ignore, so that every snapshot holds them."""
    if not _patterns(project):
        return []
    root = project.checkout.root
    repositories = _repositories(root)
    named = [name for name in _named(project, repositories) if not is_folder(root / name)]
    ignored = search.ignored_among(root, repositories, named)
    return [name for name in named if name not in ignored]


def unmatched_patterns(project: Project) -> list[str]:
    """List the lines of `workspace.include` and `.worktreeinclude` that match nothing in the checkout."""
    root = project.checkout.root
    patterns = [pattern for pattern in _patterns(project) if not pattern.is_negated]
    if not patterns:
        return []
    repositories = _repositories(root)
    unmatched = [pattern for pattern in patterns if not search.find_untracked(root, repositories, [pattern])]
    return [pattern.line for pattern in unmatched if not _matches_a_tracked_file(root, repositories, pattern)]


def _matches_a_tracked_file(root: Path, repositories: Sequence[str], pattern: Pattern) -> bool:
    for repository in repositories:
        tracked = Git(root / repository).attempt("ls-files", "-z").stdout.split(b"\0")[:-1]
        if any(search.is_taken([pattern], repository + os.fsdecode(name)) for name in tracked):
            return True
    return False
