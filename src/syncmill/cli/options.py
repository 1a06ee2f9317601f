"""Options that many commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from syncmill.cli.output import color_option, note
from syncmill.config.load import load
from syncmill.config.schema import Settings
from syncmill.state.project import Project, open_project, open_project_in_any_state
from syncmill.system.checkout import NotACheckout
from syncmill.system.problem import Problem
from syncmill.system.text import one_line

Callback = Callable[..., None]

detach_option = click.option("--detach", "detached", is_flag=True, help="Go on in the background.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
repo_option = click.option(
    "-r", "--repo", type=click.Path(path_type=Path), help="A directory in the repository. Default: this one."
)
prompt_file_option = click.option(
    "--prompt-file", type=click.File("rb"), help="Read the prompt from a file; - is stdin."
)
html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Write one page to send to a colleague; - is stdout.",
)
candidate_option = click.option("--candidate", metavar="ID", help="A candidate's id, number or agent.")


def _announced(project: Project) -> Project:
    """Print what there is to say about a project's settings, and return it."""
    for notice in project.loaded.notices:
        note(notice)
    return project


def with_project(callback: Callback) -> Callback:
    """Add `--repo` and `--color`, and pass the project first."""

    @wraps(callback)
    def opened(repo: Path | None, **options: Any) -> None:
        callback(_announced(open_project(repo)), **options)

    return repo_option(color_option(opened))


def with_project_in_any_state(callback: Callback) -> Callback:
    """Do as `with_project` does, for a command that must work after an apply has broken syncmill.toml."""

    @wraps(callback)
    def opened(repo: Path | None, **options: Any) -> None:
        callback(_announced(open_project_in_any_state(repo)), **options)

    return repo_option(color_option(opened))


def open_if_in_checkout(repo: Path | None) -> tuple[Project | None, Settings]:
    """Return the project, if there is one here, and the settings that hold."""
    try:
        project = _announced(open_project(repo))
    except NotACheckout:
        if repo:
            raise
        return None, load(None).settings
    return project, project.settings


def with_settings(callback: Callback) -> Callback:
    """Add `--repo` and `--color`, and pass the settings first. The command also works outside a repository."""

    @wraps(callback)
    def loaded(repo: Path | None, **options: Any) -> None:
        callback(open_if_in_checkout(repo)[1], **options)

    return repo_option(color_option(loaded))


def _complete_run(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    try:
        runs = open_project(context.params.get("repo")).run_store.runs(limit=50)
    except Problem:
        return []
    return [CompletionItem(run.id, help=one_line(run.titled_prompt, 50)) for run in runs if run.id.startswith(typed)]


def complete_agent(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    try:
        settings = open_project(context.params.get("repo")).settings
    except Problem:
        settings = Settings()
    return [name for name in settings.agent_tables() if name.startswith(typed)]


def agents_option(help: str) -> Callable[[Callback], Callback]:
    return click.option(
        "-a", "--agent", "agents", multiple=True, metavar="NAME", shell_complete=complete_agent, help=help
    )


def candidate_argument(*, required: bool) -> Callable[[Callback], Callback]:
    metavar = "CANDIDATE" if required else "[CANDIDATE]"
    return click.argument("name", metavar=metavar, required=required, shell_complete=_complete_run)


accept_option = click.option(
    "--accept",
    multiple=True,
    type=click.Choice(["no_worse", "edits_tests"]),
    help="Verify, and let this verdict through too. Repeatable.",
)
allow_risky_option = click.option(
    "--allow-risky", is_flag=True, help="Also take files that run by themselves, lead outside or hold a secret."
)
runs_argument = click.argument("run_names", metavar="[RUN]...", nargs=-1, shell_complete=_complete_run)
run_argument = click.argument("run_name", metavar="[RUN]", required=False, shell_complete=_complete_run)
