"""The flags of the sync verbs, which override `[sync]`."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from msgspec.structs import replace

from syncmill.cli.options import Callback, json_option
from syncmill.cli.output import color_option
from syncmill.config.load import comma_list, load
from syncmill.config.schema import SyncSettings


def _names(_: click.Context, __: click.Parameter, value: str | None) -> tuple[str, ...] | None:
    if value is not None and not comma_list(value):
        raise click.BadParameter("it names nothing.")
    return None if value is None else tuple(comma_list(value))


DRY_RUN = click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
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


def with_sync_settings(*options: Callable[[Callback], Callback]) -> Callable[[Callback], Callback]:
    """Add these options and `--json`, and pass first the user's settings with the flags in them."""

    def decorate(callback: Callback) -> Callback:
        @wraps(callback)
        def loaded(**given: Any) -> None:
            settings, flags = load(None).settings, {key: given.pop(key, None) for key in SyncSettings.__struct_fields__}
            chosen = {key: value for key, value in flags.items() if value is not None}
            callback(replace(settings, sync=replace(settings.sync, **chosen)), **given)

        decorated: Callback = json_option(color_option(loaded))
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
