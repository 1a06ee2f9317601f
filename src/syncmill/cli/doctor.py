"""`doctor`."""

import sys
from pathlib import Path

import click

from syncmill.cli.options import json_option, repo_option
from syncmill.cli.output import color_option, print_json, say
from syncmill.views.colors import COLORS
from syncmill.views.setup import DoctorView


@click.command("doctor")
@click.option("--strict", is_flag=True, help="Require every agent in the lineup, not just one.")
@json_option
@repo_option
@color_option
def doctor_command(strict: bool, as_json: bool, repo: Path | None) -> None:
    """Check that a run could work here. No model is called."""
    from syncmill.views.doctor import examine

    findings = examine(repo, strict=strict)
    ready = all(finding.level != "fail" for finding in findings)
    if as_json:
        print_json(DoctorView(ready, tuple(findings)))
    else:
        for finding in findings:
            hint = f"\n{'':16}{finding.hint}" if finding.hint else ""
            color = None if finding.level == "ok" else COLORS[finding.level]
            say(f"{finding.level:5}{finding.name:10} {finding.detail}{hint}", fg=color)
        say("Ready." if ready else "Not ready.", bold=True)
    sys.exit(0 if ready else 1)
