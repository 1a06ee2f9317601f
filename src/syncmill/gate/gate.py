"""Running the gate's commands on a commit, and reading each test's result."""

import asyncio
import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec
from msgspec.structs import replace

from syncmill.gate.cache import Pass, PassCache
from syncmill.gate.history import is_slow
from syncmill.gate.leftovers import digest_of_leftovers
from syncmill.gate.outside_files import outside_files
from syncmill.gate.overlap import Overlap
from syncmill.gate.results import CommandResult, GateResult
from syncmill.gate.runners.recording import Recording, WithheldExit
from syncmill.gate.turns import Turns
from syncmill.model import Check, TestCounts
from syncmill.system import files
from syncmill.system.tasks import in_thread
from syncmill.system.text import one_line, path_name, without_colors
from syncmill.workspaces.provider import SetupFailed, WorkspaceProvider
from syncmill.workspaces.sandbox.policy import require_enforceable
from syncmill.workspaces.workspace import Workspace

_CACHED_OUTPUT_BYTES = 32 << 10
_SEARCHED_OUTPUT_BYTES = 1 << 20
_FAILING_NAMES_MAX = 2000
_REUSED = "(reused: this is the output of an earlier pass on the same files)\n"


class GateRequest(NamedTuple):
    """What to run the gate on, and how."""

    commit: str
    label: str
    """Names its log files."""
    show: Callable[[str], None]
    workspace: Workspace | None = None
    """The one in which the commit was made, if its lease is held."""
    installs: Sequence[str] | None = None
    """A candidate's saved installs. None stands for those of the base."""
    commands: Sequence[str] = ()
    """Only these of the gate's."""
    only: Sequence[str] = ()
    """The test files that matter. A runner may leave out the others."""
    timeout: float | None = None
    afresh: bool = False
    """Run it even if a pass is known."""
    is_base: bool = False
    """The commit is what candidates are compared with. Only its pass outlasts the run."""
    is_experiment: bool = False
    """It runs tests on code that they were not written for, so a failure is no news for the user."""
    should_fail: bool = False
    """It runs new tests on the old code."""
    watched: Collection[str] = ()
    """The test functions of which to note whether they leave a trace."""
    on_start: Callable[[], None] = lambda: None
    """Is called when its commands begin, if that is on this machine."""


class GateRunner(Protocol):
    """Something that runs the gate, on this machine or another."""

    @property
    def commands(self) -> Sequence[str]:
        """The gate's commands."""

    async def check(self, request: GateRequest) -> GateResult:
        """Run the gate on a commit."""


