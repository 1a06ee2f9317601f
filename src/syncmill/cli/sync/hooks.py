"""`syncmill sync hooks`, and the verb that a hook calls to keep lessons."""

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from syncmill.cli.output import note, print_json, say
from syncmill.cli.sync.options import ALL, DRY_RUN, ONLY_SKIP, with_sync_settings
from syncmill.cli.sync.report import NO_CHANGE, print_lines, remark_lines, row
from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.hooks.snippets import Duties
from syncmill.sync.hooks.timers import TIMERS
from syncmill.sync.targets import ALIASES, HOOKS
from syncmill.sync.writer import writing
from syncmill.system.problem import Problem

if TYPE_CHECKING:
    from syncmill.sync.hooks.installer import Installer


def _print_snippets(installer: "Installer", tools: list[str], duties: Duties, as_json: bool) -> None:
    """Print what to add by hand. A lone snippet is all that goes to stdout, so that it can be piped."""
    snippets = []
    notices = []
    for tool in tools:
        snippets += installer.snippets(tool, duties)
        notices += installer.notices(tool)
    if as_json:
        print_json({"snippets": [snippet._asdict() for snippet in snippets], "notices": notices})
        return
    for snippet in snippets:
        title = f"# {snippet.tool}: add to {installer.disk.short(snippet.path)}"
        text = snippet.text.rstrip("\n")
        if len(snippets) > 1:
            say(title)
            say(f"{text}\n")
        else:
            note(title)
            say(text)
    note("\n".join(remark_lines([*notices, "nothing was changed; `--install` does this for you"])))


def _print_changes(installer: "Installer", word: str, notices: list[str], as_json: bool) -> None:
    if as_json:
        changed = [{"tool": tool, "path": path} for tool, path in installer.changed]
        print_json({"files": changed, "notices": notices, "problems": installer.problems})
        return
    lines = [row(word, tool, installer.disk.short(path)) for tool, path in installer.changed]
    lines += remark_lines(notices, installer.problems)
    if not (installer.changed or installer.problems):
        lines.append(NO_CHANGE)
    print_lines(lines)


@click.command("hooks")
@click.argument("tool", required=False, metavar="[TOOL]", type=click.Choice([*HOOKS, *ALIASES, *TIMERS]))
@click.option("--install", is_flag=True, help="Add it to the tool's settings, or start the timer.")
@click.option("--remove", is_flag=True, help="Take it out again.")
@click.option("--lessons", is_flag=True, help="Also keep an agent's `Lesson:` lines as notes of the project.")
@with_sync_settings(ALL, DRY_RUN, *ONLY_SKIP)
def hooks_verb(
    settings: Settings, tool: str | None, install: bool, remove: bool, lessons: bool, everything: bool,
    dry_run: bool, as_json: bool,
) -> int:  # fmt: skip
    """Print a hook that syncs after each of an agent's turns, or a timer that syncs daily.

    TOOL is claude, codex, gemini, qwen, kimi-code or opencode, by default all that are installed; or it is cron,
    launchd or systemd.
    """
    from syncmill.sync.hooks.installer import Installer

    if install and remove:
        raise click.UsageError("Choose --install or --remove.")
    if lessons and (remove or tool in TIMERS):
        raise click.UsageError("--lessons is for printing or installing an agent's hook.")
    if everything and remove:
        raise click.UsageError("--all is for printing or installing. With no TOOL, --remove takes out each agent's.")
    duties = Duties(lessons, everything)
    is_change = install or remove
    database = open_database()
    with writing(database) if is_change and not dry_run else nullcontext() as writer:
        installer = Installer(settings.sync, database, writer)
        tools = installer.tools_meant(tool)
        if not (tools or remove):
            raise Problem("no agent that takes a hook is installed", f"Name one, or a timer: {', '.join(TIMERS)}.")
        if not is_change:
            _print_snippets(installer, tools, duties, as_json)
            return 0
        for name in tools:
            installer.change(name, duties, install=install)
        if install and len(installer.problems) < len(tools):
            installer.install_launcher()
        elif remove and not installer.installed:
            installer.remove_launcher(even_if_synced=False)

    notices = []
    for name in tools:
        if install and name in HOOKS:
            notices += installer.notices(name)
    done = "hooked" if install else "cleared"
    _print_changes(installer, "write" if dry_run else done, notices, as_json)
    return 1 if installer.problems else 0


@click.command("capture", hidden=True)
@click.argument("tool", type=click.Choice(list(HOOKS)))
@with_sync_settings()
def capture_verb(settings: Settings, tool: str, as_json: bool) -> None:
    """Keep the lessons of the turn that a hook describes on stdin."""
    from syncmill.sync.hooks.capture import capture
    from syncmill.views.memory import note_view

    lessons = capture(settings, tool, sys.stdin.buffer.read())
    if as_json:
        print_json([note_view(lesson) for lesson in lessons])
    else:
        print_lines([f"noted   {lesson.id} {lesson.text}" for lesson in lessons])
