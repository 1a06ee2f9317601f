"""The tools that `--allow` adds. A client's model reads their docstrings and their arguments' descriptions.

What a tool has no argument for, a caller cannot choose: the gate, the sandbox, files to attach, and any consent.
"""

import asyncio
import time
from collections.abc import Collection
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import CallToolResult, ToolAnnotations
from pydantic import Field

from syncmill.api.agent_notes import SaveAgentNote
from syncmill.api.diff import Diff
from syncmill.api.questions import AskQuestion
from syncmill.api.results import AcceptedVerdict, Apply
from syncmill.api.runs import StartRun
from syncmill.gateway.replies import problems_explained
from syncmill.gateway.runs import WAIT_MAX_SECONDS, SharedRuns
from syncmill.gateway.shared import SharedNotes
from syncmill.model import RunRequest
from syncmill.state.project import Project

_POLL_SECONDS = 0.5
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_CALLS_AGENTS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)
_CHANGES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)

RunName = Annotated[str, Field(min_length=1, description="A run's id, or a unique prefix.")]
CandidateName = Annotated[str | None, Field(description="A candidate's id, number or agent. Default: the winner.")]
Agents = Annotated[
    tuple[str, ...],
    Field(max_length=8, description="Each is NAME or NAME:MODEL, such as codex. Default: the user's lineup."),
]
Strategy = Annotated[
    str | None, Field(description="`route`: one agent. `compete`: each tries, and the best wins. Default: the user's.")
]
MaxCalls = Annotated[int | None, Field(ge=1, description="The most calls to agents. It only lowers the user's limit.")]
MaxCost = Annotated[
    float | None, Field(gt=0, description="The dollars past which no call starts. It only lowers the user's limit.")
]
Paths = Annotated[tuple[str, ...], Field(description="Only these files or folders.")]


def add_acting_tools(
    server: MCPServer[None], notes: SharedNotes, project: Project | None, allowed: Collection[str]
) -> None:
    runs = SharedRuns(project.checkout.root / project.subfolder if project else None)
    if "runs" in allowed:
        _add_starting(server, runs)
        _add_steering(server, runs)
    if "runs" in allowed or "apply" in allowed:
        _add_inspecting(server, runs)
    if "apply" in allowed:
        _add_applying(server, runs)
    if "notes" in allowed:
        _add_noting(server, runs, notes)


def _add_starting(server: MCPServer[None], runs: SharedRuns) -> None:
    @server.tool(annotations=_READS)
    def run_plan(agents: Agents = (), strategy: Strategy = None) -> CallToolResult:
        """Show which agents a run would use, the gate that tests their work, and what is left to spend. It is free."""
        with problems_explained():
            return runs.plan(RunRequest("A task", strategy, agents))

    @server.tool(annotations=_CALLS_AGENTS)
    def run_start(
        prompt: Annotated[str, Field(description="The whole task. The agents see nothing of your conversation.")],
        agents: Agents = (),
        strategy: Strategy = None,
        base: Annotated[
            str | None, Field(description="A revision to start from. Default: the files as they are.")
        ] = None,
        max_calls: MaxCalls = None,
        max_cost: MaxCost = None,
    ) -> CallToolResult:
        """Give a task to other coding agents, and return the run at once. Then call run_wait with its `id`.

        They work in private copies of the checkout, so the user's files do not change.
        """
        with problems_explained():
            request = RunRequest(prompt, strategy, agents, base=base, max_calls=max_calls, max_cost=max_cost)
            return runs.start(request, StartRun)

    @server.tool(annotations=_CALLS_AGENTS)
    def run_ask(
        prompt: str, agents: Agents = (), max_calls: MaxCalls = None, max_cost: MaxCost = None
    ) -> CallToolResult:
        """Ask other agents a question about the project. After run_wait, each candidate's `reply` is an answer."""
        with problems_explained():
            return runs.start(RunRequest(prompt, agents=agents, max_calls=max_calls, max_cost=max_cost), AskQuestion)

    @server.tool(annotations=_CALLS_AGENTS)
    def run_review(
        run: Annotated[RunName | None, Field(description="A run or a candidate to review.")] = None,
        base: Annotated[str | None, Field(description="Review the work since this revision.")] = None,
        prompt: Annotated[str, Field(description="What to look at most.")] = "",
        agents: Agents = (),
        max_calls: MaxCalls = None,
        max_cost: MaxCost = None,
    ) -> CallToolResult:
        """Have other agents review a change, by default the uncommitted one, and return the review's run at once.

        After run_wait, its `findings` list the faults. One is `confirmed` if the reviewer's test for it failed.
        """
        with problems_explained():
            request = RunRequest(prompt, agents=agents, base=base, max_calls=max_calls, max_cost=max_cost)
            return runs.review(request, run)

    @server.tool(annotations=_CALLS_AGENTS)
    def run_continue(
        run: RunName,
        prompt: Annotated[str, Field(description="What to change, or the answer to the run's `question`.")],
        candidate: CandidateName = None,
        agent: Annotated[str | None, Field(description="Another agent, to take the work over.")] = None,
        max_calls: MaxCalls = None,
        max_cost: MaxCost = None,
    ) -> CallToolResult:
        """Follow up on a run that has ended or needs input. It returns a run at once: use that `id` from then on."""
        with problems_explained():
            request = RunRequest(prompt, agents=(agent,) if agent else (), max_calls=max_calls, max_cost=max_cost)
            return runs.follow_up(request, run, candidate)


