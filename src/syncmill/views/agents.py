"""The agents, in the order that a run would use them."""

from msgspec.structs import asdict

from syncmill.agents.catalogue import catalogue
from syncmill.config.schema import Settings
from syncmill.engine.breaker import Breaker
from syncmill.engine.lineup import default_team, find_team, wanted_agents
from syncmill.views.runs import Document, timestamp

TEAM_HEADER = ("", "TEAM", "AGENTS", "STRATEGY", "GOALS", "CAPABILITIES")


def agent_documents(settings: Settings, breaker: Breaker) -> list[Document]:
    lineup = {agent.name: agent for agent in wanted_agents(settings, default_team(settings))}
    return [
        {
            "id": agent.name,
            "driver": agent.kind,
            "path": agent.path,
            "installed": agent.path is not None,
            "enabled": agent.settings.enabled,
            "in_lineup": name in lineup and agent.settings.enabled and agent.path is not None,
            "model": agent.settings.model,
            "timeout_seconds": agent.settings.timeout_seconds,
            "max_turns": agent.settings.max_turns,
            "keys": agent.keys,
            "capabilities": list(settings.capabilities.agents.get(name, ())),
            "failures": (health := breaker.health(name)).failures,
            "rests_until": timestamp(health.rests_until) if health.is_resting else None,
            "rest": health.rest if health.is_resting else None,
        }
        for name, agent in (lineup | catalogue(settings)).items()
    ]


def agent_state(agent: Document) -> str:
    if not agent["enabled"]:
        return "disabled"
    if not agent["installed"]:
        return "not installed"
    if agent["rest"]:
        return "resting"
    return "ready" if agent["in_lineup"] else "only with -a"


def team_document(settings: Settings, name: str) -> Document:
    return {"name": name, "default": name == settings.default_team, **asdict(find_team(settings, name))}


def team_row(team: Document) -> tuple[str, ...]:
    return (
        "*" if team["default"] else " ",
        team["name"],
        ",".join(team["agents"]),
        team["strategy"] or "-",
        ",".join(team["goals"]) or "-",
        " ".join(f"{agent}={','.join(tags)}" for agent, tags in team["capabilities"].items()) or "-",
    )
