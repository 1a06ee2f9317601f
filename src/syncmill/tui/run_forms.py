"""The forms that start work and that apply it, which several views share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from syncmill.engine.breaker import Breaker
from syncmill.state.project import Project
from syncmill.strategies.table import STRATEGIES
from syncmill.system.text import one_line
from syncmill.tui.command import Command
from syncmill.tui.form import Field, Form, choice
from syncmill.tui.run_text import result_of
from syncmill.views.agents import AgentView, agent_views
from syncmill.views.figures import size, verdict_with_tests
from syncmill.views.runs import CandidateView, RunSummary, RunView

VERIFY = Field("Verify", "--verify --detach", "flag", hint="First run the gate on the merged result")
MARKERS = Field("Markers", "--markers", "flag", hint="On a conflict, write markers to resolve")


def lineup(project: Project) -> list[AgentView]:
    return agent_views(project.settings, Breaker(project.database, project.settings.breaker))


def agents_field(project: Project, value: str = "") -> Field:
    ready = [agent.id for agent in lineup(project) if agent.in_lineup]
    return Field("Agents", "--agent", "words", value, " ".join(ready) or "None is installed")


def strategy_field(value: str = "") -> Field:
    choices = [("", "The default"), *((name, f"{name}: {each.summary}") for name, each in STRATEGIES.items())]
    return Field("Strategy", "--strategy", "choice", value if value in STRATEGIES else "", choices=choices)


def lineup_fields(project: Project) -> list[Field]:
    team = choice("Team", "--team", list(project.settings.teams), "The default")
    remote = Field("Remote", "--remote", "flag", hint="Have the cluster's workers do it")
    optional = [team] * bool(project.settings.teams) + [remote] * bool(project.settings.cluster.address)
    return [strategy_field(), agents_field(project), *optional]


def candidate_choices(candidates: Sequence[CandidateView]) -> list[tuple[str, str]]:
    return [(each.id, f"{each.id} {each.agent}: {verdict_with_tests(each)}, {size(each)}") for each in candidates]


def _candidate_field(run: RunView, candidate: str | None) -> list[Field]:
    choices = candidate_choices(run.candidates)
    return [Field("Candidate", "--candidate", "choice", candidate or result_of(run) or "", choices=choices)] * bool(
        choices
    )


def accept_fields(candidates: Sequence[CandidateView]) -> list[Field]:
    """Offer `--accept` where a candidate has a verdict that `--verify` would refuse."""
    if not any(candidate.verdict in ("no_worse", "edits_tests") for candidate in candidates):
        return []
    return [Field("Accept", "--accept", "words", hint="With Verify: no_worse, edits_tests or both")]


def apply_form(run: RunView, candidate: str | None = None) -> Form:
    return Form(
        f"Apply run {run.id} to your files",
        Command("apply", (run.id,)),
        *_candidate_field(run, candidate),
        VERIFY,
        MARKERS,
        Field("Branch", "--branch", hint="Commit to this new branch instead"),
        *accept_fields(run.candidates),
        verb="Apply",
        about=one_line(run.prompt, 140),
    )


def select_form(run: RunView, candidate: str) -> Form:
    about = f"{one_line(run.prompt, 140)}\nIt becomes the winner. Your files stay as they are."
    return Form(f"Select {candidate}?", Command("select", (candidate,)), verb="Select", about=about)


def undo_form(run: RunSummary) -> Form:
    about = f"{one_line(run.prompt, 140)}\nYour later edits stay."
    return Form(f"Take back run {run.id}", Command("undo", (run.id,)), MARKERS, verb="Undo", about=about)


def follow_up_form(run: RunView, then: Callable[[Mapping[str, Any]], object], candidate: str | None = None) -> Form:
    return Form(
        f"Follow up on run {run.id}",
        Command("continue --detach", (run.id,), then=then),
        Field("Prompt", "--prompt-file", "prompt", hint="What to change or add"),
        *_candidate_field(run, candidate),
        Field("Fork", "--fork", "flag", hint="Leave the earlier run as it is"),
        verb="Send",
    )


def stop_form(job: str, what: str, *, force: bool = False) -> Form:
    about = f"{one_line(what, 140)}\nThe edits so far are kept.".strip()
    verb = "Kill" if force else "Stop"
    return Form(f"{verb} job {job}?", Command("stop" + " --force" * force, (job,)), verb=verb, about=about)
