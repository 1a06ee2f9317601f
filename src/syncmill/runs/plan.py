"""Resolving a request into a plan: everything about a run that is decided before anything is executed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from syncmill.agents.catalogue import Agent
from syncmill.agents.choice import Choice, agent_name
from syncmill.agents.driver import Prompt, Quoted
from syncmill.config.schema import Settings, Team
from syncmill.config.sensitive import GATE
from syncmill.engine.attachments import AttachedFile, format_notices, gather
from syncmill.engine.breaker import Breaker
from syncmill.engine.briefing import Briefing
from syncmill.engine.choices import choice_notices
from syncmill.engine.difficulty import route_models
from syncmill.engine.executor import Cluster
from syncmill.engine.issues import issue_notices, quoted_issue
from syncmill.engine.lineup import Lineup, choose_lineup, find_team, key_notices, usable_agent
from syncmill.engine.run import ActiveRun
from syncmill.memory.note import Note
from syncmill.model import Candidate, Difficulty, Owner, Run, RunRequest, run_of
from syncmill.runs.recall import recall
from syncmill.runs.request import check_prompt, settings_for
from syncmill.snapshots.revision import find_commit
from syncmill.snapshots.source import untracked_notices
from syncmill.state.project import Project
from syncmill.strategies.table import Strategy, find_strategy
from syncmill.system.consent import NeedsConsent
from syncmill.system.problem import Problem
from syncmill.system.text import one_line
from syncmill.trust.approval import keys_for_run, require_approval
from syncmill.workspaces.sandbox.policy import require_enforceable, sandbox_notice
from syncmill.workspaces.sandbox.unconfined import require_sandbox_or_consent


class ControlPlan(NamedTuple):
    """A workflow's plan, for the preflight."""

    frozen: bytes
    is_current: bool
    """The settings would give the same plan now."""


class Refused(Problem):
    """The preflight does not let the plan be carried out."""


@dataclass(frozen=True)
class RunPlan:
    """A request, with its strategy and its agents found."""

    project: Project
    """Its settings hold the request's choices."""
    request: RunRequest
    strategy: Strategy
    lineup: Lineup
    briefing: Briefing = field(default_factory=Briefing)
    notices: Sequence[str] = ()
    team: str | None = None
    difficulty: Difficulty | None = None
    parent: str | None = None
    """The run that this one follows."""
    owner: Owner | None = None
    is_remembered: bool = False
    """Its candidates leave notes in the project's memory."""
    control_plan: ControlPlan | None = None
    retries_failures: bool = True
    """When it is resumed, an attempt that failed the gate or ran out of time is made again."""
    cluster: Cluster | None = None
    """Where its calls and gates are carried out, if not here."""
    attached: Sequence[AttachedFile] = ()
    second_look: Callable[[ActiveRun, Candidate], Candidate | None] | None = None
    """Examines the strategy's winner before the run ends, and returns the winner that stands."""

    @property
    def recalled(self) -> list[Note]:
        """The notes that any of its agents is reminded of."""
        by_id = {note.id: note for notes in self.briefing.notes.values() for note in notes}
        return list(by_id.values())

    @property
    def most_calls(self) -> int:
        settings = self.project.settings
        most = self.strategy.most_calls(len(self.lineup.agents), settings)
        return min(most, settings.budget.max_calls or most)

    def with_attachments_read(self) -> "RunPlan":
        """Read the files for a new run: the user's, and those of the run that it follows. A resume has its copies."""
        attached = gather(self.request.attachments, self.project.logs(self.parent) if self.parent else None)
        return replace(self, attached=attached, notices=[*self.notices, *format_notices(attached)])

    def with_agents(self, agents: Sequence[Agent]) -> "RunPlan":
        return replace(self, lineup=self.lineup._replace(agents=agents))


