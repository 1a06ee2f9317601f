"""The settings that name an agent, a strategy or a sync target that does not exist."""

from collections.abc import Iterable, Iterator

from syncmill.config.schema import Settings, SyncSettings
from syncmill.strategies.table import find_strategy
from syncmill.system.problem import Problem, nearest
from syncmill.views.unused_settings.unused import Unused


def naming_nothing(settings: Settings) -> Iterator[Unused]:
    yield from _unknown_agents(settings)
    yield from _unknown_strategies(settings)
    yield from _unknown_targets(settings.sync)


def _unknown_agents(settings: Settings) -> Iterator[Unused]:
    known = settings.agent_tables()
    for key, names in _agents_named(settings).items():
        # A worker may have agents of its own, and its own sandbox.
        may_be_remote = bool(settings.cluster.remote) and not key.startswith("sandbox.")
        for name in dict.fromkeys(names):
            if name and name not in known:
                yield Unused(
                    [f"{key}: {name}"],
                    "no agent has that name",
                    f"Did you mean `{nearest(name, known)}`? `syncmill agents` lists them.",
                    unless="if a worker offers that agent" if may_be_remote else "",
                )


def _agents_named(settings: Settings) -> dict[str, Iterable[str]]:
    """Map each key that names agents to those names. `doctor` checks `agent_priority` with the lineup."""
    named: dict[str, Iterable[str]] = {
        "selection.judge_agent": [settings.selection.judge_agent or ""],
        "workflow.planner_agent": [settings.workflow.planner_agent or ""],
        "capabilities.agents": settings.capabilities.agents,
        "sandbox.agents": settings.sandbox.agents,
        "sandbox.for_agent": settings.sandbox.for_agent,
        "integration.toolgraph.agent_map": settings.integration.toolgraph.agent_map,
    }
    tiers = settings.model_routing.models
    for tier in tiers.__struct_fields__:
        named[f"model_routing.models.{tier}"] = getattr(tiers, tier)
    for name, team in settings.teams.items():
        named[f"teams.{name}.agents"] = team.agents
        named[f"teams.{name}.capabilities"] = team.capabilities
    return named


def _unknown_strategies(settings: Settings) -> Iterator[Unused]:
    for name, team in settings.teams.items():
        try:
            if team.strategy:
                find_strategy(team.strategy)
        except Problem as problem:
            yield Unused([f"teams.{name}.strategy"], problem.cause, problem.hint)


def _unknown_targets(sync: SyncSettings) -> Iterator[Unused]:
    lists = {"sync.only": sync.only, "sync.skip": sync.skip, "sync.skills_from": sync.skills_from or ()}
    lists |= {f"sync.skills_for.{pattern}": tools for pattern, tools in sync.skills_for.items()}
    if not any(lists.values()):
        return
    from syncmill.sync.targets.installed import named

    meant: dict[str, set[str]] = {key: set() for key in lists}
    for key, names in lists.items():
        for name in dict.fromkeys(names):
            try:
                meant[key] |= named(sync, [name])
            except Problem as problem:
                yield Unused([f"{key}: {name}"], "no target has that name, so sync refuses it", problem.hint)
    in_both = sorted(meant["sync.only"] & meant["sync.skip"])
    yield Unused([f"sync.only: {name}" for name in in_both], "`sync.skip` leaves it out", "Keep it in only one.")
