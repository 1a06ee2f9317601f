"""`syncmill sync hooks`, and the verb that a hook calls to keep lessons."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from syncmill.cli.output import note, print_json, say
from syncmill.cli.sync.options import DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import print_lines, remark_lines
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.hooks.timers import TIMERS
from syncmill.sync.targets import ALIASES, HOOKS, chosen
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem

if TYPE_CHECKING:
    from syncmill.sync.hooks.installer import Installer


def _lines(word: str, installer: "Installer") -> list[str]:
    return [f"{word:8}{tool:10} {installer.disk.short(path)}" for tool, path in installer.changed]


def _tools(installer: "Installer", settings: Settings, tool: str | None) -> list[str]:
    if tool:
        return [ALIASES.get(tool, tool)]
    wanted = chosen(settings.sync, HOOKS)
    return [name for name, place in installer.places.items() if place.installed and name in wanted]


def _print(installer: "Installer", tools: list[str], lessons: bool, as_json: bool) -> None:
    """One tool's snippet is all that goes to stdout, so that it can be piped."""
    snippets = [snippet for tool in tools for snippet in installer.snippets(tool, lessons=lessons)]
    notices = [notice for tool in tools for notice in installer.notices(tool)]
    if as_json:
        print_json({"snippets": [snippet._asdict() for snippet in snippets], "notices": notices})
        return
    for snippet in snippets:
        (say if len(snippets) > 1 else note)(f"# {snippet.tool}: add to {installer.disk.short(snippet.path)}")
        say(snippet.text.rstrip("\n") + "\n" * (len(snippets) > 1))
    note("\n".join(remark_lines([*notices, "nothing was changed; `--install` does this for you"])))


@click.command("hooks")
@click.argument("tool", required=False, metavar="[TOOL]", type=click.Choice([*HOOKS, *ALIASES, *TIMERS]))
@click.option("--install", is_flag=True, help="Add it to the tool's settings, or start the timer.")
@click.option("--remove", is_flag=True, help="Take it out again.")
@click.option("--lessons", is_flag=True, help="Also keep an agent's `Lesson:` lines as notes of the project.")
@with_sync_settings(DRY_RUN, *ONLY_SKIP)
def hooks_verb(
    settings: Settings, tool: str | None, install: bool, remove: bool, lessons: bool, dry_run: bool, as_json: bool
) -> None:
    """Print a hook that syncs after each of an agent's turns, or a timer that syncs daily.

    TOOL is claude, codex, gemini, qwen, kimi-code or opencode, by default all that are installed; or it is cron,
    launchd or systemd.
    """
    from syncmill.sync.hooks.installer import Installer

    if install and remove:
        raise click.UsageError("Choose --install or --remove.")
    if lessons and (remove or tool in TIMERS):
        raise click.UsageError("--lessons is for printing or installing an agent's hook.")
    with writing(open_database()) if (install or remove) and not dry_run else nullcontext() as writer:
        installer = Installer(settings.sync, writer)
        tools = _tools(installer, settings, tool)
        if not (tools or remove):
            raise Problem("no agent that takes a hook is installed", f"Name one, or a timer: {', '.join(TIMERS)}.")
        if not (install or remove):
            _print(installer, tools, lessons, as_json)
            return
        for name in tools:
            installer.change(name, install=install, lessons=lessons)
    notices = [notice for name in tools if install and name in HOOKS for notice in installer.notices(name)]
    if as_json:
        changed = [{"tool": name, "path": path} for name, path in installer.changed]
        print_json({"files": changed, "notices": notices, "problems": installer.problems})
    else:
        lines = _lines("write" if dry_run else "hooked" if install else "cleared", installer)
        lines += remark_lines(notices, installer.problems)
        print_lines(lines if installer.changed or installer.problems else ["No file needed a change.", *lines])
    sys.exit(1 if installer.problems else 0)


@click.command("capture", hidden=True)
@click.argument("tool", type=click.Choice(list(HOOKS)))
@with_sync_settings()
def capture_verb(settings: Settings, tool: str, as_json: bool) -> None:
    """Keep the lessons of the turn that a hook describes on stdin."""
    from syncmill.sync.hooks.capture import capture
    from syncmill.views.memory import note_view

    notes = capture(settings, tool, sys.stdin.buffer.read())
    if as_json:
        print_json([*map(note_view, notes)])
    else:
        print_lines([f"noted   {each.id} {each.text}" for each in notes])