def resolve(
    project: Project,
    request: RunRequest,
    cluster: Cluster | None = None,
    *,
    strategy: Strategy | None = None,
    owner: Owner | None = None,
    parent: Run | None = None,
    is_dry_run: bool = False,
) -> RunPlan:
    """Check a request, and find its strategy, its agents and their notes. Nothing is written.

    A room, a workflow or a follow-up brings a `strategy` of its own. Only a dry run gets a plan with settings that the
    user has not approved.
    """
    project = _as_requested(project, request)
    settings = project.settings
    check_prompt(request.prompt)
    missing_sandbox = None if cluster else sandbox_notice(settings.sandbox)
    if settings.gate.commands and not cluster:
        require_enforceable(settings)
    if cluster and (request.writable or request.sandbox == "off"):
        raise Problem("a run cannot loosen the sandbox of a worker", "Set `[sandbox]` in that worker's own settings.")
    project.checkout.require_no_operation()
    request = _with_base(project, request, parent)
    team_name = request.team or settings.default_team
    team = find_team(settings, team_name) if team_name else None
    strategy = strategy or _named_strategy(request, team, settings)
    lineup, difficulty, notices = _find_lineup(project, request, team, cluster)
    everyone = [*lineup.agents, lineup.judge] if lineup.judge else lineup.agents
    try:
        require_approval(project, keys_for_run(project, [agent.name for agent in everyone] if request.agents else ()))
    except NeedsConsent as refusal:
        if not is_dry_run:
            raise
        notices.append(f"{refusal.cause}; `syncmill trust` does that")
    if is_dry_run and not request.base:
        notices += untracked_notices(project.checkout, settings.workspace.max_untracked_bytes)
    notices += issue_notices(request.issue)
    notices += choice_notices(lineup.agents)
    if not cluster:
        notices += dict.fromkeys(agent.program_notice for agent in everyone if agent.program_notice)
        notices += key_notices(lineup.agents)
    if missing_sandbox:
        if not is_dry_run:
            require_sandbox_or_consent(settings.sandbox)
        notices.append(missing_sandbox)
    plan = RunPlan(
        project,
        structs.replace(request, remote=cluster is not None),
        strategy,
        lineup,
        Briefing(context=_about_the_folder(request.folder), issue=quoted_issue(request.issue)),
        notices=notices,
        team=team_name,
        difficulty=difficulty,
        parent=parent.id if parent else None,
        owner=owner,
        cluster=cluster,
    )
    return _with_notes(plan, parent)


def _as_requested(project: Project, request: RunRequest) -> Project:
    """Return the project with the request's choices in its settings. A gate that the user gave needs no approval."""
    project = project.with_settings(settings_for(request, project.settings))
    if request.gate:
        sensitive = {key: value for key, value in project.loaded.sensitive.items() if key != GATE}
        project.loaded = project.loaded._replace(sensitive=sensitive)
    return project


def _with_base(project: Project, request: RunRequest, parent: Run | None) -> RunRequest:
    """Pin the request's base to a commit, which a resume and a follow-up keep though the branch moves."""
    if request.base is None and parent:
        earlier = parent.request
        return structs.replace(request, base=earlier.base, base_commit=earlier.base_commit, base_pull=earlier.base_pull)
    if request.base is None or request.base_commit:
        return request
    return structs.replace(request, base_commit=find_commit(project.checkout, request.base))


def _about_the_folder(folder: str) -> Prompt:
    """Tell the agents where the user stood, since they start at the root."""
    if not folder:
        return ()
    return [
        "You start at the repository's root. The user gave this task from the following subfolder, which is what "
        '"here" means, and where a relative path of theirs starts:',
        Quoted(folder),
    ]


def _named_strategy(request: RunRequest, team: Team | None, settings: Settings) -> Strategy:
    teams_choice = team.strategy if team else None
    strategy = find_strategy(request.strategy or teams_choice or settings.default_strategy)
    if request.roles and strategy.name != "pipeline":
        raise Problem("only the stages of a pipeline have roles", "Add `-s pipeline`.")
    return strategy


def _find_lineup(
    project: Project, request: RunRequest, team: Team | None, cluster: Cluster | None
) -> tuple[Lineup, Difficulty | None, list[str]]:
    """Choose the agents and the judge. Return them with the task's difficulty, and a notice for each one left out."""
    settings = project.settings
    breaker = Breaker(project.database, settings.breaker)
    judge_name = settings.selection.judge_agent if settings.selection.mode == "judge" else None
    offered = None
    if cluster:
        named = [agent_name(text) for text in request.agents]
        wanted = list(named or (team.agents if team else settings.agent_priority) or ())
        if wanted and judge_name:
            wanted.append(judge_name)
        settings, offered = cluster.available_agents(settings, wanted)
    models = getattr(settings.model_routing.models, request.difficulty or "", None)
    choice = Choice(request.model, request.effort)
    agents, notices = choose_lineup(
        settings,
        breaker,
        team,
        request.agents,
        request.excluded,
        request.capabilities,
        offered,
        models,
        choice,
        request.wait,
    )
    agents, difficulty = route_models(agents, request.task, request.difficulty, settings.model_routing)

    def limited(agent: Agent) -> Agent:
        return agent.with_settings(timeout_seconds=request.timeout or agent.settings.timeout_seconds)

    judge = limited(usable_agent(settings, judge_name, offered)) if judge_name else None
    return Lineup([limited(agent) for agent in agents], judge), difficulty, notices


def _with_notes(plan: RunPlan, parent: Run | None) -> RunPlan:
    """Add what the project's memory holds for each agent. A memory that is broken costs only a notice."""
    if plan.project.settings.memory.backend == "none":
        return plan
    # A follow-up knows its own past already.
    known = [parent.id, *map(run_of, parent.carries)] if parent else []
    try:
        notes = recall(plan.project, plan.request.task, [agent.name for agent in plan.lineup.agents], known)
    except Problem as problem:
        return replace(plan, notices=[*plan.notices, f"going on without memory: {one_line(problem.cause, 400)}"])
    return replace(plan, briefing=replace(plan.briefing, notes=notes, asks_for_lessons=True), is_remembered=True)
