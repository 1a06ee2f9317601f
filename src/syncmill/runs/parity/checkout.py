"""Running the gate in the user's checkout, as they would: with their environment, no sandbox and no set-up."""

import os
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from syncmill.gate.results import CommandResult, GateResult
from syncmill.gate.runners import python
from syncmill.gate.runners.recording import Recording
from syncmill.gate.turns import Turns
from syncmill.jobs import Job
from syncmill.model import Check
from syncmill.state.project import Project
from syncmill.system import commandline, debug, files, process
from syncmill.system.git import unrouted_environment
from syncmill.system.tasks import in_thread
from syncmill.workspaces.dependencies.inventory import is_virtual_environment


class CheckoutGate:
    """Runs the gate's commands in the checkout, and records their tests with the hooks that a workspace has."""

    def __init__(self, project: Project, job: Job, logs: Path) -> None:
        self._root = project.checkout.root
        self._settings = project.settings.gate
        self._turns = Turns(project.directory, self._settings.parallel or 1)
        self._job = job
        self._logs = logs

    async def check(self, label: str, show: Callable[[str], None]) -> GateResult:
        """Run every command. `label` names the log files."""
        results = []
        async with self._turns.take(show):
            for number, command in enumerate(self._settings.commands, 1):
                show(f"gate: {command}")
                results.append(await self._run_command(command, f"gate-{label}-{number}.log"))
        return GateResult(tuple(results))

    async def _run_command(self, command: str, log: str) -> CommandResult:
        old_reports = self._junit_files()
        with files.scratch_directory() as folder:
            recording = Recording(self._root, folder, keeps_exit_codes=bool(self._settings.report))
            try:
                check = await self._execute(command, log, recording)
            finally:  # even after Ctrl-C, no hook may stay in the user's virtual environment
                python.clean_up(self._root)
            written = [path for path, time in self._junit_files().items() if time != old_reports.get(path)]
            report = await in_thread(recording.read, written)
            withheld = recording.withheld_exit()
        if withheld and check.passed:
            check = replace(check, passed=False, exit_code=withheld.code, summary=f"exit {withheld.code}")
        return CommandResult(check, report)

    async def _execute(self, command: str, log: str, recording: Recording) -> Check:
        variables, argv = commandline.split(command)
        environment = recording.environment(self._environment(variables))
        (self._logs / log).write_bytes(b"")
        outcome = await process.run(
            process.Command(argv, self._root, environment, locks=[self._job.lock.descriptor]),
            process.Limits(self._settings.timeout_seconds),
            self._logs / log,
        )
        check = Check(command, False, f"exit {outcome.exit_code}", outcome.seconds, log, exit_code=outcome.exit_code)
        if outcome.ending == "exited":
            return replace(check, passed=outcome.exit_code == 0)
        if outcome.ending == "unstartable":
            return replace(check, ending="unstartable", summary=outcome.error)
        return replace(check, ending="cut_short", summary="cut short", timed_out=outcome.ending == "timeout")

    def _environment(self, variables: dict[str, str]) -> dict[str, str]:
        """Return the user's variables and a command's own, with the checkout's tools first on PATH."""
        environment = dict(debug.without_variable(unrouted_environment())) | variables
        tools = [self._root / "node_modules/.bin"]
        for name in (".venv", "venv"):
            if is_virtual_environment(self._root / name):
                tools.insert(0, self._root / name / "bin")
                environment["VIRTUAL_ENV"] = str(self._root / name)
                break
        folders = [str(folder) for folder in tools if folder.is_dir()]
        search_path = os.pathsep.join([*folders, environment.get("PATH", os.defpath)])
        return environment | {"PATH": search_path, "PWD": str(self._root), self._job.mark: "1"}

    def _junit_files(self) -> dict[Path, int]:
        """Find the files that `gate.report` names, each with the time of its last change."""
        if not self._settings.report:
            return {}
        return {path: path.lstat().st_ctime_ns for path in sorted(self._root.glob(self._settings.report))}
