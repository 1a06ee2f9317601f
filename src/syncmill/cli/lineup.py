"""`agents` and `strategies`."""

import click

from syncmill.cli.options import complete_agent, json_option, with_settings
from syncmill.cli.output import print_json, say, table
from syncmill.config.schema import Settings
from syncmill.engine.breaker import Breaker
from syncmill.engine.lineup import find_agent
from syncmill.state.project import open_database
from syncmill.strategies.table import STRATEGIES
from syncmill.views.agents import StrategyView, agent_state, agent_views


@click.command("agents")
@click.argument("names", metavar="[AGENT]...", nargs=-1, shell_complete=complete_agent)
@click.option("--reset", is_flag=True, help="End the rest of these agents, or of all, and forget their failures.")
@json_option
@with_settings
def agents_command(settings: Settings, names: tuple[str, ...], reset: bool, as_json: bool) -> None:
    """List the agents, in the order that a run uses them."""
    chosen = [find_agent(settings, name).name for name in names or settings.agent_tables()]
    breaker = Breaker(open_database(), settings.breaker)
    if reset:
        for name in chosen:
            breaker.reset(name)
    agents = [agent for agent in agent_views(settings, breaker) if agent.id in chosen]
    if as_json:
        print_json(agents)
        return
    rows = [
        (
            agent.id,
            agent_state(agent),
            agent.driver,
            agent.model or "-",
            f"{agent.timeout_seconds:g}s",
            agent.path or "-",
        )
        for agent in agents
    ]
    table(("AGENT", "STATE", "DRIVER", "MODEL", "TIMEOUT", "PROGRAM"), rows)
    for agent in agents:
        if notice := find_agent(settings, agent.id).program_notice:
            say(notice)
        if agent.rest:
            say(f"{agent.id} rests {agent.rest}. `syncmill agents --reset {agent.id}` ends that.")


@click.command("strategies")
@json_option
@with_settings
def strategies_command(settings: Settings, as_json: bool) -> None:
    """List the strategies."""
    strategies = [
        StrategyView(name, strategy.summary, default=name == settings.default_strategy)
        for name, strategy in STRATEGIES.items()
    ]
    if as_json:
        print_json(strategies)
        return
    rows = [("*" if strategy.default else " ", strategy.name, strategy.summary) for strategy in strategies]
    table(("", "STRATEGY", "WHAT IT DOES"), rows)
