"""What `run --dry-run` shows."""

from msgspec import to_builtins

from syncmill.cli.output import print_json, say
from syncmill.runs.order import Order
from syncmill.system.text import one_line
from syncmill.views.integrations import describe_preflight
from syncmill.views.memory import note_document
from syncmill.workspaces.sandbox_policy import describe_sandbox


def print_order(order: Order, as_json: bool) -> None:
    settings, agents = order.project.settings, order.lineup.agents
    preflight = describe_preflight(settings.integration.toolgraph) if settings.integration.toolgraph.enabled else None
    if as_json:
        print_json(
            {
                "checkout": str(order.project.checkout.root),
                "strategy": order.strategy.name,
                "team": order.team,
                "agents": [agent.name for agent in agents],
                "models": {agent.name: agent.settings.model for agent in agents},
                "difficulty": to_builtins(order.difficulty),
                "setup": settings.workspace.setup,
                "gate": settings.gate.commands,
                "sandbox": _sandbox(order),
                "selection": settings.selection.mode,
                "preflight": preflight,
                "max_calls": order.most_calls,
                "max_cost_usd": settings.budget.max_cost_usd,
                "notes": [note_document(note) for note in order.recalled],
                "notices": order.notices,
            }
        )
        return

    def line(title: str, *values: object) -> None:
        for value in filter(None, values):
            say(f"{title + ':':12}{value}")

    line("Checkout", order.project.checkout.root)
    line("Strategy", f"{order.strategy.name} ({order.strategy.summary})")
    line("Team", order.team)
    for agent in agents:
        model = f"model {agent.settings.model}, " if agent.settings.model else ""
        line("Agent", f"{agent.name} ({model}up to {agent.settings.timeout_seconds:g} s a call)")
    line("Difficulty", order.difficulty and f"{order.difficulty.tier} ({order.difficulty.because})")
    line("Set-up", *settings.workspace.setup)
    line("Gate", *settings.gate.commands or ["none, so results are unchecked; `syncmill init` sets one"])
    line("Sandbox", _sandbox(order))
    line("Selection", settings.selection.mode)
    line("Preflight", preflight and f"{preflight} (not asked in a dry run)")
    line("Most calls", order.most_calls)
    line("Cost limit", settings.budget.max_cost_usd and f"${settings.budget.max_cost_usd:g}")
    line("Note", *(f"{note.id} ({note.namespace}) {one_line(note.text, 80)}" for note in order.recalled))
    line("Notice", *order.notices)


def _sandbox(order: Order) -> str:
    settings = order.project.settings.sandbox
    if not order.cluster:
        return describe_sandbox(settings)
    return "each worker's own" + (", required" if settings.is_required else ", if it has one")