class Gate:
    """Runs a project's checks in its workspaces, and remembers what has passed."""

    def __init__(self, workspaces: WorkspaceProvider, commands: Sequence[str]) -> None:
        if commands:
            require_enforceable(workspaces.project.settings)
        self.commands = commands
        self._workspaces = workspaces
        self._settings = workspaces.project.settings.gate
        self._project_id = workspaces.project.id
        self._passes = PassCache(workspaces.project.database)
        self._base_installs: Sequence[str] = ()
        self._base_commit = ""
        self._isolated_base: dict[tuple[str, ...], GateResult] = {}
        """The results of some of the base's test files in isolation."""
        self._isolating_the_base = asyncio.Lock()
        self._turns = Turns(workspaces.project.directory, self._settings.parallel or 1)
        self._overlap = Overlap(workspaces, commands)
        self._using: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def check(self, request: GateRequest) -> GateResult:
        """Run the gate, unless it has passed on the same files in the same environment."""
        if request.is_base:
            self._base_commit = request.commit
            self._base_installs = self._workspaces.lineage.installs(request.commit)
        if request.installs is None:
            request = request._replace(installs=self._base_installs)
        key = await in_thread(self._key, request)
        async with self._using[request.workspace.number] if request.workspace else nullcontext():
            result = self._known_pass(key, request) or await self._check_anew(key, request)
        if request.is_base:
            self._overlap.note_base(result)
        return result

    async def _check_anew(self, key: str | None, request: GateRequest) -> GateResult:
        # This overlaps with another gate. A request with no workspace waits, or the pool would grow for each.
        if request.workspace and (failed_setup := await self._prepare(request.workspace, request)):
            return failed_setup
        if request.afresh or request.is_base:  # something is in doubt, or all else will be compared with it
            return await self._run_alone(key, request)

        if self._overlap.is_allowed and not request.should_fail and not self._turns.is_free():
            return await self._check_in_isolation(key, request)
        async with self._turns.take(request.show):
            if known := self._known_pass(key, request):
                return known
            has_had_company = self._overlap.watch()
            result = await self._run(request)
            had_company = has_had_company()
        if had_company and not self._can_be_believed(result, request):
            alone = await self._repeat_alone(key, request, result)
            return replace(alone, failed_at_first=frozenset(self._overlap.broken_in(result)))
        self._remember(key, request, result)
        return result

    async def _check_in_isolation(self, key: str | None, request: GateRequest) -> GateResult:
        """Run the gate at once, beside the one that has the turn. Run it again alone unless it can be believed."""
        async with self._overlap.isolated(request.show):
            result = await self._run(request, is_isolated=True)
            is_believed = self._can_be_believed(result, request)
            # A test may pass for the mere lack of a service, or because a port that is taken outside is free here.
            is_believed = is_believed and not await self._pass_on_isolated_base(self._overlap.fixed_in(result), request)
        if is_believed:
            self._remember(key, request, result)
            return result

        alone = await self._repeat_alone(key, request, result)
        recovered = [name for name in self._overlap.broken_in(result) if alone.outcomes.get(name) == "passed"]
        if request.is_experiment or not recovered:
            return alone
        async with self._overlap.isolated(request.show):
            return replace(alone, failed_at_first=await self._pass_on_isolated_base(recovered, request))

    async def _pass_on_isolated_base(self, names: Collection[str], request: GateRequest) -> frozenset[str]:
        """Name those of these tests that pass on the base in isolation. Only their files run."""
        only = self._overlap.files_of(names)
        if not only:
            return frozenset()
        async with self._isolating_the_base:
            if only not in self._isolated_base:
                label = f"base-isolated{len(self._isolated_base) + 1}"
                probe = GateRequest(self._base_commit, label, request.show, request.workspace, self._base_installs)
                probe = probe._replace(commands=self._overlap.test_commands, only=only)
                failed_setup = await self._prepare(probe.workspace, probe) if probe.workspace else None
                self._isolated_base[only] = failed_setup or await self._run(probe, is_isolated=True)
        outcomes = self._isolated_base[only].outcomes
        return frozenset(name for name in names if outcomes.get(name) == "passed")

    def _can_be_believed(self, result: GateResult, request: GateRequest) -> bool:
        """True if a result that was got beside other gates would be the same alone."""
        if request.should_fail:
            return all(check.ending == "exited" for check in result.checks)
        return self._overlap.has_no_bad_news(result, is_whole_suite=not request.only)

    async def _repeat_alone(self, key: str | None, request: GateRequest, shared: GateResult) -> GateResult:
        if request.workspace and (failed_setup := await self._prepare(request.workspace, request)):
            return failed_setup
        alone = await self._run_alone(key, request)
        return replace(alone, is_repeated=self._overlap.note_both(shared, alone))

    async def _run_alone(self, key: str | None, request: GateRequest) -> GateResult:
        """Run the gate in its turn, with no isolated one beside it."""
        with self._overlap.holding_off():
            async with self._turns.take(request.show):
                if known := self._known_pass(key, request):
                    return known
                async with self._overlap.quiet():
                    result = await self._run(request)
        self._remember(key, request, result)
        return result

    def _known_pass(self, key: str | None, request: GateRequest) -> GateResult | None:
        known = self._passes.get(key, from_any_run=request.is_base) if key and not request.afresh else None
        if known is None:
            return None
        commands = []
        for command in known.result.commands:
            check = replace(command.check, cached=True, summary=f"reused; {command.check.summary}")
            commands.append(replace(command, check=check))
        result = replace(known.result, commands=tuple(commands))
        outputs = [_REUSED + output for output in known.outputs]
        return write_logs(result, outputs, self._workspaces.logs, request.label)

    def _remember(self, key: str | None, request: GateRequest, result: GateResult) -> None:
        if key is None:
            return
        if result.is_green:
            outputs = [files.tail(self._workspaces.logs / check.log, _CACHED_OUTPUT_BYTES) for check in result.checks]
            self._passes.put(key, Pass(result, outputs), for_any_run=request.is_base)
        else:
            self._passes.forget(key)

    async def _prepare(self, workspace: Workspace, request: GateRequest) -> GateResult | None:
        """Leave the commit's files, with nothing of an agent's beside them. Return the set-up that fails, if any."""
        try:
            await self._workspaces.prepare(workspace, request.commit, installs=request.installs)
        except SetupFailed as failure:
            return GateResult((CommandResult(failure.check),))
        return None

    async def _run(self, request: GateRequest, *, is_isolated: bool = False) -> GateResult:
        if is_isolated:
            # What fails here is run again, and the user hears of it then.
            request = request._replace(timeout=min(self._timeout(request), self._overlap.timeout), is_experiment=True)
        with nullcontext(request.workspace) if request.workspace else self._workspaces.lease() as workspace:
            if not request.workspace and (failed_setup := await self._prepare(workspace, request)):
                return failed_setup
            request.on_start()
            results = []
            for number, command in enumerate(request.commands or self.commands, 1):
                request.show(f"gate: {command}")
                log = _log_name(request.label, number)
                results.append(await self._run_command(command, workspace, request, log, is_isolated=is_isolated))
            result = GateResult(tuple(results), await in_thread(self._rewritten, workspace))
            if is_slow(self._workspaces.project, result) and not request.only:
                result = replace(result, leftovers=await in_thread(digest_of_leftovers, workspace))
            return result

    async def _run_command(
        self, command: str, workspace: Workspace, request: GateRequest, log: str, *, is_isolated: bool
    ) -> CommandResult:
        old_reports = self._junit_files(workspace)
        # A JUnit file does not say which process wrote it, so no exit code can be matched with its failures.
        reads_junit = bool(self._settings.report)
        with files.scratch_directory() as folder:
            recording = Recording(workspace.directory, folder, request.only, keeps_exit_codes=reads_junit)
            recording.watch(request.watched)
            tells = not request.is_experiment
            check = await self._workspaces.execute(
                command, workspace, log, self._timeout(request), recording, is_isolated=is_isolated, tells=tells
            )
            # A report that was there before the command says nothing about this run of it.
            written = [path for path, time in self._junit_files(workspace).items() if time != old_reports.get(path)]
            result = await in_thread(self._read_result, check, recording, written)
            result = replace(result, traces=recording.traces(), shares_globals=recording.shares_globals())
            if check.passed and not result.check.passed:
                result = replace(result, check=self._explained(result.check, workspace, tells=tells))
        return _with_saved_report(result, self._workspaces.logs)

    def _read_result(self, check: Check, recording: Recording, junit: Sequence[Path]) -> CommandResult:
        """Join a command's exit with what its runners reported, including any exit code that they withheld."""
        report = recording.read(junit)
        withheld = recording.withheld_exit()
        if withheld is None:
            return CommandResult(check, report)
        if check.passed:
            return CommandResult(self._failed_as(withheld, check), report, "tests")
        if recording.has_failing_runner():
            return CommandResult(check, report)
        return CommandResult(check, report, "later_step")

    def _failed_as(self, withheld: WithheldExit, check: Check) -> Check:
        """Return the check as it would be if the runner had ended the command."""
        output = without_colors(files.tail(self._workspaces.logs / check.log, _SEARCHED_OUTPUT_BYTES))
        last_words = one_line(withheld.closing_line(output).strip("= "), 120)
        summary = f"exit {withheld.code}: {last_words}".removesuffix(": ")
        return replace(check, passed=False, exit_code=withheld.code, summary=summary)

    def _explained(self, check: Check, workspace: Workspace, *, tells: bool) -> Check:
        """Return a check that failed by its runner's word alone, with what in its output points to the sandbox."""
        output = without_colors(files.tail(self._workspaces.logs / check.log, _SEARCHED_OUTPUT_BYTES))
        sandbox = self._workspaces.sandbox_for_commands(workspace)
        summary = self._workspaces.explained(check.summary, sandbox, check.command, output, tells=tells)
        return replace(check, summary=summary)

    def _junit_files(self, workspace: Workspace) -> dict[Path, int]:
        """Find the files that `gate.report` names, each with the time of its last change."""
        if not self._settings.report:
            return {}
        root = workspace.directory.resolve()
        inside = (path for path in root.glob(self._settings.report) if path.resolve().is_relative_to(root))
        return {path: path.lstat().st_ctime_ns for path in sorted(inside)}

    def _rewritten(self, workspace: Workspace) -> dict[str, str]:
        digests = {}
        for name in workspace.modified():
            path = workspace.directory / name
            if self._settings.report and path.match(self._settings.report):
                continue
            digests[path_name(name)] = _digest(path) if path.is_file() else ""
        return digests

    def _timeout(self, request: GateRequest) -> float:
        return min(request.timeout or self._settings.timeout_seconds, self._settings.timeout_seconds)

    def _key(self, request: GateRequest) -> str | None:
        """Return what stands for all that a pass is known to depend on, or None if that is too much to look at."""
        project = self._workspaces.project
        commands = request.commands or self.commands
        outside = outside_files(project.checkout.root, commands, self._workspaces.dependencies.site_packages)
        if outside is None:
            return None
        parts = (
            self._project_id,
            self._workspaces.store.tree(request.commit),
            tuple(commands),
            tuple(request.only),
            self._settings.timeout_seconds,
            self._settings.report,
            self._settings.network,
            self._workspaces.dependencies.fingerprint,
            outside,
            tuple(request.installs or ()),
            self._workspaces.template.fingerprint,
            project.settings.sandbox,
        )
        return hashlib.sha256(ascii(parts).encode()).hexdigest()


