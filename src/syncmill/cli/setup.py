"""`init`, `doctor` and `completion`."""

import json
import sys
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from syncmill.cli.options import json_option, repo_option
from syncmill.cli.output import color_option, print_json, say
from syncmill.config.detect import guess_test_command
from syncmill.config.load import FILE_NAME
from syncmill.system import files
from syncmill.system.checkout import find_checkout
from syncmill.system.problem import Problem
from syncmill.views.figures import COLORS

_STARTER = """\
# syncmill's settings for this repository. syncmill.toml.example, in its source, shows them all.

[gate]
# A result must pass every command. They run without a shell, in the agent's copy of the repository.
commands = {commands}
"""


@click.command("init")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace an existing syncmill.toml.")
@json_option
@repo_option
@color_option
def init_command(path: Path | None, force: bool, as_json: bool, repo: Path | None) -> None:
    """Write a syncmill.toml with the project's test command as the gate."""
    root = find_checkout(path or repo or Path()).root
    target, guess = root / FILE_NAME, guess_test_command(root)
    if target.is_symlink() or (target.exists() and not force):
        suggestion = f"Its gate could be `{guess.command}`. " if guess else ""
        hint = "Remove the link first." if target.is_symlink() else f"{suggestion}`--force` replaces the file."
        raise Problem(f"{target} already exists", hint)
    commands = [guess.command] if guess else []
    files.replace(target, _STARTER.format(commands=json.dumps(commands, ensure_ascii=False)).encode())
    if as_json:
        print_json({"path": str(target), "gate": commands, "because": guess and guess.because})
        return
    say(f"Wrote {target}")
    say(
        f"Gate: {guess.command} ({guess.because})"
        if guess
        else "Found no test command: add yours to `[gate] commands`."
    )
    say("Next: syncmill doctor", bold=True)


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
        print_json({"ready": ready, "checks": [finding._asdict() for finding in findings]})
    else:
        for finding in findings:
            hint = f"\n{'':16}{finding.hint}" if finding.hint else ""
            color = None if finding.level == "ok" else COLORS[finding.level]
            say(f"{finding.level:5}{finding.name:10} {finding.detail}{hint}", fg=color)
        say("Ready." if ready else "Not ready.", bold=True)
    sys.exit(0 if ready else 1)


def completion_script(program: click.Command, shell: str) -> str:
    completion, name = get_completion_class(shell), program.name or ""
    assert completion
    return completion(program, {}, name, f"_{name.upper().replace('-', '_')}_COMPLETE").source()


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion_command(context: click.Context, shell: str) -> None:
    """Print a completion script: eval "$(syncmill completion bash)"."""
    click.echo(completion_script(context.find_root().command, shell))
