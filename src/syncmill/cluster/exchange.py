"""The git remote through which jobs and results travel.

A job has one ref. The coordinator points it at the assignment, and a worker moves it on to the result, but only from
the assignment. So a job has one result however often it starts, and a ref that was removed never comes back.
"""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path

from syncmill.config.schema import ClusterSettings
from syncmill.system import files, process
from syncmill.system.git import Git
from syncmill.system.places import config_file
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.text import one_line

REFS = "refs/syncmill/"
LOCAL_REFS = "refs/cluster/"

_LISTING = process.Limits(total_seconds=10)
_TRANSFER = process.Limits(total_seconds=6 * 3600, silence_seconds=60)
_DELETIONS_AT_ONCE = 500
# The runner gives git no terminal to ask on. These close the other ways of asking.
_NO_PROMPTS = {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}
_SETTINGS = (
    "credential.interactive=false",
    "fetch.fsckObjects=true",
    "fetch.fsck.zeroPaddedFilemode=ignore",
    "fetch.writeCommitGraph=false",
)
_PUSH = ("push", "--progress", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
_FETCH = ("fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")


class NoRemote(Problem):
    """The git remote is out of reach, or refuses."""


def remote_of(settings: ClusterSettings) -> str:
    """Return the remote's URL or path, and refuse one that git could take for something else."""
    if not settings.remote:
        raise Problem(
            "no git remote is set for the cluster",
            f'Add `remote = "git@host:team/exchange.git"` under [cluster] in {config_file()}',
        )
    remote = os.path.expanduser(settings.remote)
    is_url_or_path = ":" in remote or os.path.isabs(remote)
    if remote.startswith("-") or not is_url_or_path:
        raise Problem(f"`cluster.remote` is neither a URL nor an absolute path: {remote}", "Write it out in full.")
    return remote


class Exchange:
    """Pushes and fetches jobs between a local repository and the remote."""

    def __init__(self, settings: ClusterSettings, repository: Path) -> None:
        self._remote = remote_of(settings)
        self._repository = repository
        self._git = Git(repository, {"GIT_DIR": repository, **_NO_PROMPTS}, _SETTINGS)

    async def refs(self, prefix: str = "") -> list[str]:
        """List the remote's refs that begin with a prefix, by their names below REFS."""
        listing = await self._run("ls-remote", "--refs", self._remote, f"{REFS}{prefix}*", limits=_LISTING, tries=1)
        names = (line.partition("\t")[2] for line in listing.splitlines())
        return [name.removeprefix(REFS) for name in names if name.startswith(REFS + prefix)]

    async def require_push_access(self) -> None:
        """Refuse a remote that takes no push. A worker would pay for calls whose results it cannot hand in."""
        try:
            await self._run(*_PUSH, "--dry-run", self._remote, f":{REFS}none", limits=_LISTING, tries=1)
        except NoRemote as failure:
            # Git says so only once it has been let in, and a worker cannot know what its projects will use.
            if "hash algorithm" not in failure.cause:
                raise

    async def put(self, name: str, commit: str) -> None:
        """Create a job's ref on the remote."""
        self.keep(name, commit)
        await self._run(*_PUSH, self._remote, f"{commit}:{REFS}{name}")

    async def advance(self, name: str, old: str, new: str) -> bool:
        """Move a job's ref on from `old`. Say whether it was still there to be moved."""
        try:
            lease = f"--force-with-lease={REFS}{name}:{old}"
            await self._run(*_PUSH, lease, self._remote, f"{new}:{REFS}{name}", tries=1)
        except NoRemote as failure:
            if "(stale info)" not in failure.cause:
                raise
            return False
        return True

    async def get(self, name: str) -> str:
        """Fetch a job's ref, and return its commit."""
        # Only jobs can be in common with the remote, and it need not hear of any other commit.
        tips = f"--negotiation-tip={LOCAL_REFS}*"
        await self._run(*_FETCH, tips, self._remote, f"+{REFS}{name}:{_local(name)}")
        return self._git.line("rev-parse", "--verify", _local(name))

    async def delete(self, names: Collection[str]) -> None:
        deletions = [f":{REFS}{name}" for name in names]
        for first in range(0, len(deletions), _DELETIONS_AT_ONCE):
            await self._run(*_PUSH, self._remote, *deletions[first : first + _DELETIONS_AT_ONCE])

    def keep(self, name: str, commit: str) -> None:
        """Have later fetches leave out what is in this commit."""
        path = self._repository / _local(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        files.replace(path, f"{commit}\n".encode())

    def forget(self, name: str) -> None:
        """Drop the local ref of a job, or all those of a batch."""
        is_batch = "/" not in name
        pattern = f"{_local(name)}.*" if is_batch else _local(name)
        for path in self._repository.glob(pattern):
            path.unlink(missing_ok=True)

    async def _run(self, *arguments: str, limits: process.Limits = _TRANSFER, tries: int = 3) -> str:
        """Run git against the remote, and return its output. A failure is tried again, but not a timeout."""
        argv, environment = self._git.invocation(*arguments)
        command = process.Command([*map(os.fsdecode, argv)], self._repository, environment)
        for attempt in range(tries):
            await asyncio.sleep(attempt / 2)
            with files.scratch_directory() as scratch:
                outcome = await process.run(command, limits, scratch / "out", scratch / "errors")
                if outcome.ending == "exited" and outcome.exit_code == 0:
                    return (scratch / "out").read_text(errors="replace")
                if outcome.ending != "exited":
                    complaint = outcome.error or f"no answer in {limits.silence_seconds or limits.total_seconds:g} s"
                    break
                complaint = _complaint(files.tail(scratch / "errors", 4000))
        raise NoRemote(
            mask(f"git {arguments[0]} failed for the remote {self._remote}: {complaint}"),
            "Check `[cluster] remote`, and that git can push there without asking for a password.",
        )


def _local(name: str) -> str:
    """Name a job's local ref. A batch gets no folder, which one job could remove under another."""
    return LOCAL_REFS + name.replace("/", ".")


def _complaint(errors: str) -> str:
    """Put git's error output on one line, without its progress."""
    lines = [line for line in errors.replace("\r", "\n").splitlines() if line.strip()]
    noise = ("Enumerating", "Counting", "Delta", "Compressing", "Writing", "Receiving", "Resolving", "Total", "To ")
    kept = [line for line in lines if not line.removeprefix("remote: ").startswith(noise)]
    return one_line(" ".join(kept), 400)
