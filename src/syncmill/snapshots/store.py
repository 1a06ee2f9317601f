"""A project's private git repository, which keeps every snapshot and candidate.

Its commits never have the user's history as a parent, so it stays whole whatever happens to that.
"""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.checkout import Checkout
from syncmill.system.git import Git, joined, repeat_option
from syncmill.system.letter_case import file_system_ignores_case
from syncmill.system.locks import Lock
from syncmill.system.text import path_name

IDENTITY = {
    "GIT_AUTHOR_NAME": "syncmill",
    "GIT_AUTHOR_EMAIL": "syncmill@localhost",
    "GIT_COMMITTER_NAME": "syncmill",
    "GIT_COMMITTER_EMAIL": "syncmill@localhost",
}
# Git's modes for what is no file.
ABSENT = "000000"
TREE = "040000"
GITLINK = "160000"
_FOLDERS = (TREE, GITLINK)
_NAMED_PATHS_MAX = 100


class Difference(NamedTuple):
    """How one path differs between two trees."""

    path: bytes
    old_mode: str
    new_mode: str
    new_object: str


class Size(NamedTuple):
    """The files that a change touches, and the lines that it adds and removes."""

    files: tuple[str, ...]
    added: int
    removed: int


class Directory(NamedTuple):
    """A folder in a tree, or a submodule of which it holds no files."""

    path: bytes
    is_submodule: bool


def repository_config(object_format: str) -> str:
    """Return the least that the `config` file of a new repository must hold."""
    return f"[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = {object_format}\n"


