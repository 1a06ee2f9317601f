"""The keys in an agent's table that its driver has no use for."""

from collections.abc import Iterator
from functools import partial

from syncmill.agents.catalogue import Agent, catalogue
from syncmill.config.drivers import table_name
from syncmill.config.schema import Settings
from syncmill.engine.choices import is_seen_to_read_choice, rival_flag
from syncmill.views.unused_settings.unused import Unused, changed


def unused_by_agents(settings: Settings) -> Iterator[Unused]:
    for name, agent in catalogue(settings).items():
        if name in settings.agents:
            table = f"agents.{name}"
        else:
            table = table_name(name)
            written = getattr(settings, table)
            if written.acp:  # loading refuses this in an `[agents.NAME]`
                yield Unused(changed(table, written, "command", "driver"), "`acp` starts the agent", "Keep only one.")
        yield from _unused_limits(table, agent)
        yield from _unused_choice(table, agent)


def _unused_limits(table: str, agent: Agent) -> Iterator[Unused]:
    given = partial(changed, table, agent.settings)
    if not agent.driver.takes_max_turns:
        yield Unused(given("max_turns"), f"{agent.name} gets no limit on turns", "Use `timeout_seconds` to limit it.")
    if agent.kind == "command":
        yield Unused(given("prices"), "a plain command reports no tokens", "If it is a known CLI, set its `driver`.")
    elif agent.driver.states_cost:
        reason = f"{agent.name} states the cost of every other"
        yield Unused(given("prices"), reason, unless="for a call that ends without a cost")


def _unused_choice(table: str, agent: Agent) -> Iterator[Unused]:
    """Find a model or an effort that does not reach the model."""
    given = partial(changed, table, agent.settings)
    driver = agent.driver
    for key in ("model", "effort"):
        if flag := rival_flag(agent, key):
            yield Unused(given(key), f"`{flag}` in its `args` overrules it", "Keep only one.")
    if agent.kind == "command" and not is_seen_to_read_choice(agent):
        unless = "if the program reads SYNCMILL_MODEL and SYNCMILL_EFFORT"
        yield Unused(given("model", "effort"), f"{agent.name} is a plain command", unless=unless)
    elif not driver.takes_effort:
        yield Unused(given("effort"), f"{agent.name} takes no effort", "You can remove it.")
    elif driver.efforts and agent.settings.effort not in driver.efforts:
        yield Unused(given("effort"), f"{agent.name} has no such effort", f"It takes {', '.join(driver.efforts)}.")
    elif driver.speaks_acp:
        uncertain = given("model", "effort") if agent.kind == "acp" else given("effort")
        yield Unused(uncertain, f"{agent.name} is an ACP server", unless="if its session offers that choice")
