"""`init`."""

import json
from pathlib import Path

import click

from syncmill.cli.options import json_option, repo_option
from syncmill.cli.output import color_option, print_json, say
from syncmill.cli.progress import progress_display
from syncmill.config.detect import Guess, guess_gates
from syncmill.config.load import FILE_NAME
from syncmill.config.sensitive import GATE, SETUP
from syncmill.state.project import open_project
from syncmill.system import files
from syncmill.system.checkout import find_checkout
from syncmill.system.consent import is_in_workspace
from syncmill.system.problem import Problem
from syncmill.trust.approval import approve
from syncmill.views.init import InitView, TriedGate

_STARTER = """\
# syncmill's settings for this repository. syncmill.toml.example, in its source, shows them all.

[gate]
# A result must break nothing that these check. They run without a shell, in the agent's copy of the repository.
commands = {commands}
"""
_SETUP = """
[workspace]
# These install the locked packages in each copy. Without them, it gets a copy of the packages that you have installed.
setup = {commands}
"""


@click.command("init")
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="Replace an existing syncmill.toml.")
@click.option("--no-try", is_flag=True, help="Do not run the gate to see that it works.")
@json_option
@repo_option
@color_option
def init_command(path: Path | None, force: bool, no_try: bool, as_json: bool, repo: Path | None) -> None:
    """Write a syncmill.toml with the project's test command and the install that it needs, and try them."""
    root = find_checkout(path or repo or Path()).root
    target = root / FILE_NAME
    guesses = guess_gates(root)
    if target.is_symlink() or (target.exists() and not force):
        suggestion = f"Its gate could be `{guesses[0].in_words}`. " if guesses else ""
        hint = "Remove the link first." if target.is_symlink() else f"{suggestion}`--force` replaces the file."
        raise Problem(f"{target} already exists", hint)
    guess = guesses[0].with_builds() if guesses else None
    trial = None
    no_setup_because = None
    if guess and not no_try:
        from syncmill.runs.try_gate import first_that_works

        # First, so that the file is there even if a slow suite is interrupted. A set-up is written once it has worked.
        _write_starter(target, guess._replace(setup=()))
        with progress_display() as progress:
            guess, trial, no_setup_because = first_that_works(open_project(root), guesses, progress)
    _write_starter(target, guess)
    if as_json:
        view = InitView(
            path=str(target),
            gate=tuple(guess.commands) if guess else (),
            because=guess.because if guess else None,
            tried=TriedGate(trial.works, trial.summary) if trial else None,
            setup=tuple(guess.setup) if guess else (),
            no_setup_because=no_setup_because,
        )
        print_json(view)
        return
    say(f"Wrote {target}")
    if guess:
        say(f"Gate: {guess.in_words} ({guess.because})")
    else:
        say("Found no test command: add yours to `[gate] commands`.")
    if guess and guess.setup:
        say(f"Set-up: {'; '.join(guess.setup)}")
    if no_setup_because:
        say(f"No set-up, so workspaces get a copy of your installed packages: {no_setup_because}", fg="yellow")
    if trial:
        say(f"Tried it: {trial.summary}", fg=None if trial.works else "yellow")
    say("Next: syncmill doctor", bold=True)


def _write_starter(target: Path, guess: Guess | None) -> None:
    commands = json.dumps(guess.commands if guess else [], ensure_ascii=False)
    text = _STARTER.format(commands=commands)
    if guess and guess.setup:
        text += _SETUP.format(commands=json.dumps(guess.setup, ensure_ascii=False))
    files.replace(target, text.encode(errors="replace"))
    # An agent may run `init` in its workspace, and what it writes there is not the user's.
    if guess and not is_in_workspace():
        approve(open_project(target.parent), {GATE: list(guess.commands), SETUP: list(guess.setup)})
