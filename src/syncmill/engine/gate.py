"""The gate: the project's own commands, which a candidate must pass."""

from collections.abc import Callable, Sequence
from pathlib import Path

from syncmill.engine.workshop import Workshop
from syncmill.model import Check
from syncmill.snapshots.workspace import Workspace
from syncmill.system import commandline, files, process
from syncmill.system.text import one_line


class Gate:
    def __init__(self, workshop: Workshop, commands: Sequence[str], logs: Path) -> None:
        self.commands = commands
        self._workshop, self._logs = workshop, logs
        self._limits = process.Limits(workshop.project.settings.gate.timeout_seconds)

    async def check(
        self, workspace: Workspace, commit: str, label: str, show: Callable[[str], None]
    ) -> tuple[Check, ...]:
        """Run every command on the commit's files, with nothing that an agent left beside them."""
        await self._workshop.prepare(workspace, commit)
        checks = []
        for number, command in enumerate(self.commands, 1):
            show(f"gate: {command}")
            checks.append(await self._run(command, workspace, self._logs / f"gate-{label}-{number}.log"))
        return tuple(checks)

    async def _run(self, command: str, workspace: Workspace, log: Path) -> Check:
        variables, argv = commandline.split(command)
        environment = self._workshop.environment(workspace) | variables
        log.write_bytes(b"")
        outcome = await process.run(
            process.Command(argv, workspace.directory, environment, locks=self._workshop.locks(workspace)),
            self._limits,
            log,
        )
        last_line = one_line(files.tail(log, 2000).strip().rpartition("\n")[2], 120)
        summary = {
            "unstartable": f"cannot start {outcome.error}",
            "timeout": f"timed out after {self._limits.total_seconds:g} s",
            "overflow": f"printed more than {self._limits.output_bytes:,} bytes",
        }.get(outcome.ending, f"exit {outcome.exit_code}: {last_line}".removesuffix(": "))
        passed = outcome.ending == "exited" and outcome.exit_code == 0
        return Check(command, passed, summary, outcome.seconds, log.name)
