"""`review`."""

from typing import Any

import click

from syncmill.api.fixing import DEFAULT_ROUNDS, MOST_ROUNDS, FixFindings
from syncmill.api.pull_feedback import pull_review
from syncmill.api.reviews import ReviewChange
from syncmill.api.runs import RunAction
from syncmill.cli.launch import carry_out, misuse_as_usage_error
from syncmill.cli.options import agents_option, detach_option, json_option, run_argument, with_project
from syncmill.cli.request import call_options
from syncmill.cli.resting import wait_option
from syncmill.model import RunRequest
from syncmill.state.project import Project


@click.command("review")
@run_argument
@click.option("--base", metavar="REF", help="Review all that your files have gained since they parted from REF.")
@click.option("--pr", "pull", metavar="N", help="Review this pull request: a number or an address.")
@click.option("--post", is_flag=True, help="Post the findings on its lines: with --pr, or with such a review's id.")
@click.option("--focus", "prompt", default="", metavar="TEXT", help="Tell the reviewers what to look at most.")
@agents_option("Have this agent review, as NAME or NAME:MODEL[:EFFORT]. Repeat for more. Default: all but the author.")
@click.option("--team", metavar="NAME", help="Take the reviewers from this team.")
@click.option("-m", "--model", metavar="MODEL", help="Use this model, in this review alone.")
@click.option("--effort", metavar="LEVEL", help="Have the model think this hard, such as low or high.")
@click.option("--gate", multiple=True, metavar="CMD", help="Run the tests with this command. Repeat for more.")
@click.option("--fix", is_flag=True, help="Have an agent fix the confirmed findings, in a run that you can apply.")
@click.option("--fixer", metavar="NAME", help="With --fix: the agent for that. Default: the author, or your lineup.")
@click.option(
    "--rounds",
    type=click.IntRange(1, MOST_ROUNDS),
    metavar="N",
    help=f"With --fix: the most fixes, each but the last reviewed in turn. Default: {DEFAULT_ROUNDS}.",
)
@wait_option
@call_options
@json_option
@detach_option
@with_project
def review_command(
    project: Project,
    run_name: str | None,
    pull: str | None,
    post: bool,
    as_json: bool,
    detached: bool,
    fix: bool,
    fixer: str | None,
    rounds: int | None,
    **options: Any,
) -> None:
    """Have agents review a change, and run a test for each finding.

    With no argument, it reviews your uncommitted changes, untracked files included. RUN is a run or a candidate.
    It exits with 1 if a finding is confirmed, or if a reviewer gave no review that can be read.
    """
    if (fixer or rounds) and not fix:
        raise click.UsageError("--fixer and --rounds go with --fix.")
    is_on_a_forge = pull is not None or post
    if fix and is_on_a_forge:
        raise click.UsageError(
            "--fix does not go with --pr or --post. Post the findings, and `continue --from-pr` takes them up."
        )
    action: RunAction
    with misuse_as_usage_error():
        request = RunRequest(**options)
        if is_on_a_forge:
            action = pull_review(request, run_name, pull, post=post)
        elif fix:
            action = FixFindings(request, run_name, rounds or DEFAULT_ROUNDS, fixer)
        else:
            action = ReviewChange(request, run_name)
    carry_out(project, action, as_json, detached=detached)