def _add_steering(server: MCPServer[None], runs: SharedRuns) -> None:
    @server.tool(annotations=_CALLS_AGENTS)
    def run_say(
        run: RunName, text: str, agent: Annotated[str | None, Field(description="Default: all of them.")] = None
    ) -> CallToolResult:
        """Give a message to the agents that are working on a run now."""
        with problems_explained():
            return runs.say(run, text, agent)

    @server.tool(annotations=_CHANGES)
    def run_stop(run: RunName) -> CallToolResult:
        """End a run and its agents. Their edits so far are kept."""
        with problems_explained():
            return runs.stop(run)


def _add_inspecting(server: MCPServer[None], runs: SharedRuns) -> None:
    @server.tool(annotations=_READS)
    async def run_wait(
        run: Annotated[RunName | None, Field(description="A run's id. Default: the latest here.")] = None,
        seconds: Annotated[float, Field(ge=0, description=f"Up to {WAIT_MAX_SECONDS}; 0 only looks.")] = 45,
    ) -> CallToolResult:
        """Wait for a run to end or to need input, and return it. While `working` is true, call this again.

        The state `pending` has a result, `no_changes` only a reply, and `needs_input` a `question` for run_continue.
        For `failed` and `interrupted`, see `reason`. Only a candidate whose `verdict` is `passed` passed the tests.
        """
        deadline = time.monotonic() + min(seconds, WAIT_MAX_SECONDS)
        with problems_explained():
            run_id = await asyncio.to_thread(runs.find, run)
            # No thread sleeps, so a cancelled call ends at once.
            while time.monotonic() + _POLL_SECONDS < deadline and await asyncio.to_thread(runs.is_working, run_id):
                await asyncio.sleep(_POLL_SECONDS)
            return await asyncio.to_thread(runs.show, run_id)

    @server.tool(annotations=_READS)
    def run_list(limit: Annotated[int, Field(ge=1, le=100)] = 20) -> CallToolResult:
        """List this project's runs, newest first."""
        with problems_explained():
            return runs.recent(limit)

    @server.tool(annotations=_READS)
    def run_compare(run: RunName) -> CallToolResult:
        """Set a run's candidates side by side: verdicts, tests, costs, and the files that only one of them changes."""
        with problems_explained():
            return runs.compare(run)

    @server.tool(annotations=_READS)
    def run_diff(
        run: RunName,
        candidate: CandidateName = None,
        paths: Paths = (),
        offset: Annotated[int, Field(ge=0, description="The `next_offset` of the page before.")] = 0,
    ) -> CallToolResult:
        """Read a candidate's patch, a page at a time. Secrets are masked, so it is for reading and not for applying."""
        with problems_explained():
            return runs.diff(Diff(run, candidate, paths=paths), offset)


def _add_applying(server: MCPServer[None], runs: SharedRuns) -> None:
    @server.tool(annotations=_CHANGES)
    def run_apply(
        run: RunName,
        candidate: CandidateName = None,
        paths: Paths = (),
        accept: Annotated[tuple[AcceptedVerdict, ...], Field(description="Ask the user before you give any.")] = (),
    ) -> CallToolResult:
        """Merge a result into the user's files. The merge must pass the gate, or have a verdict that is in `accept`.

        Nothing is staged or committed, and on a conflict nothing is written.
        """
        with problems_explained():
            return runs.apply(Apply(run, candidate, accept=accept, paths=paths))

    @server.tool(annotations=_CHANGES)
    def run_undo(run: RunName) -> CallToolResult:
        """Take an applied result back out of the user's files, and keep their later edits."""
        with problems_explained():
            return runs.undo(run)

    @server.tool(annotations=_CHANGES)
    def run_discard(run: RunName) -> CallToolResult:
        """Give up a result that the user does not want."""
        with problems_explained():
            return runs.discard(run)


def _add_noting(server: MCPServer[None], runs: SharedRuns, notes: SharedNotes) -> None:
    @server.tool(annotations=_ADDS)
    def shared_add(
        text: Annotated[str, Field(description="One lasting fact about this project, which stands on its own.")],
        context: Context[None, Any],
        tags: Annotated[tuple[str, ...], Field(max_length=10)] = (),
    ) -> CallToolResult:
        """Save a note that later runs and other agents can find. It is labelled as an agent's, with secrets masked."""
        client = context.session.client_params
        name = (client and client.client_info.name) or "mcp-client"
        with problems_explained(), notes.lock:
            return runs.save_note(SaveAgentNote(text, name, tags))
