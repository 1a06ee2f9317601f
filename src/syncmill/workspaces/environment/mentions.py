"""Rewriting the checkout's paths in what a person wrote, so that they lead to the same files in a workspace."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from syncmill.workspaces.workspace import Workspace

# After a path's last name comes no more of a name, though a sentence may end there.
_ENDS = r"(?![\w+@~-]|\.\w)"
_REST = r"(?P<rest>(?:/[^\s/\"'`:,;<>()\[\]]+)*)"


def with_workspace_paths(text: str, checkouts: Sequence[Path], workspace: Workspace) -> str:
    """Return a text with the workspace in place of the checkout, however its path is spelled.

    A path stays if only the user has that file, such as an ignored log that the agent is to read.
    """
    spellings = {spelling: checkout for checkout in checkouts for spelling in _spellings(checkout)}
    choices = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))

    def moved(found: re.Match[str]) -> str:
        within = found["rest"].rstrip(".!?").lstrip("/")
        users_file = spellings[found["root"]] / within
        if os.path.lexists(users_file) and not os.path.lexists(workspace.directory / within):
            return found[0]
        return f"{workspace.directory}{found['rest']}"

    return re.sub(rf"(?<![A-Za-z0-9_.~-])(?P<root>{choices}){_ENDS}{_REST}", moved, text, flags=re.ASCII)


def _spellings(checkout: Path) -> set[str]:
    """List the ways in which a person may write a checkout's path."""
    paths = {checkout}
    # The shell's own idea of where it is keeps any link that led there.
    here = Path(os.environ.get("PWD", "/"))
    paths.update(folder for folder in (here, *here.parents) if folder.is_absolute() and folder.resolve() == checkout)
    home = Path.home()
    if home.resolve() in checkout.parents:
        paths.add(home / checkout.relative_to(home.resolve()))
    spellings = set(map(str, paths))
    for path in paths:
        if home in path.parents:
            spellings.update(f"{name}/{path.relative_to(home)}" for name in ("~", "$HOME", "${HOME}"))
    # As a link has it, and as a terminal writes a file that is dropped on it.
    return spellings | {quote(path) for path in map(str, paths)} | {path.replace(" ", "\\ ") for path in spellings}
