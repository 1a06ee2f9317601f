"""`syncmill sync skills`."""

from typing import TYPE_CHECKING

import click

from syncmill.cli.output import print_json
from syncmill.cli.sync.options import DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import print_lines, remark_lines
from syncmill.config.schema import Settings

if TYPE_CHECKING:
    from syncmill.sync.skills.settling import Choice

_OPTIONS = (*ONLY_SKIP, DRY_RUN)
_bundled_argument = click.argument("name", type=click.Choice(["coordinate-agents"]), required=False, expose_value=False)
_DONE = {"add": "synced", "update": "synced", "remove": "cleared"}
_PLANNED = {"add": "write", "update": "write", "remove": "remove"}
_SETTLED = {
    ("keep", False): ("keep", "kept"),
    ("keep", True): ("release", "released"),
    ("take", False): ("replace", "replaced"),
    ("take", True): ("restore", "restored"),
}


@click.group("skills")
def skills_verb() -> None:
    """Give your skills, slash commands and subagents to every tool."""


def _sync_skills(settings: Settings, dry_run: bool, as_json: bool, bundled: bool | None = None) -> int:
    from syncmill.sync.skills.comparison import compare_all
    from syncmill.sync.skills.run import sync_skills

    plan = sync_skills(settings.sync, dry_run=dry_run, bundled=bundled)
    comparisons = compare_all(plan.disk, plan.conflicts)
    if as_json:
        changes = [
            {"action": step.action, "kind": step.copy.kind, "path": step.path, "tools": step.tools}
            for step in plan.steps
        ]
        conflicts = [comparison._asdict() for comparison in comparisons]
        details = {"changes": changes, "conflicts": conflicts, "notices": plan.notices, "problems": plan.problems}
        print_json({"ok": not plan.problems, "dry_run": dry_run, **details})
    else:
        words = _PLANNED if dry_run else _DONE
        lines = [
            f"{words[step.action]:8}{step.copy.kind:9}{plan.disk.short(step.path)}  ({', '.join(step.tools)})"
            for step in plan.steps
        ]
        lines += remark_lines(plan.notices, plan.problems)
        for comparison in comparisons:
            lines += comparison.lines(plan.disk)
        if not (plan.steps or plan.problems):
            lines.append("No copy needed a change.")
        print_lines(lines)
    return 1 if plan.problems else 0


@skills_verb.command("sync")
@with_sync_settings(*_OPTIONS)
def sync_verb(settings: Settings, dry_run: bool, as_json: bool) -> int:
    """Copy what you made in any tool to the others. What you made or edited there is never replaced."""
    return _sync_skills(settings, dry_run, as_json)


def _settle(
    settings: Settings,
    choice: "Choice",
    name: str,
    undo: bool,
    dry_run: bool,
    as_json: bool,
    from_tool: str | None = None,
) -> int:
    from syncmill.sync.skills.settling import settle

    paths, notices, problems = settle(settings.sync, choice, name, undo=undo, dry_run=dry_run, from_tool=from_tool)
    if as_json:
        print_json({"ok": not problems, "dry_run": dry_run, "paths": paths, "notices": notices, "problems": problems})
    else:
        planned, done = _SETTLED[choice, undo]
        print_lines([*(f"{planned if dry_run else done:9}{path}" for path in paths), *remark_lines(notices, problems)])
    return 1 if problems else 0


@skills_verb.command("keep")
@click.argument("name")
@click.option("--undo", is_flag=True, help="Make it a conflict again.")
@with_sync_settings(*_OPTIONS)
def keep_verb(settings: Settings, name: str, undo: bool, dry_run: bool, as_json: bool) -> int:
    """Keep your own version of a skill, command or subagent in a tool, from now on. The name '*' keeps all."""
    return _settle(settings, "keep", name, undo, dry_run, as_json)


@skills_verb.command("take")
@click.argument("name")
@click.option("--from", "from_tool", metavar="TOOL", help="Make this tool's version the source first.")
@click.option("--undo", is_flag=True, help="Put your version back.")
@with_sync_settings(*_OPTIONS)
def take_verb(settings: Settings, name: str, from_tool: str | None, undo: bool, dry_run: bool, as_json: bool) -> int:
    """Replace your version in a tool by the source's, with a backup, or bring back a copy that you deleted."""
    if from_tool and undo:
        raise click.UsageError("--undo puts back every version that was replaced, so it takes no --from.")
    return _settle(settings, "take", name, undo, dry_run, as_json, from_tool)


@skills_verb.command("install")
@_bundled_argument
@with_sync_settings(*_OPTIONS)
def install_verb(settings: Settings, dry_run: bool, as_json: bool) -> int:
    """Teach your agents to hand work to each other through syncmill."""
    return _sync_skills(settings, dry_run, as_json, bundled=True)


@skills_verb.command("uninstall")
@_bundled_argument
@with_sync_settings(*_OPTIONS)
def uninstall_verb(settings: Settings, dry_run: bool, as_json: bool) -> int:
    """Take that skill out again."""
    return _sync_skills(settings, dry_run, as_json, bundled=False)