def write_logs(result: GateResult, outputs: Sequence[str], logs: Path, label: str) -> GateResult:
    """Give a result from the cache or from a worker its files among this run's logs."""
    commands = []
    for number, (command, output) in enumerate(zip(result.commands, outputs, strict=True), 1):
        log = _log_name(label, number)
        (logs / log).write_text(output, encoding="utf-8")
        check = replace(command.check, log=log, report=None)
        commands.append(_with_saved_report(replace(command, check=check), logs))
    return replace(result, commands=tuple(commands))


def _with_saved_report(result: CommandResult, logs: Path) -> CommandResult:
    """Save a command's test report beside its log, and sum it up in the check."""
    report = result.report
    if report is None:
        return result
    name = result.check.log.removesuffix(".log") + ".json"
    (logs / name).write_bytes(msgspec.json.encode(report))
    outcomes = Counter(test.outcome for test in report.tests)
    counts = TestCounts(report.runners, outcomes["passed"], outcomes["failed"], outcomes["skipped"])
    failing = None
    if not report.flaw and counts.failed <= _FAILING_NAMES_MAX:
        failing = tuple(sorted(test.name for test in report.tests if test.outcome == "failed"))
    return replace(result, check=replace(result.check, tests=counts, failing=failing, report=name))


def _log_name(label: str, number: int) -> str:
    return f"gate-{label}-{number}.log"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
