"""Calling git's plumbing, unaffected by the settings that would change its output or run hooks."""

import os
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

OLDEST = (2, 38)  # for `merge-tree --write-tree`

_PINNED = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.safecrlf=false",
    "core.ignoreStat=false",
    "core.untrackedCache=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "commit.gpgsign=false",
    "i18n.commitEncoding=UTF-8",
    "checkout.workers=0",
    "color.ui=never",
)

# What a hook or an alias leaves behind to steer git to another repository, or to change a diff.
_ROUTING = frozenset(
    "GIT_" + name
    for name in (
        *("DIR", "COMMON_DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "INDEX_FILE", "PREFIX", "NAMESPACE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "SHALLOW_FILE"),
        *("GRAFT_FILE", "CONFIG", "DIFF_OPTS", "EXTERNAL_DIFF", "LITERAL_PATHSPECS", "GLOB_PATHSPECS"),
        *("NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
    )
)


_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en"}
# The process groups of the git calls now under way.
_running: set[int] = set()


def abort_running_git() -> None:
    """End our git processes and their filters, one of which may hang."""
    for group in list(_running):
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGTERM)


class GitFailed(Problem):
    """A git command failed. `complaint` is all that it wrote on stderr."""

    def __init__(self, command: str, complaint: str) -> None:
        super().__init__(
            f"git {command} failed: {one_line(complaint, 400)}",
            "Check that `git status` works in this checkout, and that the disk has room.",
        )
        self.complaint = complaint


def unrouted_environment() -> dict[str, str]:
    """Return our environment without the variables that would steer git to another repository."""
    return {name: value for name, value in os.environ.items() if name not in _ROUTING}


class Git:
    """Git in one directory with fixed variables and settings. Input and output are bytes."""

    def __init__(
        self,
        directory: Path,
        variables: Mapping[str, str | Path] | None = None,
        settings: Sequence[str] = (),
        locks: Sequence[int] = (),
    ) -> None:
        self.directory = directory
        self._variables = dict(variables or {})
        self._settings = settings
        self._locks = locks

    def using(self, **variables: str | Path) -> "Git":
        """Return this git with more variables."""
        return Git(self.directory, self._variables | variables, self._settings, self._locks)

    def within(self, work_tree: Path) -> "Git":
        """Return this git for another working tree."""
        return Git(work_tree, self._variables | {"GIT_WORK_TREE": work_tree}, self._settings, self._locks)

    def invocation(self, *arguments: str | bytes) -> tuple[list[str | bytes], dict[str, str]]:
        """Return the command line and the environment for a call that is about to be made, and log it."""
        pinned = repeat_option("-c", [*_PINNED, *self._settings])
        variables = {name: str(value) for name, value in self._variables.items()}
        environment = unrouted_environment() | _QUIET | variables
        debug.log_command("git", ["git", *arguments], self.directory, environment)
        return ["git", *pinned, *arguments], environment

    def attempt(self, *arguments: str | bytes, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Run git, and return its result even if it fails."""
        argv, environment = self.invocation(*arguments)
        started = time.monotonic()
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=self.directory,
                env=environment,
                # A first Ctrl-C must not reach the git that is saving an agent's edits.
                start_new_session=True,
                pass_fds=self._locks,
            )
        except FileNotFoundError as error:
            if error.filename != "git":
                raise
            raise Problem("git is not installed", "Install git 2.38 or later.") from None
        with process:
            try:
                _running.add(process.pid)
                stdout, stderr = process.communicate(stdin)
            except KeyboardInterrupt:
                abort_running_git()
                raise
            finally:
                _running.discard(process.pid)
        if process.returncode < 0 and not stderr:
            stderr = f"it was ended by {signal.Signals(-process.returncode).name}".encode()
        if debug.ENABLED:
            complaint = stderr.decode(errors="replace").strip()
            ending = f"exit {process.returncode} after {time.monotonic() - started:.3f} s {complaint}"
            debug.log("git", "%s: %s", os.fsdecode(arguments[0]), ending.rstrip())
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def __call__(self, *arguments: str | bytes, stdin: bytes = b"") -> bytes:
        """Run git and return its output, or raise `GitFailed`."""
        done = self.attempt(*arguments, stdin=stdin)
        if done.returncode:
            raise GitFailed(os.fsdecode(arguments[0]), done.stderr.decode(errors="replace"))
        return done.stdout

    def line(self, *arguments: str | bytes, stdin: bytes = b"") -> str:
        """Return the output as text, without its last newline."""
        return os.fsdecode(self(*arguments, stdin=stdin)).removesuffix("\n")

    def records(self, *arguments: str | bytes, stdin: bytes = b"") -> list[bytes]:
        """Return the records that a command given `-z` prints."""
        return self(*arguments, stdin=stdin).split(b"\0")[:-1]

    def resolve(self, revision: str) -> str | None:
        """Return the id of the object that a revision names, if there is one."""
        return self.attempt("rev-parse", "-q", "--verify", revision).stdout.decode().strip() or None


def joined(records: Iterable[bytes]) -> bytes:
    """Join records for the input of a command given `-z`."""
    return b"".join(record + b"\0" for record in records)


def repeat_option(option: str, values: Iterable[str]) -> list[str]:
    """Put an option before each value, as in `-p A -p B`."""
    words = []
    for value in values:
        words += [option, value]
    return words


def merge_files(*sides: Path, labels: Sequence[str] = ()) -> tuple[bytes | None, bool]:
    """Merge ours, base and theirs; say whether that was clean. Binary files give None."""
    merged = Git(sides[0].parent).attempt("merge-file", "-p", *repeat_option("-L", labels), *map(str, sides))
    # The exit code is the number of conflicts, up to 127.
    if not 0 <= merged.returncode < 128:
        return None, False
    return merged.stdout, merged.returncode == 0


def require_recent_git() -> str:
    """Return git's version, or refuse if it is too old."""
    version = Git(Path("/")).line("version").split()[2]
    major_and_minor = tuple(int(part) for part in version.split(".")[:2])
    if major_and_minor < OLDEST:
        raise Problem(f"git {version} is too old", "Install git 2.38 or later.")
    return version


def rows_with(rows: bytes, texts: Iterable[bytes]) -> list[bytes]:
    """List the rows of a listing that hold one of the texts. Each row has a NUL before and after it.

    In a large repository, a look at each row would be slow.
    """
    found = set()
    for text in texts:
        position = rows.find(text)
        while position >= 0:
            end = rows.index(b"\0", position)
            found.add(rows[rows.rindex(b"\0", 0, position) + 1 : end])
            position = rows.find(text, end)
    return sorted(found)
