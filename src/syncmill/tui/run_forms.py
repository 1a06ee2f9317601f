"""The forms that start work and that apply it, which several views share."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec.structs import replace

from syncmill.api.questions import AskQuestion
from syncmill.api.results import AcceptedVerdict, Apply, Recover, Undo
from syncmill.api.runs import SelectCandidate, StartRun, StopJob, workflow_request
from syncmill.engine.breaker import Breaker
from syncmill.model import RunRequest
from syncmill.state.project import Project
from syncmill.strategies.table import STRATEGIES
from syncmill.system.text import count, one_line
from syncmill.tui import fields
from syncmill.tui.fields import Answers, Field
from syncmill.tui.form import Form, confirmation
from syncmill.tui.host import Host
from syncmill.tui.run_text import result_of
from syncmill.tui.submission import Submission
from syncmill.views import messages
from syncmill.views.agents import AgentView, agent_views
from syncmill.views.candidates import CandidateView
from syncmill.views.figures import size, verdict_with_tests
from syncmill.views.runs import RunSummary, RunView

VERIFY = fields.flag("Verify", "First run the gate on the merged result")
ALLOW_RISKY = fields.flag("Allow risky", "Also take hooks, secrets and the like")
RECOVER = Submission(Recover(), tell=messages.recovered)
MODEL = fields.optional_line("Model", "Each agent's own. For one agent, write NAME:MODEL")
EFFORT = fields.optional_line("Effort", "Each agent's own, or such as low and high")
ATTACH = fields.paths("Attach", "The paths of images and other files")
WAIT = fields.flag("Wait", "If every agent rests, wait until one can work")
_BASE = fields.optional_line("Base", "A revision, in place of your files as they are")
_MARKERS = fields.flag("Markers", "On a conflict, write markers to resolve")
_ACCEPTABLE: tuple[AcceptedVerdict, ...] = get_args(AcceptedVerdict)
_ACCEPT = fields.words_from("Accept", "With Verify: no_worse, edits_tests or both", _ACCEPTABLE)
_REVIEW = fields.flag("Review", "Have other agents review the winner first")
_REMOTE = fields.flag("Remote", "Have the cluster's workers do it")


def excerpt(task: str) -> str:
    """Shorten a task to what a form has room for."""
    return one_line(task, 140)


def lineup(project: Project) -> list[AgentView]:
    return agent_views(project.settings, Breaker(project.database, project.settings.breaker))


def agents_field(project: Project, initial: Iterable[str] = ()) -> Field[tuple[str, ...]]:
    ready = [agent.id for agent in lineup(project) if agent.in_lineup]
    return fields.words("Agents", " ".join(ready) or "None is installed", initial)


def strategy_field(initial: str | None = None) -> Field[str | None]:
    choices = [("", "The default")]
    choices += [(name, f"{name}: {strategy.summary}") for name, strategy in STRATEGIES.items()]
    return fields.choice("Strategy", choices, initial if initial and initial in STRATEGIES else "")


class LineupFields(NamedTuple):
    """The fields that choose who does a task, and how."""

    strategy: Field[str | None]
    agents: Field[tuple[str, ...]]
    team: Field[str | None]
    shown: list[Field[Any]]
    """Those to put in the form. A project may have no teams and no cluster."""

    def request(self, answers: Answers, prompt: str = "", max_cost: float | None = None) -> RunRequest:
        return RunRequest(
            prompt,
            strategy=answers[self.strategy],
            agents=answers[self.agents],
            team=answers[self.team],
            remote=answers[_REMOTE],
            max_cost=max_cost,
        )


def lineup_fields(project: Project) -> LineupFields:
    strategy = strategy_field()
    agents = agents_field(project)
    team = fields.choice_of("Team", list(project.settings.teams), "The default")
    shown: list[Field[Any]] = [strategy, agents]
    if project.settings.teams:
        shown.append(team)
    if project.settings.cluster.address:
        shown.append(_REMOTE)
    return LineupFields(strategy, agents, team, shown)


def candidate_label(candidate: CandidateView) -> str:
    return f"{candidate.id} {candidate.agent}: {verdict_with_tests(candidate)}, {size(candidate)}"


def candidate_choices(candidates: Sequence[CandidateView]) -> list[tuple[str, str]]:
    return [(candidate.id, candidate_label(candidate)) for candidate in candidates]


def candidate_field(run: RunView, chosen: str | None) -> Field[str | None]:
    """Offer a run's candidates. If it has no result and none is chosen, the action picks one, or says why not."""
    initial = chosen or result_of(run) or ""
    choices = candidate_choices(run.candidates)
    return fields.choice("Candidate", choices if initial else [("", "The default"), *choices], initial)


def _with_choices(request: RunRequest, answers: Answers) -> RunRequest:
    return replace(
        request,
        model=answers[MODEL],
        effort=answers[EFFORT],
        attachments=answers[ATTACH],
        base=answers[_BASE],
        wait=answers[WAIT],
    )


