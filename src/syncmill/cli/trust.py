"""`trust`."""

import click

from syncmill.cli.options import json_option, with_project
from syncmill.cli.output import print_json, say
from syncmill.state.project import Project
from syncmill.system.consent import require_user
from syncmill.trust.approval import approve, describe, revoke, unapproved
from syncmill.views.trust import TrustView, trust_view


@click.command("trust")
@click.option("--show", is_flag=True, help="Approve nothing, and exit with 1 if something is not approved.")
@click.option("--revoke", "is_revoking", is_flag=True, help="Take back all that you approved for this repository.")
@json_option
@with_project
def trust_command(project: Project, show: bool, is_revoking: bool, as_json: bool) -> None:
    """Show and approve the commands in this repository's settings."""
    if show and is_revoking:
        raise click.UsageError("--show and --revoke do not go together.")
    before = trust_view(project)
    if is_revoking:
        revoke(project)
    elif not show:
        require_user()
        approve(project, unapproved(project))
    if as_json:
        print_json(trust_view(project))
    elif is_revoking:
        say("Nothing in this repository's settings is approved any more.")
    else:
        _print_settings(before, show)
    if show and not before.trusted:
        raise SystemExit(1)


def _print_settings(before: TrustView, only_shown: bool) -> None:
    if not before.settings:
        say("This repository's settings have nothing to approve.")
    titles = {True: "Approved before:", False: "Not approved:" if only_shown else "Approved now:"}
    for is_approved, title in titles.items():
        settings = [setting for setting in before.settings if setting.approved == is_approved]
        if settings:
            say(title, bold=True)
        for setting in settings:
            say("\n".join(describe(setting.key, setting.value, setting.earlier)))
    if not before.trusted:
        say("Next: syncmill trust" if only_shown else "`syncmill trust --revoke` takes that back.")
