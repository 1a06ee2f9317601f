"""The folder in which an agent's CLI keeps its state, and what a sandbox lets it change there."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from syncmill.system import files


class Home(NamedTuple):
    """A folder in which an agent's CLI keeps state beside its settings. Only the state can be changed."""

    directory: Path
    state: Sequence[str] = ()
    """Its conversations, and logins that are rewritten in place. A `folder/` or a `.jsonl` log is made if missing."""
    logins: Sequence[str] = ()
    """Patterns of the logins that the CLI replaces with a new file."""
    temporary: Sequence[str] = ()
    """Patterns of what the CLI writes and can do without next time."""
    read_only: Sequence[Path] = ()
    """What stays read-only within the state."""

    @property
    def state_paths(self) -> list[Path]:
        return [self.directory / name for name in self.state]

    def make_state(self) -> None:
        """Create the folders and logs of the state, which the CLI could not create from inside the sandbox."""
        files.private_directory(self.directory)
        for name in self.state:
            path = self.directory / name
            if name.endswith("/"):
                files.private_directory(path)
            elif name.endswith(".jsonl") and not path.exists():
                path.touch(0o600)
