"""`pr`."""

from typing import Any

import click

from syncmill.api.pulls import PublishPull
from syncmill.cli.launch import carry_out
from syncmill.cli.options import candidate_option, detach_option, json_option, run_argument, with_project
from syncmill.cli.watching import publish_and_watch, take_watch_limits, watch_options
from syncmill.state.project import Project


@click.command("pr")
@run_argument
@candidate_option
@click.option("--dry-run", is_flag=True, help="Show the files, the message and the body, and publish nothing.")
@click.option("--title", metavar="TITLE", help="The pull request's title.")
@click.option("-m", "--message", "paragraphs", multiple=True, metavar="MESSAGE", help="The commit's message.")
@click.option("--branch", metavar="NAME", help="The branch to push to.")
@click.option("--base", metavar="BRANCH", help="The branch to merge into. Default: the one that the run began on.")
@click.option("--ready/--draft", default=False, help="Open it as ready for review, or as a draft (the default).")
@click.option("--with-commits", is_flag=True, help="Also publish your own unpushed commits, up to HEAD.")
@click.option("--skip-gate", is_flag=True, help="Do not run the gate, even if it has not seen exactly these files.")
@click.option(
    "--allow-risky",
    is_flag=True,
    help="Also publish files that run by themselves, name this machine's paths or hold what looks like a secret.",
)
@watch_options
@json_option
@detach_option
@with_project
def pr_command(
    project: Project, run_name: str | None, paragraphs: tuple[str, ...], as_json: bool, detached: bool, **terms: Any
) -> None:
    """Push a result to a branch and open a draft pull request, or add a commit to the one that it has."""
    limits = take_watch_limits(terms)
    action = PublishPull(run_name, message="\n\n".join(paragraphs) if paragraphs else None, **terms)
    if action.dry_run and detached:
        raise click.UsageError("--dry-run does not go with --detach.")
    if limits:
        publish_and_watch(project, action, limits, as_json)
    carry_out(project, action, as_json, detached=detached)