class Store:
    """The private repository of one project. It is created when it is first opened."""

    def __init__(self, project: Project) -> None:
        self.checkout = project.checkout
        self.logs_of = project.logs
        self.max_changed_bytes = project.settings.workspace.max_changed_bytes
        self.max_untracked_bytes = project.settings.workspace.max_untracked_bytes
        self.tell: Callable[[str], object] = lambda _: None
        """Tells the user of large untracked files, before a snapshot copies them."""
        self.directory = project.directory / "store.git"
        self.objects = self.directory / "objects"
        self._trees: dict[str, str] = {}
        self._directories: dict[str, list[Directory]] = {}
        self._differences: dict[tuple[str, str], list[Difference]] = {}
        self.alternates = self.objects / "info/alternates"
        self.git = Git(self.directory, {"GIT_DIR": self.directory, **IDENTITY}, ("core.quotePath=false",))
        if not (self.directory / "HEAD").exists():
            for name in ("objects/info", "objects/pack", "refs/runs", "scratch"):
                (self.directory / name).mkdir(parents=True, exist_ok=True)
            config = repository_config(self.checkout.object_format) + "[core]\nbare = true\n"
            files.replace(self.directory / "config", config.encode())
            files.replace(self.directory / "HEAD", b"ref: refs/heads/none\n")

    @cached_property
    def _git_ignores_case(self) -> bool:
        return Git(self.checkout.root).attempt("config", "--bool", "core.ignorecase").stdout.strip() == b"true"

    def ignores_case(self, work_tree: Path) -> bool:
        """True if git, or the file system, takes two spellings of a name in a working tree for one."""
        return file_system_ignores_case(work_tree) or self._git_ignores_case

    def in_use(self) -> Lock:
        """Hold off compaction, which removes objects that no ref leads to yet."""
        return Lock.wait(self.directory / "in-use", shared=True)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Make a temporary directory on the store's own file system."""
        with files.scratch_directory(self.directory / "scratch") as directory:
            yield directory

    def as_user(self, work_tree: Path, index: Path, source: Checkout | None = None, locks: Sequence[int] = ()) -> Git:
        """Return a git with the user's filters, line endings and excludes, which writes only to what is ours."""
        variables = {
            "GIT_DIR": (source or self.checkout).git_dir,
            "GIT_OBJECT_DIRECTORY": self.objects,
            "GIT_INDEX_FILE": index,
            "GIT_WORK_TREE": work_tree,
        }
        settings = (f"lfs.storage={self.directory / 'lfs'}", "lfs.skipdownloaderrors=true", "merge.renames=true")
        return Git(work_tree, variables, settings, locks)

    def commit(self, tree: str, message: str, *parents: str) -> str:
        """Commit a tree, or another commit's tree, and return the new commit."""
        commit = self.git.line("commit-tree", f"{tree}^{{tree}}", *repeat_option("-p", parents), "-m", message)
        if tree in self._trees:
            self._trees[commit] = self._trees[tree]
        return commit

    def write_tree(self, git: Git, *options: str) -> str:
        """Write the index of this git as a tree, and return the tree."""
        tree = git.line("write-tree", *options)
        return self._trees.setdefault(tree, tree)

    def tree(self, commit: str) -> str:
        if commit not in self._trees:
            self._trees[commit] = self.git.line("rev-parse", f"{commit}^{{tree}}")
        return self._trees[commit]

    def directories(self, commit: str) -> list[Directory]:
        """List the directories of a commit or a tree, each before those inside it."""
        tree = self.tree(commit)
        if tree not in self._directories:
            known = next(iter(self._directories), None)
            self._directories[tree] = self._derive_directories(known, tree) if known else self._list_directories(tree)
        return self._directories[tree]

    def _list_directories(self, tree: str) -> list[Directory]:
        rows = self.git.records("ls-tree", "-r", "-d", "-z", tree)
        return sorted(Directory(row.partition(b"\t")[2], row.startswith(b"160000")) for row in rows)

    def _derive_directories(self, known: str, tree: str) -> list[Directory]:
        """List a tree's directories by how it differs from a known one, which is quicker in a large repository."""
        differences = self.differences(known, tree, directories=True)
        before = {
            Directory(entry.path, entry.old_mode == GITLINK) for entry in differences if entry.old_mode in _FOLDERS
        }
        after = {
            Directory(entry.path, entry.new_mode == GITLINK) for entry in differences if entry.new_mode in _FOLDERS
        }
        if before == after:
            return self._directories[known]
        return sorted(set(self._directories[known]) - before | after)

    def retain(self, run_id: str, name: str, commit: str) -> None:
        """Keep a commit until its run is released. Call this before saving a record that names it."""
        if self.alternates.exists():
            self._own(commit)
        directory = self.directory / "refs/runs" / run_id
        directory.mkdir(exist_ok=True)
        files.replace(directory / name, f"{commit}\n".encode())

    def _own(self, commit: str) -> None:
        """Copy in what a commit only borrows from the user's repository, which may drop it."""
        marker = self.directory / "refs/owned"
        wanted = f"{commit}^{{tree}}\n"
        if marker.exists():
            wanted += f"^{marker.read_text().strip()}^{{tree}}\n"
        self.git("pack-objects", "-q", "--revs", "--window=0", str(self.objects / "pack/pack"), stdin=wanted.encode())
        files.replace(marker, f"{commit}\n".encode())

    def release(self, run_id: str) -> None:
        """Let go of a run's commits, so that compaction can remove them."""
        files.remove(self.directory / "refs/runs" / run_id)

    def differences(self, old: str, new: str, *, directories: bool = False) -> list[Difference]:
        """List the files that differ between two trees, and the directories too if asked."""
        # Several parts of a run ask about the same two trees. Both are ids, so the answer never changes.
        trees = self._trees.get(old, old), self._trees.get(new, new)
        if trees not in self._differences:
            self._differences[trees] = self._compare(*trees)
        found = self._differences[trees]
        return [entry for entry in found if directories or TREE not in (entry.old_mode, entry.new_mode)]

    def _compare(self, old: str, new: str) -> list[Difference]:
        fields = self.git.records("diff-tree", "-t", "-z", "--no-renames", old, new)
        differences = []
        for summary, path in zip(fields[::2], fields[1::2], strict=True):
            old_mode, new_mode, _, new_object, _ = summary.decode().removeprefix(":").split()
            differences.append(Difference(path, old_mode, new_mode, new_object))
        return differences

    def renames(self, old: str, new: str) -> dict[bytes, bytes]:
        """Map each renamed file to its former path."""
        fields = self.git.records("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", old, new)
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def size(self, old: str, new: str) -> Size:
        listed = self.git.records("diff-tree", "-r", "-z", "--no-renames", "--numstat", old, new)
        rows = [record.split(b"\t", 2) for record in listed]
        # A binary file has a dash for each count.
        return Size(
            files=tuple(path_name(path) for _, _, path in rows),
            added=sum(int(added) for added, _, _ in rows if added.isdigit()),
            removed=sum(int(removed) for _, removed, _ in rows if removed.isdigit()),
        )

    def patch(self, old: str, new: str, form: str = "--binary") -> bytes:
        return self.git("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", form, old, new)

    def overlay(self, tree: str, differences: Collection[Difference]) -> str:
        """Return a tree like this one, with some paths changed."""
        lines = (f"{entry.new_mode} {entry.new_object}\t".encode() + entry.path for entry in differences)
        with self.scratch() as scratch:
            git = self.as_user(scratch, scratch / "index")
            git("read-tree", tree)
            git("update-index", "-z", "--index-info", stdin=joined(lines))
            return self.write_tree(git)

    def write_blob(self, content: bytes) -> str:
        return self.git.line("hash-object", "-w", "--stdin", stdin=content)

    def export(self, tree: str, paths: Collection[bytes], destination: Path) -> None:
        """Write files as they would be in the user's checkout, so that a filter fails here and not there."""
        destination.mkdir()
        # Attributes on disk win over those in the index, while a filter may be a script in the checkout.
        changes_attributes = any(os.path.basename(path) == b".gitattributes" for path in paths)
        work_tree = destination if changes_attributes else self.checkout.root
        git = self.as_user(work_tree, destination.with_suffix(".index"))
        if len(paths) > _NAMED_PATHS_MAX:
            git("read-tree", tree)
        elif paths:  # an index of only these and their attributes, since a large tree is slow to read
            folders: set[Path] = set()
            for path in paths:
                folders.update(Path(os.fsdecode(path)).parents)
            attributes = [os.fsencode(folder / ".gitattributes") for folder in folders]
            pathspecs = [b":(literal)" + path for path in {*paths, *attributes}]
            entries = self.git("ls-tree", "-r", "-z", tree, "--", *pathspecs)
            git("update-index", "-z", "--index-info", stdin=entries)
        git("checkout-index", f"--prefix={destination}/", "-z", "--stdin", stdin=joined(paths))

    def compact(self) -> None:
        """Drop what no run needs, unless the store is in use. Packs that the user still has cost nothing."""
        lock = Lock.attempt(self.directory / "in-use")
        if lock is None:
            return
        with lock:
            shared = [pack.name for pack in self.objects.glob("pack/*.pack") if pack.stat().st_nlink > 1]
            for marker in self.objects.glob("pack/*.promisor"):
                marker.unlink()
            kept = [f"--keep-pack={name}" for name in shared]
            self.git("repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index", *kept)
            self.git("prune", "--expire=now")
            for leftover in (self.directory / "scratch").iterdir():
                files.remove(leftover)
