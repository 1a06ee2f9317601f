"""A worker's side of a job: fetching it, showing signs of life, and handing in the result."""

import asyncio
import os
import time
import traceback
from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from temporalio import activity
from temporalio.exceptions import ApplicationError

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Reply
from syncmill.cluster.commits import JobCommit, pack, unpack
from syncmill.cluster.exchange import Exchange, NoRemote
from syncmill.cluster.flows import ACTIVITY
from syncmill.cluster.messages import Assignment, Beat, CallJob, Ticket, Unreadable, Versioned, read
from syncmill.cluster.worker.execution import JobExecution, Show
from syncmill.cluster.worker.listening import listen
from syncmill.cluster.worker.projects import BASES, WorkerProjects
from syncmill.jobs import Job
from syncmill.snapshots.store import Store
from syncmill.state.project import Project
from syncmill.system import files
from syncmill.system.alongside import alongside
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask
from syncmill.system.tasks import in_thread
from syncmill.workspaces.provider import WorkspaceProvider

BEAT_SECONDS = 0.5
_HEAD_DATE = "2000-01-01T00:00:00Z"
_DELIVERY_SECONDS = 600
_LAST_DELIVERY_SECONDS = 15


class _Fetched(NamedTuple):
    """A job's commit, with the project that it was fetched into."""

    ticket: Ticket
    project: Project
    store: Store
    exchange: Exchange
    packed: JobCommit


def _is_stop() -> bool:
    """True if the job was told to stop, and was not cancelled by this worker's end or by going to another."""
    details = activity.cancellation_details()
    return details is not None and details.cancel_requested


class JobRunner:
    """Carries out the jobs that Temporal gives to this worker."""

    def __init__(
        self,
        projects: WorkerProjects,
        agents: Mapping[str, Agent],
        at_once: Mapping[str | None, int],
        secrets: set[str],
        job: Job,
        say: Callable[[str], None],
    ) -> None:
        self._projects = projects
        self._agents = agents
        self._job = job
        self._say = say
        self._secrets = secrets
        # An agent's jobs, and the gate's, come by more than one queue.
        self._slots = {agent: asyncio.Semaphore(most) for agent, most in at_once.items()}

    @activity.defn(name=ACTIVITY)
    async def carry_out(self, ticket: str) -> str:
        """Do a job while sending heartbeats, and return a last one.

        An agent's failure is a result. An error is the worker's, and another may do better.
        """
        name = self._projects.worker
        info = activity.info()
        beat = Beat(name, info.attempt, "fetching its files")

        def show(doing: str, reply: Reply | None) -> None:
            nonlocal beat
            reply = reply or Reply()
            beat = Beat(name, info.attempt, doing, reply.usage, reply.model, tuple(reply.heard))

        async def keep_beating() -> None:
            while True:
                activity.heartbeat(msgspec.json.encode(beat).decode())
                await asyncio.sleep(BEAT_SECONDS)

        beating = asyncio.ensure_future(keep_beating())
        try:
            await self._carry_out(read(ticket, Ticket, "the job"), show)
            return msgspec.json.encode(Beat(name, info.attempt)).decode()
        except asyncio.CancelledError:
            self._say(f"[{info.workflow_id}] stopped")
            if _is_stop():
                raise
            raise ApplicationError(f"worker {name} was stopped") from None
        except (Problem, OSError) as error:
            message = f"worker {name}: {error}"
            if isinstance(error, Problem):
                message += f". {error.hint}"
            message = mask(message, self._secrets)
            self._say(f"[{info.workflow_id}] {message}")
            raise ApplicationError(message, non_retryable=isinstance(error, Unreadable)) from None
        except Exception as error:  # Temporal would keep its message, which may quote anything
            traceback.print_exc()
            raise ApplicationError(f"worker {name} failed with {type(error).__name__}; see its output") from None
        finally:
            beating.cancel()

    async def _carry_out(self, ticket: Ticket, show: Show) -> None:
        """Fetch a job, and do it unless it has its result already."""
        project = self._projects.project(ticket)
        store = Store(project)
        exchange = Exchange(project.settings.cluster, store.directory)
        with await in_thread(store.in_use):
            try:
                packed = await in_thread(unpack, store, await exchange.get(ticket.job))
                if packed.label == "assignment":  # or an earlier attempt got as far as handing in its result
                    await self._work(_Fetched(ticket, project, store, exchange, packed), show)
            finally:
                exchange.forget(ticket.job)

    async def _work(self, fetched: _Fetched, show: Show) -> None:
        """Do a job in one of this worker's slots, and hand in its result."""
        ticket, project, store, exchange, packed = fetched
        assignment = read(packed.message, Assignment, "the job")
        job = assignment.job
        name = os.urandom(6).hex()
        began = time.monotonic()
        base, base_tree = store.git.line("rev-parse", f"{packed.commit}^", f"{packed.commit}^:files").split()
        exchange.keep(f"{BASES}/{base}", base)
        agent = job.agent if isinstance(job, CallJob) else None
        if agent not in self._slots:
            raise Problem(f"it does not offer {agent}", "Start a worker that does.")
        self._say(f"[{ticket.job}] {agent or 'the gate'} for {ticket.project}")
        commit = store.commit(packed.tree, "Snapshot")
        commands = () if isinstance(job, CallJob) else job.commands
        result: Versioned
        try:
            project = self._projects.set_for(project, assignment, commit)
            workspaces = WorkspaceProvider(
                project, Store(project), name, _as_head(store, base_tree), commands, self._job
            )
            execution = JobExecution(self._projects.worker, workspaces, name, commit, self._secrets, show)
            show("waiting for its worker", None)
            async with self._slots[agent]:
                if isinstance(job, CallJob):
                    async with alongside(listen(ticket.job, store, exchange, execution.mailbox)):
                        result, commit = await execution.call(job, self._agents[job.agent], _is_stop)
                    result = replace(result, attempt=activity.info().attempt)
                else:
                    result = await execution.trial(job, base_tree)
            delivery = asyncio.ensure_future(self._deliver(fetched, store.tree(commit), result, show))
            try:
                await asyncio.shield(delivery)
            except asyncio.CancelledError:  # the work is done and paid for
                await asyncio.wait([delivery], timeout=_LAST_DELIVERY_SECONDS)
                delivery.cancel()
                raise
        finally:
            files.remove(project.logs(name))
            store.release(name)
        self._say(f"[{ticket.job}] done in {time.monotonic() - began:.1f} s")

    async def _deliver(self, fetched: _Fetched, tree: str, result: Versioned, show: Show) -> None:
        """Push a result, and keep trying while the remote is out of reach."""
        ticket, _, store, exchange, packed = fetched
        done = await in_thread(pack, store, packed.commit, tree, "result", result)
        deadline = time.monotonic() + _DELIVERY_SECONDS
        pause = 1
        while True:
            try:
                if not await exchange.advance(ticket.job, packed.commit, done):
                    self._say(f"[{ticket.job}] is no longer wanted")
                return
            except NoRemote as problem:
                if time.monotonic() > deadline:
                    raise
                self._say(f"[{ticket.job}] will try again: {problem.cause}")
                show(f"cannot hand in its result yet: {problem.cause}", None)
                await asyncio.sleep(pause)
                pause = min(pause * 2, 30)


def _as_head(store: Store, base_tree: str) -> str:
    """Commit a run's base in place of the user's history, which a worker lacks. One tree always gives one commit."""
    git = store.git.using(GIT_AUTHOR_DATE=_HEAD_DATE, GIT_COMMITTER_DATE=_HEAD_DATE)
    return git.line("commit-tree", base_tree, "-m", "Snapshot")
