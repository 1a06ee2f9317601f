"""`demo`."""

import shlex

import click

from syncmill.cli.output import color_option, say, use_color
from syncmill.demo.sample import FIXER, OWN_FIX, REVIEWER, TASK
from syncmill.demo.stage import staged_sample
from syncmill.system.problem import Problem


@click.command("demo")
@color_option
@click.pass_context
def demo_command(context: click.Context) -> None:
    """Watch the whole loop on a sample project, with scripted agents. Needs no account."""
    color = "--color" if use_color() else "--no-color"

    def type_in(comment: str, *arguments: str, exit_code: int = 0) -> None:
        """Show a command as if it were typed, and run it."""
        say(f"\n# {comment}", fg="blue")
        say(f"$ syncmill {shlex.join(arguments)}", bold=True)
        try:
            context.find_root().command.main([*arguments, color], "syncmill", standalone_mode=False)
        except SystemExit as exit:
            if (exit.code or 0) != exit_code:
                raise Problem("the demo did not go as it should", "`syncmill doctor` may show why.") from None

    say("The agents here are scripted: no model is called. The engine is real, in a temporary folder.")
    with staged_sample() as project:
        opening = "Three agents get one task, each in its own copy. One deletes the failing test."
        type_in(opening, "run", "-s", "compete", TASK)
        type_in("Nothing has touched the checkout. Read the winner's patch.", "diff")
        (project / "README.md").write_text("# stats\n\nWritten while the agents worked.\n")
        type_in("Meanwhile you edited README.md. Apply merges, and tests the merged result.", "apply", "--verify")
        type_in("Changed your mind? Your own edit stays.", "undo")
        say(f"README.md still ends: {(project / 'README.md').read_text().splitlines()[-1]}")
        (project / "stats.py").write_text(OWN_FIX)
        own_fix = "You fix it yourself, and the tests pass. A reviewer makes two claims, with a test for each."
        type_in(own_fix, "review", "-a", REVIEWER, exit_code=1)
        mend = "Only the confirmed one is fixed, in an ordinary run that must pass its test."
        type_in(mend, "review", "--fix", "--fixer", FIXER, "--rounds", "1")
    say('\nNow in your own repository: syncmill run "your task"', bold=True)
