"""The agents, in the order that a run would use them."""

from syncmill.agents.catalogue import catalogue
from syncmill.config.schema import Settings
from syncmill.engine.lineup import by_priority
from syncmill.views.runs import Document


def agent_documents(settings: Settings) -> list[Document]:
    lineup = {agent.name: agent for agent in by_priority(settings)}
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
        }
        for name, agent in (lineup | catalogue(settings)).items()
    ]
