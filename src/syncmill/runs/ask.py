"""Asking agents a question about the project. They only read, so there is no gate and no result to apply."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from syncmill.agents.driver import Prompt
from syncmill.engine.executor import Cluster
from syncmill.engine.progress import Progress
from syncmill.engine.rest import wait_for_an_agent
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate, Run, RunRequest
from syncmill.runs import states
from syncmill.runs.conversation import resume_or_start_afresh
from syncmill.runs.earlier_turns import exchanges_up_to, last_call_of
from syncmill.runs.follow_up import on_earlier_model
from syncmill.runs.plan import RunPlan, resolve
from syncmill.runs.start import start
from syncmill.state.project import Project
from syncmill.strategies.table import Play, Strategy
from syncmill.system.problem import Problem
from syncmill.system.tasks import together

_ONLY_ANSWER = "(Answer in your reply. Read what you need, and change no file.)"


def ask(project: Project, request: RunRequest, cluster: Cluster | None, progress: Progress) -> Run:
    """Have each agent that is named answer. If none is named, the first that can does."""
    play = _all_at_once if request.agents or request.team else _first_that_can
    return start(_plan(project, request, cluster, play), progress)


def ask_further(
    project: Project,
    parent: Run,
    answers: Sequence[Candidate],
    request: RunRequest,
    cluster: Cluster | None,
    progress: Progress,
) -> Run:
    """Put another question to the agents of these answers, each in its own conversation, or to another agent."""
    if not answers:
        raise Problem(f"run {parent.id} has no answer to follow up", 'Ask again with `syncmill ask "your question"`.')
    if request.agents:
        answers = [answers[0]] * len(request.agents)
    request = structs.replace(request, agents=request.agents or tuple(answer.agent for answer in answers))
    plan = _plan(project, request, cluster, partial(_follow_up, answers), parent)
    pairs = zip(plan.lineup.agents, answers, strict=False)
    run = start(plan.with_agents([on_earlier_model(plan, agent, answer) for agent, answer in pairs]), progress)
    if parent.state == "needs_input" and run.state in ("no_changes", "needs_input"):
        states.supersede(project, parent.id)
    return run


def _plan(
    project: Project, request: RunRequest, cluster: Cluster | None, play: Play, parent: Run | None = None
) -> RunPlan:
    settings = project.settings
    without_gate = project.with_settings(structs.replace(settings, gate=structs.replace(settings.gate, commands=())))
    strategy = Strategy("ask", "answer a question", play, lambda agents, _: agents)
    plan = resolve(without_gate, structs.replace(request, gate=()), cluster, strategy=strategy, parent=parent)
    return replace(plan, briefing=replace(plan.briefing, asks_for_lessons=False), is_remembered=False)


async def _all_at_once(run: ActiveRun) -> Candidate | None:
    return _first_answer(await together(_answer(run, position) for position in range(len(run.agents))))


async def _first_that_can(run: ActiveRun) -> Candidate | None:
    positions = list(range(len(run.agents)))
    while positions:
        answer = await _answer(run, positions.pop(0))
        if answer is None or answer.status == "completed":
            return answer
        if not positions and (rested := await wait_for_an_agent(run)):
            positions.append(run.agents.index(rested))
    return None


async def _follow_up(earlier: Sequence[Candidate], run: ActiveRun) -> Candidate | None:
    return _first_answer(
        await together(_answer(run, position, earlier[position]) for position in range(len(run.agents)))
    )


async def _answer(run: ActiveRun, position: int, earlier: Candidate | None = None) -> Candidate | None:
    agent = run.agents[position]
    # A plain command may be no model at all, and would take the request for part of its question.
    prompt: Prompt = [run.prompt] if agent.kind == "command" else [run.prompt, _ONLY_ANSWER]
    with run.agent_context(agent, workspace=earlier.workspace if earlier else None) as context:
        if earlier:
            context.history = exchanges_up_to(run.project, earlier)
            if earlier.agent == agent.name:
                resume_or_start_afresh(run, context, last_call_of(run.project, earlier), fork=False)
        return await run.answer(f"ask/{position + 1}", context, prompt)


def _first_answer(made: Sequence[Candidate | None]) -> Candidate | None:
    return next((candidate for candidate in made if candidate and candidate.eligible), None)
