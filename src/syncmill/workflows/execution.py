"""The strategy that carries out a plan."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.agents.catalogue import Agent
from syncmill.agents.driver import Prompt, Quoted
from syncmill.agents.prompts import render
from syncmill.engine.briefing import QuotedTask
from syncmill.engine.hand_over import what_was_done
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate, Failure
from syncmill.strategies.graph import NO_BUDGET, Joined, Part, join, schedule
from syncmill.system.text import one_line
from syncmill.workflows.plan import Node
from syncmill.workflows.records import Workflows

_FINAL = "Yours is the final step: your files are the result, and the project's checks run on them. Do this:"


class WorkflowExecution:
    """One run of a workflow's plan: each node is attempted once those that it needs are done."""

    def __init__(self, run: ActiveRun, workflow_id: str) -> None:
        self._run = run
        self._limits = run.settings.workflow
        self._workflows = Workflows(run.project)
        self._workflow = self._workflows.update(workflow_id, refusals={})
        self._nodes = {node.id: node for node in self._workflow.plan.in_order}
        self._slots = asyncio.Semaphore(self._limits.max_parallel)

    async def play(self) -> Candidate | None:
        """Run the nodes, and return the final one's candidate if all succeed.

        A failed node stops only those that need it: a resume can use whatever else finishes.
        """
        if self._workflow.cancelled:  # before this run had a job that `cancel` could stop
            raise asyncio.CancelledError
        needs = {name: node.needs for name, node in self._nodes.items()}
        try:
            async with asyncio.timeout(self._limits.deadline_seconds):
                parts, faults = await schedule(needs, self._do_node)
        except TimeoutError:
            self._run.record(reason=f"`workflow.deadline_seconds` ({self._limits.deadline_seconds:g}) ran out.")
            return None
        if faults:
            self._run.record(reason="\n".join(one_line(f"Node {name} {why}", 600) for name, why in faults.items()))
            return None
        return parts[-1].candidate

    async def _do_node(self, name: str, earlier: list[Part]) -> Part | str:
        """Attempt a node until it succeeds or has no attempts left. Return its work, or why it failed."""
        node = self._nodes[name]
        fault = None
        async with self._slots:
            joined = join(self._run, earlier)
            for _ in range(node.max_attempts):
                candidate = await self._attempt(node, joined, earlier)
                if isinstance(candidate, str):
                    return fault or self._refuse(node, candidate)
                if self._run.is_usable(candidate):
                    return Part(name, joined, candidate)
                fault = candidate.outcome
                if candidate.question:
                    break
        assert fault
        return fault

    def _refuse(self, node: Node, why: str) -> str:
        """Record why a node that was ready got no call, and return that."""
        self._workflow = self._workflows.update(self._workflow.id, refusals=self._workflow.refusals | {node.id: why})
        return why

    async def _attempt(self, node: Node, joined: Joined, earlier: Sequence[Part]) -> Candidate | str:
        """Attempt a node once. Return the candidate, or why no call was made."""
        run = self._run
        is_final = node.id == self._workflow.plan.final_node
        tried = [candidate for candidate in run.run_store.candidates(run.id) if candidate.step == node.step]
        last = tried[-1] if tried else None
        start, retry = self._retry(last, joined)
        prompt: Prompt = [
            "You are doing one step of a larger task, which is here only as context:",
            QuotedTask(f"<task>\n{run.prompt}\n</task>"),
            *self._handover(node, earlier),
            *joined.request_to_resolve,
            *retry,
            _FINAL if is_final else "Do this step, and no more:",
            QuotedTask(node.prompt),
        ]
        is_finished = last is not None and run.is_usable(last)
        most = self._limits.max_prompt_bytes
        if not is_finished and len(render(prompt).encode(errors="replace")) > most:
            return f"was not run: its prompt is over `workflow.max_prompt_bytes` ({most})"
        with run.agent_context(self._agent(node), start) as context:
            context.conflicts = joined.conflicts
            after = [part.candidate for part in earlier]
            candidate = await run.attempt(node.step, context, prompt, after=after, gate=is_final)
        if candidate is None:
            return NO_BUDGET
        # A node that had finished stays so, or all the work that was built on it would be lost.
        if not run.is_usable(candidate) or (is_finished and not is_final and self._was_built_on(candidate)):
            return candidate
        return self._vetted(candidate, joined)

    def _was_built_on(self, candidate: Candidate) -> bool:
        return any(candidate.id in other.after for other in self._run.run_store.candidates(self._run.id))

    def _agent(self, node: Node) -> Agent:
        """Give the node's agent, with the node's own timeout if it has one."""
        agent = next(agent for agent in self._run.agents if agent.name == node.agent)
        seconds = node.timeout_seconds or agent.settings.timeout_seconds
        return Agent(agent.name, replace(agent.settings, timeout_seconds=seconds))

    def _handover(self, node: Node, earlier: Sequence[Part]) -> Prompt:
        """Tell a node of the work of those that it needs."""
        work = [
            self._run.peer_work(part.candidate, part.start.commit, f"Step {part.name}")
            for part in earlier
            if part.name in node.needs
        ]
        return ["The files already hold the merged work of these steps, and of all before them:", *work] if work else []

    def _retry(self, last: Candidate | None, joined: Joined) -> tuple[str, Prompt]:
        """Give the commit that the next attempt starts from, and what it hears of the last.

        The files are kept if the call finished, or was cut off through no fault of theirs.
        """
        run = self._run
        if last is None or run.is_usable(last):
            return joined.commit, []
        if last.cut_off_by and last.status != "completed":
            return last.commit, what_was_done(run, [last], joined.commit)
        if last.status == "completed" or (last.status == "interrupted" and last.repairs):
            failure = run.objections(last)
            return last.commit, ["You have tried this step before, and the files hold that work.", *failure]
        return joined.commit, ["An earlier try at this step was dropped. It ended like this:", Quoted(last.outcome)]

    def _vetted(self, candidate: Candidate, joined: Joined) -> Candidate:
        """Fail a candidate that is over a limit, or that would hand its conflict on."""
        if excess := self._excess(candidate):
            candidate = replace(candidate, status="failed", failure=Failure("output", excess))
        elif unresolved := self._run.verifier.unresolved(candidate, joined.conflicts):
            candidate = replace(candidate, verdict="failed", checks=(unresolved,))
        else:
            return candidate
        self._run.progress.finish(candidate.label, candidate.outcome)
        return self._run.run_store.save_candidate(candidate)

    def _excess(self, candidate: Candidate) -> str | None:
        """Say which of the workflow's size limits the candidate is over, if any."""
        run = self._run
        replies = run.run_store.replies(candidate)
        sizes = (
            ("max_changed_files", "changed files", len(candidate.files)),
            ("max_patch_bytes", "bytes of patch", len(run.store.patch(run.base, candidate.commit))),
            ("max_output_bytes", "bytes of reply", max((len(reply.encode()) for reply in replies), default=0)),
        )
        for key, unit, size in sizes:
            most = getattr(self._limits, key)
            if size > most:
                return f"{size} {unit} are over `workflow.{key}` ({most})"
        return None
