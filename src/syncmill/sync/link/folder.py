"""The project being linked, and the steps planned in it. A clone's links may lead anywhere; none is followed out."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.system.checkout import NotACheckout, find_checkout
from syncmill.system.git import Git
from syncmill.system.problem import Problem

AGENTS = "AGENTS.md"


class LinkStep(NamedTuple):
    """A file of the project to write, or to make a link."""

    name: str
    old: bytes | None
    new: str
    """The text, or where the link leads."""
    why: str
    is_link: bool = False


class Folder:
    """A project's directory, with the steps planned in it and the remarks on them.

    Files are named by their path from its root.
    """

    def __init__(self, directory: Path) -> None:
        if not directory.is_dir():
            raise Problem(f"{directory} is not a directory", "Name a project's directory, or run this inside one.")
        self.disk = Disk()
        self.root = directory.resolve()
        self._git: Git | None = None
        home = Path(self.disk.home).resolve()
        with suppress(NotACheckout):
            top = find_checkout(directory).root
            # A repository of dotfiles does not make one project of the whole home.
            if top != home:
                self.root = top
                self._git = Git(top)
        if self.root == home:
            raise Problem("your home is not a project", "`syncmill sync` looks after the instructions kept there.")
        self.steps: list[LinkStep] = []
        self.notices: list[str] = []
        self.problems: list[str] = []

    def is_inside(self, name: str) -> bool:
        """Whether a name leads to one of the project's own files, and not out of it or into `.git`."""
        real = Path(os.path.realpath(self.root / name))
        return real.is_relative_to(self.root) and not real.is_relative_to(self.root / ".git")

    def is_free(self, name: str) -> bool:
        """Whether a new file can be made under this name."""
        parent = (self.root / name).parent
        return not (os.path.lexists(self.root / name) or parent.is_symlink() or parent.is_file())

    def is_link(self, name: str) -> bool:
        """Whether a name is a link, or lies behind one."""
        return os.path.realpath(self.root / name) != str(self.root / name)

    def is_agents(self, name: str) -> bool:
        """Whether a name leads to AGENTS.md, or is planned to."""
        planned = [str(self.root / step.name) for step in self.steps if step.is_link]
        return os.path.realpath(self.root / name) in (os.path.realpath(self.root / AGENTS), *planned)

    def is_private(self, name: str) -> bool:
        """Whether git ignores a file, whose text must then not find its way into one that the team shares."""
        real = os.path.realpath(self.root / name)
        return self._git is not None and self._git.attempt("check-ignore", "-q", "--", real).returncode == 0

    def has_below(self, name: str) -> bool:
        """Whether a subdirectory has a file of this name."""
        if self._git is None:
            return any(self.disk.find(str(self.root), f"*/**/{name}"))
        return bool(self._git("ls-files", "--cached", "--others", "--exclude-standard", "--", f":(glob)*/**/{name}"))

    def text(self, name: str) -> str | None:
        """Read a file, or return None if there is none. Raises Unreadable."""
        if not self.is_inside(name):
            raise Unreadable("it is a link out of the project")
        content = self.disk.read(str(self.root / name))
        return None if content is None else decode(content)

    def write(self, name: str, old: str | None, new: str, why: str) -> None:
        """Plan to give a file this text."""
        self.steps.append(LinkStep(name, None if old is None else old.encode(), new, why))

    def link(self, name: str, old: str | None, why: str) -> None:
        """Plan to make a file a link to AGENTS.md."""
        leads_to = "../" * name.count("/") + AGENTS
        self.steps.append(LinkStep(name, None if old is None else old.encode(), leads_to, why, is_link=True))
