"""`exec` and `open`: trying a candidate."""

import os
import sys
from collections.abc import Callable
from functools import partial

import click
from msgspec.structs import asdict

from syncmill.api.trials import ListTrials, OpenCandidate, ReleaseTrials, candidate_to_try
from syncmill.cli.launch import asking_as_needed, result_of
from syncmill.cli.options import candidate_argument, json_option, with_project
from syncmill.cli.output import note, print_json, say
from syncmill.engine.progress import Progress
from syncmill.model import Candidate
from syncmill.runs.own_edits import collect_edits
from syncmill.runs.trial_commands import editor_command, run_command, run_editor, run_shell
from syncmill.runs.trying import Visit, require_harmless, trial_for, visiting
from syncmill.state.project import Project
from syncmill.views.trials import TriedView, trial_view
from syncmill.workspaces.trials import Trials

_STDOUT = 1
_STDERR = 2

_no_sandbox_option = click.option(
    "--no-sandbox", is_flag=True, help="Give the candidate's code your whole account, logins included."
)


class _WithCommand(click.Command):
    """Keeps what follows `--` from the optional argument before it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = tuple(args[end + 1 :])
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "--", "COMMAND..."]


@click.command("exec", cls=_WithCommand)
@candidate_argument(required=False)
@_no_sandbox_option
@json_option
@with_project
def exec_command(project: Project, name: str | None, command: tuple[str, ...], no_sandbox: bool, as_json: bool) -> None:
    """Run a command on a candidate's files, such as a test or a dev server.

    It runs in the sandbox, with the network, and gives its exit code. With --json its output goes to stderr.
    """
    if not command:
        raise click.UsageError("Put the command after `--`, as in `syncmill exec k3f9-1 -- pytest`.")
    program = partial(run_command, argv=command, sandboxed=not no_sandbox, output=_output(as_json))
    _try(project, candidate_to_try(project, name), program, as_json, keep=False)


@click.command("open")
@candidate_argument(required=False)
@click.option("--editor", is_flag=True, help="Open it in VISUAL or EDITOR.")
@click.option("--path", "only_path", is_flag=True, help="Only print the directory.")
@click.option("--list", "only_list", is_flag=True, help="List the directories that are open.")
@click.option("--release", is_flag=True, help="Save the edits, and remove the directory. Given a run: all of its own.")
@click.option("--all", "every", is_flag=True, help="With --release: every directory of the project.")
@click.option("--allow-risky", is_flag=True, help="With --editor: even if it has files that run by themselves.")
@_no_sandbox_option
@json_option
@with_project
def open_command(
    project: Project,
    name: str | None,
    editor: bool,
    only_path: bool,
    only_list: bool,
    release: bool,
    every: bool,
    allow_risky: bool,
    no_sandbox: bool,
    as_json: bool,
) -> None:
    """Open a shell or your editor on a candidate's files. Your edits become a new candidate.

    The directory stays until you release it. With --json, and no --editor, it is only prepared.
    """
    if editor + only_path + only_list + release > 1:
        raise click.UsageError("Give only one of --editor, --path, --list and --release.")
    if every and (name or not release):
        raise click.UsageError("--all goes with --release, in place of a candidate.")
    if only_list:
        _list(project, as_json)
    elif release:
        _release(project, ReleaseTrials(name, every), as_json)
    elif editor:
        program = partial(run_editor, editor=editor_command(), output=_output(as_json))
        candidate = candidate_to_try(project, name)
        if not allow_risky:
            require_harmless(candidate, "your editor")
        _try(project, candidate, program, as_json, keep=True)
    elif as_json:
        print_json(result_of(project, OpenCandidate(name)))
    elif only_path:
        click.echo(os.fsencode(result_of(project, OpenCandidate(name)).path))
    else:
        _try(project, candidate_to_try(project, name), partial(_shell, sandboxed=not no_sandbox), as_json, keep=True)


def _output(as_json: bool) -> int:
    return _STDERR if as_json else _STDOUT


def _shell(visit: Visit, sandboxed: bool) -> int:
    where = "in the sandbox" if sandboxed and visit.workspaces.sandbox.backend else "with no sandbox"
    note(f"A shell on {visit.trial.holds}, {where}. Type `exit` to leave.")
    return run_shell(visit, sandboxed=sandboxed)


def _try(project: Project, candidate: Candidate, program: Callable[[Visit], int], as_json: bool, *, keep: bool) -> None:
    """Run a program in a candidate's directory, save what it edited, and exit as it did."""
    trial = asking_as_needed(lambda progress: trial_for(project, candidate, progress, keep=keep))
    with visiting(project, trial, Progress()) as visit:
        exit_code = program(visit)
        collect_edits(project, trial.run)
        after = Trials(project).get(trial.id) or trial
    if after.holds not in (trial.holds, after.opened):
        verbs = ", or ".join(f"syncmill {verb} {after.holds}" for verb in ("diff", "gate", "apply"))
        note(f"Your edits are the new candidate {after.holds}.\nNext: {verbs}")
    if keep:
        note(f"{after.directory} stays until `syncmill open {after.opened} --release`, and later edits count too.")
    if as_json:
        print_json(TriedView(**asdict(trial_view(after)), exit_code=exit_code))
    sys.exit(exit_code)


def _list(project: Project, as_json: bool) -> None:
    found = result_of(project, ListTrials())
    if as_json:
        print_json(found)
        return
    if not found:
        say("No candidate is open. `syncmill open CANDIDATE` opens one.")
    # A table would cut the path short.
    for view in found:
        remarks = [view.candidate]
        if view.edits:
            remarks.append(f"with your edits, which are {view.edits}")
        if view.session:
            remarks.append(f"in session {view.session}")
        if not view.kept:
            remarks.append("kept warm for `exec`")
        say(f"{', '.join(remarks)}\n  {view.path}")


def _release(project: Project, action: ReleaseTrials, as_json: bool) -> None:
    released = result_of(project, action)
    if as_json:
        print_json(released)
        return
    if not released:
        say("Nothing was released.")
    for view in released:
        say(f"Removed the directory of {view.candidate}.")
        if view.edits:
            say(f"Your edits are the candidate {view.edits}.")
        if view.rescued:
            say(f"What else it held is in {view.rescued}")