def _cost_limit(text: str) -> float | None:
    if not text.strip():
        return None
    try:
        # The request's own type says which amounts are allowed.
        return msgspec.convert({"max_cost": float(text)}, RunRequest).max_cost
    except (ValueError, msgspec.ValidationError):
        raise ValueError("it must be a number of dollars above 0") from None


COST_LIMIT = Field("Cost limit", "line", _cost_limit, hint="In dollars; no call starts past it")


def new_run_form(shell: Host, who: LineupFields) -> Form:
    task = fields.required_prompt("Task", "What the agents are to do")

    def start(answers: Answers) -> Submission[Any]:
        request = _with_choices(who.request(answers, answers[task], answers[COST_LIMIT]), answers)
        request = replace(request, review=answers[_REVIEW])
        to_plan = workflow_request(request)
        if to_plan is None:
            return Submission(StartRun(request), detached=True, started=shell.show_run)
        from syncmill.api.workflows import PlanWorkflow

        return Submission(
            PlanWorkflow(to_plan),
            detached=True,
            started=shell.show_run,
            tell=lambda workflow: messages.workflow_planned(workflow.id),
        )

    return Form(
        "New run", start, task, *who.shown, MODEL, EFFORT, ATTACH, _BASE, COST_LIMIT, _REVIEW, WAIT, verb="Start"
    )


def ask_form(shell: Host, agents: Field[tuple[str, ...]]) -> Form:
    question = fields.required_prompt("Question", "Each agent named answers, and no file changes")

    def ask(answers: Answers) -> Submission[Any]:
        request = _with_choices(RunRequest(answers[question], agents=answers[agents]), answers)
        return Submission(AskQuestion(request), detached=True, started=shell.show_run)

    return Form("Ask", ask, question, agents, MODEL, EFFORT, ATTACH, _BASE, WAIT, verb="Ask")


def apply_form(shell: Host, run: RunView, chosen: str | None = None) -> Form:
    """Make the form that applies a candidate, or those of its hunks that were picked in its diff."""
    chosen = chosen or result_of(run)
    picked = shell.reviews[chosen].picked if chosen else set()
    candidate = candidate_field(run, chosen)
    only_picked = fields.flag("Part", f"Only the {count(len(picked), 'picked hunk')} of {chosen}", is_on=True)
    commit = fields.flag("Commit", "Make a commit of it, with your hooks")
    message = fields.optional_prompt("Message", "For the commit. Left empty, it describes the change")
    branch = fields.optional_line("Branch", "Commit to a new branch or update one, instead")
    shown: list[Field[Any]] = [only_picked if picked else candidate, VERIFY, _MARKERS, commit, branch]
    if any(made.verdict in _ACCEPTABLE for made in run.candidates):
        shown.append(_ACCEPT)
    if any(made.risky for made in run.candidates):
        shown.append(ALLOW_RISKY)

    def apply(answers: Answers) -> Submission[Any]:
        action = Apply(
            run.id,
            chosen if picked else answers[candidate],
            verify=answers[VERIFY],
            accept=answers[_ACCEPT],
            markers=answers[_MARKERS],
            branch=answers[branch],
            allow_risky=answers[ALLOW_RISKY],
            hunks=tuple(sorted(picked)) if answers[only_picked] else (),
            commit=answers[commit] or bool(answers[message] and not answers[branch]),
            message=answers[message],
        )
        # Accepting a verdict verifies too, and the gate may take long.
        return Submission(
            action,
            detached=action.verify or bool(action.accept),
            tell=messages.applied,
            then=lambda _: picked.clear(),
        )

    return Form(f"Apply run {run.id} to your files", apply, *shown, message, verb="Apply", about=excerpt(run.prompt))


def select_form(run: RunView, candidate: str) -> Form:
    about = f"{excerpt(run.prompt)}\nIt becomes the winner. Your files stay as they are."
    select = Submission(SelectCandidate(candidate), tell=messages.selected)
    return confirmation(f"Select {candidate}?", select, verb="Select", about=about)


def undo_form(run: RunSummary) -> Form:
    def undo(answers: Answers) -> Submission[Any]:
        return Submission(Undo(run.id, answers[_MARKERS]), tell=messages.undone)

    about = f"{excerpt(run.prompt)}\nYour later edits stay."
    return Form(f"Take back run {run.id}", undo, _MARKERS, verb="Undo", about=about)


def stop_form(job: str, task: str, *, force: bool = False) -> Form:
    about = f"{excerpt(task)}\nThe edits so far are kept.".strip()
    verb = "Kill" if force else "Stop"
    stop = Submission(StopJob(job, force), tell=messages.stopped)
    return confirmation(f"{verb} job {job}?", stop, verb=verb, about=about)
