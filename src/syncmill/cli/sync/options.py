"""The flags of the sync verbs, which override `[sync]`."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from msgspec.structs import replace

from syncmill.cli.options import Callback, json_option
from syncmill.cli.output import color_option
from syncmill.config.load import comma_list, load
from syncmill.config.schema import SyncSettings

Verb = Callable[..., int | None]
"""The function of a verb. It returns its exit code, or None for 0."""


def _names(_: click.Context, __: click.Parameter, value: str | None) -> tuple[str, ...] | None:
    """Parse an option that takes a list with commas."""
    if value is None:
        return None
    names = tuple(comma_list(value))
    if not names:
        raise click.BadParameter("it names nothing.")
    return names


DRY_RUN = click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
ALL = click.option("--all", "everything", is_flag=True, help="Sync skills and MCP servers too, not the text alone.")
ONLY_SKIP = (
    click.option("--only", metavar="LIST", callback=_names, help="Write to these targets alone."),
    click.option("--skip", metavar="LIST", callback=_names, help="Neither read nor write these."),
)
TARGETS = (
    *ONLY_SKIP,
    click.option("--budget", type=click.IntRange(1), metavar="BYTES", help="The most that the canon should hold."),
)
MODELS = (
    DRY_RUN,
    click.option("--synthesizer", metavar="MODE", help="auto, claude, codex, deterministic, or a shell command."),
    click.option("--claude-model", "claude_models", metavar="LIST", callback=_names, help="Models to try in turn."),
    click.option("--claude-effort", metavar="LEVEL", help="Their reasoning effort."),
    click.option("--codex-model", "codex_models", metavar="LIST", callback=_names, help="Models to try in turn."),
    click.option("--codex-effort", metavar="LEVEL", help="Their reasoning effort."),
)
FOLDING = (
    click.option("--rewrite", is_flag=True, default=None, help="Have the model rewrite the whole canon."),
    click.option("--compact/--no-compact", default=None, help="Trim folded text that is over the budget."),
)


def with_sync_settings(*options: Callable[[Callback], Callback]) -> Callable[[Verb], Callback]:
    """Add these options and `--json`, and pass the verb first the user's settings with the flags in them."""

    def decorate(verb: Verb) -> Callback:
        @wraps(verb)
        def loaded(**given: Any) -> None:
            settings = load(None).settings
            flags = {}
            for key in SyncSettings.__struct_fields__:
                value = given.pop(key, None)
                if value is not None:
                    flags[key] = value
            code = verb(replace(settings, sync=replace(settings.sync, **flags)), **given)
            if code:
                sys.exit(code)

        decorated: Callback = json_option(color_option(loaded))
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
