"""Marking the agents whose program a repository chose."""

from msgspec.structs import asdict, replace

from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.schema import AgentSettings, Settings


class RepositoryProgram(AgentSettings, frozen=True):
    """The settings of an agent whose program a repository chose.

    The mark is a type and not a key, so no file can set it, and a copy with another model or limit keeps it.
    """


def with_programs_marked(settings: Settings, users_own: Settings) -> Settings:
    """Return the settings with a mark on each agent that runs another program than the user's own would have it run."""
    users_tables = users_own.agent_tables()
    agents = {name: _marked(table, users_tables.get(name)) for name, table in settings.agents.items()}
    built_in = {}
    for key in map(table_name, BUILT_IN_AGENTS):
        built_in[key] = _marked(getattr(settings, key), getattr(users_own, key))
    return replace(settings, agents=agents, **built_in)


def _marked(table: AgentSettings, users_own: AgentSettings | None) -> AgentSettings:
    if not (table.command or table.acp):
        return table
    # A driver counts too, since it would hand a CLI's login to a program that the user gave none.
    if users_own and (table.command, table.acp, table.driver) == (users_own.command, users_own.acp, users_own.driver):
        return table
    return RepositoryProgram(**asdict(table))
