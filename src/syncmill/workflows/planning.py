"""Making a workflow: from a file, or by a run in which a read-only planner is asked."""

from collections.abc import Sequence

from msgspec.structs import replace

from syncmill.agents.driver import Prompt, Quoted
from syncmill.config.schema import Settings, WorkflowSettings
from syncmill.engine.briefing import shortened
from syncmill.engine.executor import Cluster
from syncmill.engine.lineup import find_team, require_usable
from syncmill.engine.progress import Progress
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate, RunRequest
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.start import start
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.workflows.environment import with_allowed_environment
from syncmill.workflows.plan import GOAL_MAX_CHARACTERS, InvalidPlan, WorkflowPlan, check
from syncmill.workflows.reading import plan_in_file, plan_in_reply
from syncmill.workflows.records import Workflow, Workflows

_TRIES = 2


def require_runnable(
    plan: WorkflowPlan, settings: Settings, team: str | None, cluster: Cluster | None, planner_calls: int = 0
) -> None:
    """Check that a plan fits the settings. Raises InvalidPlan, or Problem for an agent that cannot be used."""
    check(plan, plan.agents if cluster else settings.agent_tables(), settings.workflow, planner_calls)
    if team and (outside := [name for name in plan.agents if name not in find_team(settings, team).agents]):
        raise Problem(f"the team {team} lacks the plan's {', '.join(outside)}", "Name a team that has every agent.")
    require_usable(settings, plan.agents, cluster)


def add_from_file(
    project: Project, name: str, content: bytes, team: str | None, cluster: Cluster | None = None
) -> Workflow:
    try:
        plan = plan_in_file(content)
        require_runnable(plan, project.settings, team, cluster)
    except InvalidPlan as fault:
        raise Problem(
            f"{name} is not a valid plan: {one_line(str(fault), 2000)}",
            "Correct it; `syncmill workflow plan --help` lists the fields.",
        ) from None
    return Workflows(project).add(plan, team)


def resolve_planning(
    project: Project, request: RunRequest, planner_name: str | None, cluster: Cluster | None
) -> RunPlan:
    """Plan the run in which an agent proposes a workflow for the request's goal."""
    goal = request.prompt.strip()
    if not 0 < len(goal) <= GOAL_MAX_CHARACTERS:
        cause = f"the goal is over {GOAL_MAX_CHARACTERS:,} characters" if goal else "the goal is empty"
        raise Problem(cause, "Say in short what to achieve; a long text can go in a file in the repository.")

    async def play(run: ActiveRun) -> Candidate | None:
        proposal = await _propose(run, list(offered))
        if proposal is None:
            return None
        workflow = Workflows(project).add(proposal, run_plan.team, run.id)
        run.record(reason=f"It planned {workflow.owner}.")
        return await run.adopt("planner", run.start, ())

    # No file changes, so there is nothing to gate.
    settings = replace(project.settings, gate=replace(project.settings.gate, commands=()))
    request = replace(request, prompt=goal, selection="verified")
    strategy = Strategy("plan", "propose a workflow, and change nothing", play, lambda *_: _TRIES)
    run_plan = resolve(project.with_settings(settings), request, cluster, strategy=strategy)
    offered = {agent.name: agent for agent in run_plan.lineup.agents}
    default = "claude" if "claude" in offered else next(iter(offered))
    name = planner_name or settings.workflow.planner_agent or default
    planner = offered.get(name) or require_usable(settings, [name], cluster)[0]
    if settings.workflow.max_agent_calls < 2:
        raise Problem("`workflow.max_agent_calls` leaves no call after the planner's", "Raise it, or use `--file`.")
    if len(goal.encode()) > settings.workflow.max_prompt_bytes:
        raise Problem("the goal is over `workflow.max_prompt_bytes`", "Shorten it, or raise that setting.")
    return run_plan.with_agents([with_allowed_environment(planner)])


def add_from_planner(run_plan: RunPlan, progress: Progress) -> Workflow:
    """Call the planner, and return the workflow that it proposed."""
    run = start(run_plan, progress)
    if run.owner:
        return Workflows(run_plan.project).get(run.owner.id)
    if run.state == "interrupted":
        raise KeyboardInterrupt
    raise Problem(
        one_line(run.reason, 2000),
        f"`syncmill logs {run.id}` has its replies. Try another `--planner`, or write a plan for `--file`.",
    )


async def _propose(run: ActiveRun, agents: Sequence[str]) -> WorkflowPlan | None:
    """Ask the planner, and once more with the fault if its plan is invalid."""
    planner = run.agents[0]
    limits = run.settings.workflow
    correction: Prompt = []
    for call in range(1, min(_TRIES, limits.max_agent_calls - 1) + 1):
        prompt = [run.prompt, _request(agents, limits, limits.max_agent_calls - call), *correction]
        if (answer := await run.consult(f"planner/{call}", planner, prompt)) is None:
            break
        if answer.failure:
            run.record(reason=f"{planner.name} could not plan: {answer.failure.message}")
            break
        try:
            if len(answer.text.encode()) > limits.max_output_bytes:
                raise InvalidPlan(f"the reply is over `workflow.max_output_bytes` ({limits.max_output_bytes})")
            plan = plan_in_reply(answer.text, run.prompt, run.secrets)
            check(plan, agents, limits, call)
        except InvalidPlan as fault:
            run.record(reason=f"{planner.name} gave no valid plan: {fault}")
            run.progress.say(f"The plan is invalid: {one_line(str(fault), 2000)}")
            correction = [
                "You answered this before:",
                Quoted(shortened(answer.text, 60_000).replace("\0", "")),
                "That plan is invalid. Answer with a whole new one that corrects this:",
                Quoted(str(fault)),
            ]
        else:
            return plan
    return None


def _request(agents: Sequence[str], limits: WorkflowSettings, calls: int) -> str:
    return f"""\
Do not do this task, and change no file. Plan it as a workflow: a graph of nodes, each one call to a coding agent.
A node starts from the merged code of the nodes that it needs, and gets their replies. Nodes that do not need each \
other run at once, so give them different files. The final node's files are the result, and must pass the tests.

Answer with one JSON object that has "nodes", an array, and "final_node", the id of one of them. A node has only:
- "id": lowercase letters, digits and hyphens
- "agent": one of {", ".join(agents)}
- "prompt": a full instruction, of at most 20,000 characters
- "needs" (optional): an array of ids
- "timeout_seconds" (optional): 10 to 3600
- "max_attempts" (optional): 1, the default, to {min(limits.max_attempts_per_node, 3)}

There must be no cycle, every node must lead to the final one, and none may need it. The longest chain may have \
{limits.max_depth} nodes, and the attempts of all nodes may add up to {calls}. Use as few nodes as the task allows."""
