"""What the user runs in a trial: a command, a shell or an editor."""

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from syncmill.runs.trying import Visit
from syncmill.system import files, process
from syncmill.system.problem import Problem
from syncmill.system.sandbox.attended import run_attended
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.workspaces.sandbox.policy import workspace_policy


def run_command(visit: Visit, argv: Sequence[str], *, sandboxed: bool, output: int = 1) -> int:
    """Run a command on a trial's files, and return its exit code.

    Its sandbox is the gate's, but always with the network, so that a browser can reach a server.
    """
    workspaces = visit.workspaces
    workspace = visit.workspace
    policy = SandboxPolicy()
    environment = _own_environment(visit)
    if sandboxed:
        policy = workspace_policy(workspaces.sandbox, workspaces.project.settings.sandbox, workspace)
        environment = policy.without_secrets(workspaces.environment(workspace))
    argv = [*map(workspaces.dependencies.moves(workspace), argv)]
    command = process.Command(argv, workspace.directory, environment, locks=[visit.job.lock.descriptor])
    # Several commands may run there at once.
    with files.scratch_directory(workspace.state) as scratch:
        return run_attended(command, replace(policy, scratch=scratch / "sandbox"), _start_in(visit), output)


def run_shell(visit: Visit, *, sandboxed: bool, output: int = 1) -> int:
    """Give the user their shell in a trial, and return its exit code."""
    shell = [os.environ.get("SHELL") or "sh"]
    if sandboxed and visit.workspaces.sandbox.backend:
        return run_command(visit, shell, sandboxed=True, output=output)
    return _run_own_program(visit, shell, output)


def editor_command() -> list[str]:
    """Return the user's editor, with its arguments."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    try:
        argv = shlex.split(editor)
    except ValueError:
        argv = []
    program = process.find_program(argv[0], Path.cwd(), os.environ) if argv else None
    if program is None:
        cause = f"the editor `{editor}` cannot be started" if editor else "no editor is set"
        raise Problem(cause, "Set VISUAL or EDITOR, or give your editor the directory that `open --path` prints.")
    # By its whole path, since the candidate's own programs come first on the PATH there.
    return [program, *argv[1:]]


def run_editor(visit: Visit, editor: Sequence[str], output: int = 1) -> int:
    """Open a trial in the user's editor, and return its exit code."""
    return _run_own_program(visit, [*editor, visit.trial.directory], output)


def _run_own_program(visit: Visit, argv: Sequence[str], output: int) -> int:
    """Run a program of the user's as their shell would. It has no guard, so a window that it opens stays open."""
    start_in = _start_in(visit)
    environment = _own_environment(visit) | {"PWD": str(start_in)}
    # The terminal's Ctrl-C reaches the program too, and is meant for it.
    on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with subprocess.Popen(argv, cwd=start_in, env=environment, stdout=output) as program:
            try:
                code = program.wait()
            except KeyboardInterrupt:  # we were told to end
                program.send_signal(signal.SIGHUP)
                raise
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
    return code if code >= 0 else 128 - code


def _own_environment(visit: Visit) -> dict[str, str]:
    """Return the user's variables, leading to the trial, with nothing withheld and with the user's own caches."""
    return visit.workspaces.dependencies.environment(visit.workspace, {})


def _start_in(visit: Visit) -> Path:
    """Return the trial's folder that matches the one in which the user typed the command."""
    folder = visit.workspace.directory / visit.workspaces.project.subfolder
    return folder if folder.is_dir() else visit.workspace.directory
