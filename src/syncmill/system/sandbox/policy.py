"""The sandbox policy, which says what a command may read and write, and running a command under it."""

import os
import re
from collections.abc import AsyncIterator, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol, Self

from syncmill.system import debug, files, process
from syncmill.system.regex import regex
from syncmill.system.sandbox.caches.cover import Cover
from syncmill.system.sandbox.homes.home import Home
from syncmill.system.sandbox.paths import within
from syncmill.system.sandbox.secret_variables import matches
from syncmill.system.sandbox.sockets import bound_sockets, system_sockets

# These would load code into the sandbox's own program, before it has confined anything.
_LOADER_VARIABLE = regex(r"(LD|DYLD|GCONV|GLIBC)_\w+|LOCPATH|NLSPATH")
_TEMPORARY_VARIABLES = ("TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR", "JUST_TEMPDIR")
# A test's `tmux kill-server` would reach the user's own.
_WITHHELD = ("TMUX", "TMUX_PANE", "TMUX_TMPDIR")


class Entry(NamedTuple):
    """What a backend adds to a command, to start it inside the sandbox."""

    arguments: list[str]
    """They go between the backend's program and the command."""
    variables: Mapping[str, str] = {}
    """They go over the command's own."""


class SandboxBackend(Hashable, Protocol):
    """A program that enforces a policy, when it is put in front of a command."""

    NAME: ClassVar[str]
    """The program's name on PATH."""
    INSTALL_HINT: ClassVar[str]
    """What to do if it is missing or does not work."""
    REFUSED_WRITE: ClassVar[str]
    """A part of the error that a command gets for a write that is not allowed."""
    TEMPORARY_INSIDE: ClassVar[Path | None]
    """The short path at which a command finds its temporary folder. None if the backend cannot move a folder."""

    program: str

    def __init__(self, program: str) -> None: ...

    def probe_arguments(self) -> list[str]:
        """Return the arguments for a sandbox with nothing writable, to try whether it starts."""

    def nested_probe_arguments(self) -> list[str]:
        """Return the arguments for a sandbox like the one that an agent's CLI would start inside ours."""

    def enter(
        self, policy: "SandboxPolicy", directory: Path, texts: Sequence[str]
    ) -> AbstractAsyncContextManager[Entry]:
        """Prepare for one command, and yield what to add to it. `texts` are all that it is told."""

    def start_failure(self, output: str) -> str | None:
        """Return why the command did not start, if its whole output is this program's own complaint."""


