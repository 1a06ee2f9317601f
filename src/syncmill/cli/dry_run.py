"""What `run --dry-run` shows."""

from msgspec import to_builtins

from syncmill.cli.output import print_json, say
from syncmill.runs.plan import RunPlan
from syncmill.system.text import one_line
from syncmill.views.integrations import describe_preflight
from syncmill.views.memory import note_view
from syncmill.workspaces.sandbox.policy import describe_sandbox


def print_run_plan(plan: RunPlan, as_json: bool) -> None:
    plan = plan.with_attachments_read()
    settings = plan.project.settings
    request = plan.request
    agents = plan.lineup.agents
    preflight = describe_preflight(settings.integration.toolgraph) if settings.integration.toolgraph.enabled else None
    if as_json:
        print_json(
            {
                "checkout": str(plan.project.checkout.root),
                "strategy": plan.strategy.name,
                "team": plan.team,
                "agents": [agent.name for agent in agents],
                "programs": {agent.name: agent.program for agent in agents},
                "models": {agent.name: agent.settings.model for agent in agents},
                "attempts": [
                    {"agent": agent.name, "model": agent.settings.model, "effort": agent.settings.effort}
                    for agent in agents
                ],
                "issue": to_builtins(request.issue),
                "base": request.base,
                "base_commit": request.base_commit,
                "attachments": [file.name for file in plan.attached],
                "difficulty": to_builtins(plan.difficulty),
                "setup": settings.workspace.setup,
                "gate": settings.gate.commands,
                "sandbox": _sandbox(plan),
                "selection": settings.selection.mode,
                "preflight": preflight,
                "max_calls": plan.most_calls,
                "max_cost_usd": settings.budget.max_cost_usd,
                "notes": [note_view(note) for note in plan.recalled],
                "notices": plan.notices,
            }
        )
        return

    def line(title: str, *values: object) -> None:
        for value in filter(None, values):
            say(f"{title + ':':12}{value}")

    line("Checkout", plan.project.checkout.root)
    line("Issue", request.issue and f"#{request.issue.number} {request.issue.title}")
    line("Base", request.base_commit and f"{request.base} ({request.base_commit[:12]})")
    line("Attached", *(f"{file.name} ({len(file.content):,} bytes)" for file in plan.attached))
    line("Strategy", f"{plan.strategy.name} ({plan.strategy.summary})")
    line("Team", plan.team)
    for agent in agents:
        model = f"model {agent.settings.model}, " if agent.settings.model else ""
        effort = f"{agent.settings.effort} effort, " if agent.settings.effort else ""
        line("Agent", f"{agent.name} ({model}{effort}up to {agent.settings.timeout_seconds:g} s a call)")
    line("Difficulty", plan.difficulty and f"{plan.difficulty.tier} ({plan.difficulty.because})")
    line("Set-up", *settings.workspace.setup)
    line("Gate", *settings.gate.commands or ["none, so results are unchecked; `syncmill init` sets one"])
    line("Sandbox", _sandbox(plan))
    line("Selection", settings.selection.mode)
    line("Preflight", preflight and f"{preflight} (not asked in a dry run)")
    line("Most calls", plan.most_calls)
    line("Cost limit", settings.budget.max_cost_usd and f"${settings.budget.max_cost_usd:g}")
    line("Note", *(f"{note.id} ({note.namespace}) {one_line(note.text, 80)}" for note in plan.recalled))
    line("Notice", *plan.notices)


def _sandbox(plan: RunPlan) -> str:
    settings = plan.project.settings.sandbox
    if not plan.cluster:
        return describe_sandbox(settings)
    return "each worker's own" + (", required" if settings.is_required else ", if it has one")
