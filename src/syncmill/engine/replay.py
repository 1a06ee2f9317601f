"""Resuming: the strategy is played again from its start, and what it has paid for is handed back to it.

A step that finished gives its old candidate or reply. A call that went on in the cluster without the run's last
process is rejoined. In a new run there is nothing to hand back.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.agents.driver import Prompt
from syncmill.engine.agent_context import AgentContext
from syncmill.engine.executor import Executor
from syncmill.engine.inbox import Inbox
from syncmill.engine.ranking import is_usable
from syncmill.model import Call, Candidate, Conversation
from syncmill.state.project import Project


class Replay:
    """What a run did before it was resumed. Each thing is handed back only once."""

    def __init__(self, project: Project, run_id: str, executor: Executor, *, retries_failures: bool) -> None:
        """Read the run's records. With `retries_failures`, attempts that failed the gate or timed out are redone."""
        candidates = project.run_store.candidates(run_id)
        self.calls = project.run_store.calls(run_id)
        self.last_call_number = max((call.number for call in self.calls), default=0)
        self.last_candidate_number = max((candidate.number for candidate in candidates), default=0)
        self._inbox = Inbox(project, run_id)
        self._remote_calls = _rejoinable_calls(self.calls, candidates, executor)

        self._candidates = candidates
        self._cut_off = {candidate.step: candidate for candidate in candidates if candidate.cut_off_by}
        self._finished: dict[str, Candidate] = {}
        self._still_running: dict[str, Candidate] = {}
        for candidate in candidates:
            failure_stands = not retries_failures and candidate.status in ("completed", "timeout")
            if not candidate.cut_off_by:
                self._cut_off.pop(candidate.step, None)
            if failure_stands or candidate.question or is_usable(candidate, project.settings.gate.may_change_tests):
                self._finished[candidate.step] = candidate
            if candidate.id in self._remote_calls:
                self._still_running[candidate.step] = candidate

        self._replies: dict[tuple[str, str], str] = {}
        for call in self.calls:
            if call.status == "completed" and not call.candidate:
                self._replies[call.step, call.agent] = call.reply

    def finished_attempt(
        self, step: str, context: AgentContext, prompt: Prompt, after: Sequence[Candidate]
    ) -> Candidate | None:
        """Return the candidate that this step made before, and leave the context as that attempt left it."""
        candidate = _take(self._finished, step, context, after)
        if candidate is None:
            return None
        calls = [call for call in self.calls if call.candidate == candidate.id]
        position = max((call.inbox_position for call in calls), default=0)
        # The agent's next call, such as a repair, may have no conversation that holds the task.
        asked = self._inbox.with_messages(prompt, self._inbox.unheard(context, candidate.id, position))
        context.history.append((asked, "\n\n".join(call.reply or call.question for call in calls)))
        context.inbox_position = max(context.inbox_position, position)
        context.commit = candidate.commit
        return candidate

    def cut_off_attempt(
        self, step: str, context: AgentContext, after: Sequence[Candidate], taken_over: Candidate | None
    ) -> Candidate | None:
        """Return this step's candidate if its agent was cut off, so that its work is handed on and not done again."""
        candidate = _take(self._cut_off, step, context, after)
        if candidate is None or candidate.taken_over_from != (taken_over.id if taken_over else None):
            return None
        return candidate

    def successor(self, candidate: Candidate) -> Candidate | None:
        """Return the candidate that took this one's work over."""
        return next((later for later in reversed(self._candidates) if later.taken_over_from == candidate.id), None)

    def conversation_of(self, candidate: Candidate) -> Conversation | None:
        calls = [call for call in self.calls if call.candidate == candidate.id]
        return calls[-1].conversation if calls else None

    def askers(self) -> list[Candidate]:
        """List the candidates that stopped at a question, and have not been handed back yet."""
        return [made for made in self._finished.values() if made.question]

    def running_attempt(self, step: str, context: AgentContext, after: Sequence[Candidate]) -> Candidate | None:
        """Return this step's candidate if its call went on in the cluster."""
        candidate = _take(self._still_running, step, context, after)
        if candidate is None:
            return None
        return replace(candidate, status="running", workspace=context.workspace.number)

    def running_call(self, call: Call) -> Call | None:
        """Return the call that went on in the cluster, and that this new one would repeat."""
        return self._remote_calls.pop(_call_key(call), None)

    def reply(self, step: str, agent: str) -> str | None:
        """Return what an agent answered when it was consulted at this step."""
        return self._replies.pop((step, agent), None)


def _rejoinable_calls(
    calls: Sequence[Call], candidates: Sequence[Candidate], executor: Executor
) -> dict[str | None, Call]:
    interrupted = {candidate.id for candidate in candidates if candidate.status == "interrupted"}
    rejoinable = {}
    for call in calls:
        is_wanted = call.candidate is None or call.candidate in interrupted
        if is_wanted and executor.can_rejoin(call):
            rejoinable[_call_key(call)] = call
    return rejoinable


def _call_key(call: Call) -> str | None:
    """Identify a candidate's last call by the candidate, and a consultation by its job."""
    return call.candidate or call.job


def _take(
    by_step: dict[str, Candidate], step: str, context: AgentContext, after: Sequence[Candidate]
) -> Candidate | None:
    """Take out a step's earlier candidate. It is void if its agent, or anything that it built on, has changed."""
    candidate = by_step.pop(step, None)
    if candidate is None or candidate.agent != context.agent.name:
        return None
    if candidate.after != tuple(earlier.id for earlier in after):
        return None
    return candidate