@dataclass(frozen=True)
class SandboxPolicy:
    """What the commands of one workspace may do. The default policy is off, and limits nothing."""

    enabled: bool = False
    backend: SandboxBackend | None = None
    """What enforces the policy, if this machine has anything that can."""
    writable: Sequence[Path] = ()
    """The workspace, and what the user has allowed."""
    caches: Sequence[Path] = ()
    """The project's own caches, which are writable too."""
    cache_covers: Sequence[Cover] = ()
    """Those of them that take the place of a folder of the user's, where the backend can mount."""
    read_only: Sequence[Path] = ()
    """Readable and read-only wherever they lie, unless they are within `writable`."""
    hidden: Sequence[Path] = ()
    """Real paths of files, folders and sockets that can be neither read nor used. The innermost rule decides."""
    visible: Sequence[Path] = ()
    """What can be read though it lies within `hidden`. So can `writable`, `caches` and `homes`."""
    stand_ins: Mapping[Path, bytes] = field(default_factory=dict)
    """For some `hidden` files, the content without its secrets. A backend that can mount shows that instead."""
    withheld: Mapping[str, str | None] = field(default_factory=dict)
    """The variables that `without_secrets` takes away, each with the harmless value that it leaves, if any."""
    sockets: Sequence[Path] = ()
    """Real paths of the Unix sockets, or folders of them, that may be used, besides those within `writable`.

    Every other socket is closed. A backend that has no rule for that covers each of `closed_sockets()`.
    """
    has_network: bool = True
    """False if a command may reach nothing but its own loopback."""
    runs_strangers_code: bool = False
    """True if the code is by someone without write access. Nobody is then advised to show it what is hidden."""
    homes: Sequence[Home] = ()
    variables: dict[str, str] = field(default_factory=dict)
    """Variables that help programs work inside. They belong beneath the user's own."""
    scratch: Path | None = None
    """A folder for the backend's own use, which it may empty for each command."""
    covered: Path | None = None
    """A path at which the command's own directory shows too, where the backend can mount and nothing names it."""
    temporary: Path | None = None
    """The folder for one command's temporary files."""

    @property
    def is_lacking(self) -> bool:
        """True if writes should be limited, and only an agent's own CLI can limit them."""
        return self.enabled and self.backend is None

    def widened(self, folder: Path, homes: Sequence[Home] = ()) -> Self:
        """Return this policy with one more writable folder, and with these homes."""
        return replace(self, writable=[*self.writable, folder], homes=homes)

    def showing(self, paths: Sequence[Path] = (), variables: Sequence[str] = ()) -> Self:
        """Return this policy with all within these real paths in reach, and the variables that fit these patterns."""
        hidden = [path for path in self.hidden if not within(path, paths)]
        withheld = {name: value for name, value in self.withheld.items() if not matches(name, variables)}
        return replace(self, hidden=hidden, visible=[*self.visible, *paths], withheld=withheld)

    def isolated(self) -> Self:
        """Return this policy with no network but its own loopback, and no service's socket."""
        return replace(self, has_network=False, sockets=system_sockets(has_network=False))

    def hides(self, path: Path) -> bool:
        """True if the innermost of `hidden` and `visible` that holds a real path is a hidden one."""
        for place in (path, *path.parents):
            if place in self.visible:
                return False
            if place in self.hidden:
                return True
        return False

    def without_secrets(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that a command may have. This needs no backend."""
        kept = {name: self.withheld.get(name, value) for name, value in environment.items()}
        return {name: value for name, value in kept.items() if value is not None}

    def read_only_exceptions(self) -> list[Path]:
        """List what is read-only within the caches and the homes' state."""
        open_folders = list(self.caches)
        within_homes: list[Path] = []
        for home in self.homes:
            open_folders += [path.resolve() for path in home.state_paths]
            within_homes += [path.resolve() for path in home.read_only if not path.is_symlink()]
        exceptions = [path for path in self.read_only if within(path, open_folders)]
        return exceptions + within_homes

    def closed_sockets(self) -> list[Path]:
        """List the sockets that services have open at this moment, and that a command may not use."""
        allowed = [*self.sockets, *self.writable]
        return [path for path in bound_sockets() if not within(path, allowed)]

    def refused_a_write(self, output: str) -> bool:
        """True if a command's output shows a write that the sandbox refused."""
        return self.backend is not None and self.backend.REFUSED_WRITE in output

    async def run(
        self,
        command: process.Command,
        limits: process.Limits,
        log: Path,
        error_log: Path | None = None,
        listen: process.Listener | None = None,
    ) -> process.Outcome:
        """Run a command as `process.run` does, inside the sandbox if there is one."""
        command = command._replace(spared_while=[mark for home in self.homes for mark in home.renewal_marks])
        async with self.enclosing(command) as enclosed:
            outcome = await process.run(enclosed, limits, log, error_log, listen)

        if self.backend and outcome.ending == "exited" and outcome.exit_code:
            failure = self.backend.start_failure(files.tail(error_log or log, 2000).strip())
            if failure is not None:
                return outcome._replace(ending="unstartable", error=failure)
        return outcome

    @asynccontextmanager
    async def enclosing(self, command: process.Command) -> AsyncIterator[process.Command]:
        """Set the sandbox up, if there is one, and give the command that runs this one inside it."""
        backend = self.backend
        program = process.find_program(command.argv[0], command.directory, command.environment)
        if backend is None or program is None:
            debug.log("sandbox", "none for %s", command.argv[0])
            yield command
            return

        # The path must be short, since a socket's whole path has to fit in about 100 bytes.
        with files.scratch_directory(None if backend.TEMPORARY_INSIDE else Path("/tmp").resolve()) as temporary:
            inner = _for_the_inside(command, str(program), backend.TEMPORARY_INSIDE or temporary)
            inner = self._with_runtime_folder(inner, backend.TEMPORARY_INSIDE or temporary)
            texts = [*inner.argv, os.path.realpath(program), *inner.environment.values(), os.fsdecode(inner.stdin)]
            texts.append(inner.later_input)
            policy = self._prepared(temporary)
            if self.covered and _is_named(self.covered, inner, program):
                policy = replace(policy, covered=None)
            async with backend.enter(policy, command.directory, texts) as entry:
                wrapper = [backend.program, *entry.arguments]
                # Without the command's own arguments, which may hold a whole prompt.
                debug.log_command("sandbox", [*wrapper, str(program)], command.directory, command.environment)
                yield inner._replace(argv=[*wrapper, *inner.argv], environment={**inner.environment, **entry.variables})

    def _with_runtime_folder(self, command: process.Command, temporary: Path) -> process.Command:
        """Give a command a writable folder for its locks, unless it was allowed something in the user's.

        pnpm, for one, would take its store's lock in the user's folder or in /tmp, and fails if it cannot.
        """
        users = command.environment.get("XDG_RUNTIME_DIR")
        if users and any(path.is_relative_to(os.path.realpath(users)) for path in (*self.sockets, *self.writable)):
            return command
        return command._replace(environment={**command.environment, "XDG_RUNTIME_DIR": str(temporary)})

    def _prepared(self, temporary: Path) -> Self:
        """Return the policy for one command, and create its homes' state. A writable home needs no rules."""
        writable = [*self.writable, temporary]
        homes = [home for home in self.homes if not within(home.directory.resolve(), writable)]
        for home in homes:
            home.make_state()
        return replace(self, writable=writable, homes=homes, temporary=temporary)


def _is_named(folder: Path, command: process.Command, program: str) -> bool:
    """True if a command is led into a folder on purpose, to something that only that folder has."""
    values = [value for name, value in command.environment.items() if name != "SYNCMILL_CHECKOUT_DIRS"]
    mention = re.compile(rf"{re.escape(str(folder))}(?![\w.-])")
    return any(map(mention.search, [*command.argv, os.path.realpath(program), *values]))


def temporary_variables(directory: Path) -> dict[str, str]:
    """Return the variables that make programs keep their temporary files in this directory."""
    return dict.fromkeys(_TEMPORARY_VARIABLES, str(directory))


def _for_the_inside(command: process.Command, program: str, temporary: Path) -> process.Command:
    """Return the command as the sandbox starts it. The loader's variables are set only once it is inside."""
    environment = {}
    loader_assignments = []
    for name, value in command.environment.items():
        if _LOADER_VARIABLE.fullmatch(name):
            loader_assignments.append(f"{name}={value}")
        elif name not in _WITHHELD:
            environment[name] = value
    environment |= temporary_variables(temporary)

    argv = [program, *command.argv[1:]]
    if loader_assignments:
        argv = ["/usr/bin/env", *loader_assignments, *argv]
    return command._replace(argv=argv, environment=environment)
