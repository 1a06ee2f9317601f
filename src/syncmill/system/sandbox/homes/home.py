"""The folder in which an agent's CLI keeps its state, and what a sandbox lets it change there."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from syncmill.system import files
from syncmill.system.sandbox.homes.login_keeper import read_login, refresh_tokens

TURN_MARK = "syncmill-renewal.lock"
"""What stands in for the lock of a CLI that has none. See `renewal_turn.py`."""


class RenewalLock(NamedTuple):
    """What a CLI holds, in its home, while it renews its login."""

    name: str
    kind: Literal["flock", "folder", "file"]
    """A `folder` or a `file` exists for the whole renewal. A `flock` is held only while the new login is saved."""


class Relocation(NamedTuple):
    """How a CLI is told that its home is elsewhere, by a backend that cannot mount."""

    variable: str
    names_parent: bool = False
    """True if the variable names the folder in which the home lies."""
    moves_in: Sequence[Path] = ()
    """Files that the CLI then looks for within its home."""
    names_file: str = ""
    """The file of the home that the variable names, if it names no folder."""


class Home(NamedTuple):
    """A folder in which an agent's CLI keeps state beside its settings. Only the state can be changed."""

    directory: Path
    state: Sequence[str] = ()
    """Its conversations, and logins that are rewritten in place. A `folder/`, log or lock is made if missing."""
    logins: Sequence[str] = ()
    """The logins that the CLI replaces with a new file."""
    temporary: Sequence[str] = ()
    """Patterns of what the CLI writes and can do without next time."""
    read_only: Sequence[Path] = ()
    """What stays read-only within the state."""
    lock: RenewalLock | None = None
    relocation: Relocation | None = None
    expected: Sequence[str] = ()
    """Folders that the CLI creates if they are missing, and that must stay read-only."""

    @property
    def state_paths(self) -> list[Path]:
        return [self.directory / name for name in self.state]

    @property
    def renewal_marks(self) -> list[Path]:
        """The paths that exist while the login is being renewed. A CLI that is ended then loses it."""
        names = [self.lock.name] if self.lock and self.lock.kind != "flock" else []
        return [self.directory / name for name in (*names, TURN_MARK)]

    def make_state(self) -> None:
        """Create the folders and logs of the state, which the CLI could not create from inside the sandbox."""
        files.private_directory(self.directory)
        for name in (*self.state, *self.expected):
            path = self.directory / name
            if name.endswith("/"):
                files.private_directory(path)
            elif name.endswith((".jsonl", ".lock")) and not path.exists():
                path.touch(0o600)


def is_renewable(login: Path) -> bool:
    """True if a file, or the one that it links to, holds a refresh token."""
    return bool(refresh_tokens(read_login(str(login.resolve()))))
