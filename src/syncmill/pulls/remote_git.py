"""Reading a forge's branches and pushing to them, with the user's own git and the forge's login."""

import os
import re
from contextlib import suppress
from pathlib import Path

from syncmill.forges.forge import Forge
from syncmill.forges.problems import ForgeUnavailable, Refused
from syncmill.forges.remotes import Remote
from syncmill.system.git import Git, GitFailed
from syncmill.system.own_git import OwnGit
from syncmill.system.problem import Problem
from syncmill.system.secrets import environment_values, mask
from syncmill.system.text import one_line

_NOT_LET_IN = re.compile(r"authentication|could not read (username|password)|denied|\b40[13]\b", re.IGNORECASE)
_OVERTAKEN = re.compile(r"\((fetch first|non-fast-forward)\)|cannot lock ref|incorrect old value")
_NOISE = re.compile(r"hint:|To |Done$|error: failed to push|remote: *(error:)? *$")


class RemoteGit:
    """A checkout's way to its forge. No local branch, tag or file changes."""

    def __init__(self, root: Path, forge: Forge) -> None:
        self._local = Git(root)
        self._forge = forge
        self._push_remote = forge.push_remote
        self._git = OwnGit(root, GIT_TERMINAL_PROMPT="0", LANGUAGE="en", **forge.git_variables())

    def tip(self, remote: Remote, ref: str) -> str | None:
        """Return the commit that a whole ref, such as `refs/heads/main`, has on a remote now, if it is there."""
        rows = (line.split("\t") for line in self._read(remote, "ls-remote", "--", remote.name, ref).splitlines())
        return next((row[0] for row in rows if row[1:] == [ref]), None)

    def fetch(self, remote: Remote, ref: str) -> str | None:
        """Return a ref's commit as `tip` does, once the user's repository has it."""
        commit = self.tip(remote, ref)
        if commit and not self._local.resolve(f"{commit}^{{commit}}"):
            options = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
            self._read(remote, "fetch", *options, "--refmap=", "--", remote.name, ref)
            if not self._local.resolve(f"{commit}^{{commit}}"):
                raise Problem(f"{one_line(ref)} was rewritten while it was being fetched", "Try again.")
        return commit

    def push(self, commit: str, branch: str) -> None:
        """Move a branch forward to a commit, or make it. The user's pre-push hook runs, and nothing is forced."""
        name = self._push_remote.name
        options = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
        done = self._git.attempt("push", *options, "--", name, f"{commit}:refs/heads/{branch}")
        if not done.returncode:
            return
        said = (done.stderr + done.stdout).decode(errors="replace")
        if _OVERTAKEN.search(said):
            if self.tip(self._push_remote, f"refs/heads/{branch}") == commit:
                return  # the push of an earlier command brought it
            raise Problem(
                f"someone has pushed to {one_line(branch)} meanwhile",
                "The result is kept. Run `syncmill pr` again, which builds on their commit.",
            )
        cure = "Put that right"
        if _NOT_LET_IN.search(said):
            self._require_login()
            cure = f"Log in with an account that may push there, or make a fork of yours the remote `{name}`"
        raise Problem(
            f"the push of {one_line(branch)} to {name} was rejected: {_gist(said)}",
            f"The result is kept. {cure}, and run `syncmill pr` again. `--branch NAME` pushes to another branch.",
        )

    def _read(self, remote: Remote, *arguments: str) -> str:
        try:
            return self._git(*arguments)
        except GitFailed as error:
            if _NOT_LET_IN.search(error.complaint):
                self._require_login()
            raise Problem(
                f"git cannot read the remote {remote.name}: {_gist(error.complaint)}",
                f"Check your connection and your login with `git ls-remote {remote.name}`.",
            ) from None

    def _require_login(self) -> None:
        """Have the forge say if the login has lapsed, which git cannot tell from a lack of rights."""
        with suppress(Refused, ForgeUnavailable):
            self._forge.user()


def _gist(said: str) -> str:
    """Reduce git's output to a line. The row of a refused ref ends with the reason."""
    lines = [line.rpartition("\t")[2] for line in said.splitlines() if not _NOISE.match(line)]
    return one_line(mask(" ".join(lines), environment_values(os.environ)), 300) or "your pre-push hook failed"
