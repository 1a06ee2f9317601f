"""Sending one run's jobs out, taking their results in, and clearing both away."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec
from temporalio.client import Client

from syncmill.agents.mailbox import Letter
from syncmill.cluster.batches import Batch, leftovers
from syncmill.cluster.commits import JobCommit, pack, pack_base, unpack
from syncmill.cluster.exchange import Exchange, NoRemote
from syncmill.cluster.messages import Assignment, Beat, CallJob, Ticket, TrialJob, Unreadable, UsersMessage, message_ref
from syncmill.cluster.server import NoServer
from syncmill.cluster.tracker import NoWorker, Tracker
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import debug
from syncmill.system.problem import Problem
from syncmill.system.tasks import in_thread, together
from syncmill.system.text import path_name

_BASE = "base"


class Submission(NamedTuple):
    """A job, with the name and the queue under which it is sent."""

    name: str
    queue: str
    commit: str
    """The files to start from."""
    job: CallJob | TrialJob
    max_attempts: int | None = None


class NoResult(Exception):
    """The job is over, and this is why it left nothing."""


class Dispatcher:
    """Moves one batch's jobs through the git remote and Temporal."""

    def __init__(
        self, project: Project, store: Store, client: Client, batch: Batch, notify: Callable[[str], None]
    ) -> None:
        self._project = project
        self._store = store
        self._client = client
        self._batch = batch
        self._notify = notify
        self._settings = project.settings.cluster
        self._exchange = Exchange(self._settings, store.directory)
        self._base = ""
        self._sent_before: set[str] = set()
        self.handled: set[str] = set()
        """The jobs that this process has sent or rejoined."""
        self._ended = {f"{batch.name}/{_BASE}"}
        """The refs that have no job left to end."""

    async def open(self, base: str) -> None:
        """Begin or rejoin the batch, and send the run's base."""
        if self._batch.path.exists():
            self._sent_before = set(await self._exchange.refs(f"{self._batch.name}/"))
        self._batch.path.touch()
        self._base = await in_thread(pack_base, self._store, self._store.tree(base))
        await self._exchange.put(f"{self._batch.name}/{_BASE}", self._base)

    async def send(self, submission: Submission, show: Callable[[Beat | None], None]) -> JobCommit:
        """Start the job, or rejoin it, and wait. Raises NoWorker, which leaves it waiting for one."""
        settings = self._settings
        self.handled.add(submission.name)
        if submission.name not in self._sent_before:
            await self._push_assignment(submission)
        ticket = Ticket(
            submission.name,
            self._project.name,
            "sha256" if self._project.checkout.object_format == "sha256" else "sha1",
            settings.takeover_seconds,
            submission.max_attempts or settings.max_attempts,
        )
        tracker = Tracker(self._client, submission.name, self._notify)
        await tracker.submit(submission.queue, msgspec.json.encode(ticket).decode())
        try:
            why_not = await tracker.follow(show, settings.takeover_seconds)
        except NoWorker:
            # A worker may have died just after it pushed.
            if result := await self._result(submission.name):
                return result
            raise
        self._ended.add(submission.name)
        if result := await self._result(submission.name):
            return result
        raise NoResult(why_not or "its worker left no result")

    async def _push_assignment(self, submission: Submission) -> None:
        settings = self._project.settings
        assignment = Assignment(
            setup=settings.workspace.setup,
            setup_timeout_seconds=settings.workspace.setup_timeout_seconds,
            max_changed_bytes=settings.workspace.max_changed_bytes,
            needs_sandbox=settings.sandbox.is_required,
            checkouts=tuple(map(path_name, self._project.checkouts)),
            job=submission.job,
            gate_has_network=settings.gate.network,
        )
        tree = self._store.tree(submission.commit)
        packed = await in_thread(pack, self._store, self._base, tree, "assignment", assignment)
        await self._exchange.put(submission.name, packed)

    async def _result(self, name: str) -> JobCommit | None:
        """Fetch a job's result, if a worker has handed one in."""
        packed = await in_thread(unpack, self._store, await self._exchange.get(name))
        return packed if packed.label == "result" else None

    async def tell(self, job: str, letter: Letter) -> None:
        """Send a message from the user to the worker that has a job. To send it twice does no harm."""
        name = message_ref(job, letter.position)
        message = UsersMessage(letter.text.encode(errors="replace").decode())
        no_files = self._store.git.line("mktree")
        self._ended.add(name)
        await self._exchange.put(name, await in_thread(pack, self._store, self._base, no_files, "message", message))
        await Tracker(self._client, job, self._notify).ring(letter.position)

    async def recall(self, name: str) -> JobCommit | None:
        """End a job, and take what its worker has so far."""
        await Tracker(self._client, name, self._notify).stop()
        with debug.ignoring("fetching what a stopped worker had", NoRemote, Unreadable):
            return await self._result(name)
        return None

    async def close(self) -> None:
        """Clear away this batch and any leftovers. What fails is tried again after the project's next remote run."""
        try:
            await self._clear(self._batch.closed())
            for batch in leftovers(self._project):
                await self._clear(batch)
        except (NoServer, NoRemote) as problem:
            self._notify(f"some refs are still on the remote, until the next remote run: {problem.cause}")

    async def _clear(self, batch: Batch) -> None:
        """End a batch's jobs, and remove its refs and its file."""
        names = await self._exchange.refs(f"{batch.name}/")
        # One that cannot be ended finds its ref gone.
        with suppress(Problem):
            await together(Tracker(self._client, name, self._notify).end() for name in set(names) - self._ended)
        await self._exchange.delete(names)
        self._exchange.forget(batch.name)
        batch.path.unlink(missing_ok=True)
