"""`agents` and `strategies`."""

import click

from syncmill.cli.options import json_option, with_settings
from syncmill.cli.output import print_json, table
from syncmill.config.schema import Settings
from syncmill.strategies.table import STRATEGIES
from syncmill.views.agents import agent_documents
from syncmill.views.runs import Document


@click.command("agents")
@json_option
@with_settings
def agents_command(settings: Settings, as_json: bool) -> None:
    """List the agents, in the order that a run uses them."""
    agents = agent_documents(settings)
    if as_json:
        print_json(agents)
        return
    rows = [
        (
            each["id"],
            _state(each),
            each["driver"],
            each["model"] or "-",
            f"{each['timeout_seconds']:g}s",
            each["path"] or "-",
        )
        for each in agents
    ]
    table(("AGENT", "STATE", "DRIVER", "MODEL", "TIMEOUT", "PROGRAM"), rows)


def _state(agent: Document) -> str:
    if not agent["enabled"]:
        return "disabled"
    if not agent["installed"]:
        return "not installed"
    return "ready" if agent["in_lineup"] else "only with -a"


@click.command("strategies")
@json_option
@with_settings
def strategies_command(settings: Settings, as_json: bool) -> None:
    """List the strategies."""
    listed = [
        {"name": name, "summary": strategy.summary, "default": name == settings.default_strategy}
        for name, strategy in STRATEGIES.items()
    ]
    if as_json:
        print_json(listed)
    else:
        table(
            ("", "STRATEGY", "WHAT IT DOES"),
            [("*" if s["default"] else " ", s["name"], s["summary"]) for s in listed],
        )
