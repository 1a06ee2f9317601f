"""Finding out why the gate ends otherwise in a workspace than in the checkout."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import PurePosixPath

from syncmill.runs.parity import causes
from syncmill.runs.parity.causes import Cause
from syncmill.runs.parity.fresh import WorkspaceGate
from syncmill.runs.parity.outcomes import Outcomes, Subject, ending_of
from syncmill.runs.parity.survey import Survey
from syncmill.runs.parity.trials import Suspect, Trials, paths_of
from syncmill.system import files
from syncmill.system.sandbox.clues import Clues, find_clues
from syncmill.system.tasks import in_thread
from syncmill.system.text import one_line, without_colors
from syncmill.workspaces.capture.by_products import holds_packages
from syncmill.workspaces.provider import SetupFailed

_OUTPUT_BYTES = 256 << 10
_SOURCES_MAX = 30
_NOT_FOUND = re.compile(
    r"""(?:No module named|Cannot find (?:module|package)) ['"]?([\w@][\w@./-]*)|([\w.-]+): (?:command )?not found"""
)
_MODULE_SUFFIXES = (".py", ".js", ".cjs", ".mjs", ".ts", ".json", ".so")


def _mentions(text: str, path: str) -> bool:
    """True if a text has a path's last name as a word, or names it as a module."""
    name = PurePosixPath(path).name
    words = [name]
    if name.endswith(_MODULE_SUFFIXES) and not name.startswith("."):
        words.append(name.partition(".")[0])
    return any(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text) for word in words)


class Diagnosis:
    """Reads both sides' output for causes, and tries those guesses that can be tried."""

    def __init__(
        self,
        fresh: WorkspaceGate,
        survey: Survey,
        workspace: Outcomes,
        checkout: Outcomes,
        differences: Sequence[Subject],
        show: Callable[[str], None],
    ) -> None:
        self._fresh = fresh
        self._survey = survey
        self._workspace = workspace
        self._checkout = checkout
        self._differences = differences
        self._trials = Trials(fresh, survey, checkout, differences, show)
        self._workspace_output = self._output(workspace)
        self._checkout_output = self._output(checkout)
        self._evidence = "\n".join([self._workspace_output, self._checkout_output, *self._test_sources()])

    async def causes(self) -> list[Cause]:
        """List the causes, the most telling first. If the sides agree, list only what makes that doubtful."""
        seen = list(self._seen())
        if not self._differences:
            # Through such a path, a workspace tests the user's files and not a candidate's.
            leading_back = list(self._survey.absolute_paths)
            return [*seen, causes.absolute_paths(leading_back)] if leading_back else seen

        made = await self._made_by_setup()
        lacking = [name for name in self._survey.ignored if self._is_lacking(name)]
        builds = self._unlike_builds(made)
        suspects = self._suspects(lacking)
        cured = await self._trials.cured_by(suspects) if suspects else set()
        needed = await self._trials.needed(suspects, cured) if cured else []

        confirmed = []
        if self._trials.is_cut_short:
            untested = needed or suspects
        else:
            untested = []
            confirmed = [cause._replace(is_confirmed=True) for cause in self._described(needed, cured)]
            if cured.issuperset(self._differences):
                return [*confirmed, *seen]
        untested += [Suspect("ignored", name) for name in lacking if Suspect("ignored", name) not in suspects]
        likely = list(self._described([*filter(self._has_evidence, untested)], self._differences))
        others = [*confirmed, *builds, *likely]
        return [*others, *seen, *self._last_guesses(others)]

    def _output(self, side: Outcomes) -> str:
        """Join what one side said of the differences: the failures' messages, and the ends of the logs."""
        texts = [side.tests[subject].message for subject in self._differences if subject in side.tests]
        commands = {subject.command for subject in self._differences}
        for check in side.result.checks:
            if check.command in commands or side.failed_setup:
                texts += [files.tail(self._fresh.provider.logs / check.log, _OUTPUT_BYTES), check.summary]
        return without_colors("\n".join(texts))

    def _test_sources(self) -> Iterator[str]:
        """Yield the commands that differ, and the names and the text of the files whose tests do."""
        yield from {subject.command for subject in self._differences}
        tests = self._workspace.tests | self._checkout.tests
        names = dict.fromkeys(tests[subject].file for subject in self._differences if subject in tests)
        yield from names
        yield from map(self._survey.source_of, list(names)[:_SOURCES_MAX])

    def _seen(self) -> Iterator[Cause]:
        """Yield what needs no guess: a set-up that failed, and commands that did not start or did not end."""
        logs = self._fresh.provider.logs
        if setup := self._workspace.failed_setup:
            yield causes.failed_setup(setup.check, str(logs / setup.check.log))
        for command in self._checkout.commands:
            sides = {
                "the workspace": self._workspace.commands[command],
                "the checkout": self._checkout.commands[command],
            }
            unstarted = {side: ran for side, ran in sides.items() if ran and ending_of(ran) == "cannot_start"}
            if unstarted:
                check = next(iter(unstarted.values())).check
                last_line = files.tail(logs / check.log, 2000).strip().rpartition("\n")[2]
                yield causes.missing_program(command, one_line(last_line or check.summary), " or ".join(unstarted))
            late = [side for side, ran in sides.items() if ran and ran.check.timed_out]
            if late:
                yield causes.timeout(command, " and ".join(late))

    async def _made_by_setup(self) -> list[str]:
        """Clear the workspace of what the gate left there, and list what the set-up made."""
        provider = self._fresh.provider
        if self._workspace.failed_setup:
            return []
        try:
            await provider.prepare(self._fresh.workspace, self._fresh.commit)
        except SetupFailed:
            return []
        if not provider.project.settings.workspace.setup:
            return []
        included = self._fresh.workspace.marked("included")
        return [name for name in await in_thread(self._fresh.workspace.untracked) if name not in included]

    def _is_lacking(self, name: str) -> bool:
        directory = self._fresh.workspace.directory
        if holds_packages(self._survey.root / name):
            return not (directory / name).exists()
        return self._survey.is_lacking(name, directory)

    def _unlike_builds(self, made: Sequence[str]) -> list[Cause]:
        """Describe what the set-up made that the checkout lacks, or has with other content."""
        directory = self._fresh.workspace.directory
        missing = []
        stale = []
        for name in made:
            if not os.path.lexists(self._survey.root / name):
                missing.append(name)
            elif not holds_packages(directory / name) and self._survey.differs(name, directory):
                stale.append(name)
        found = []
        if stale:
            found.append(causes.stale_build(self._mentioned_or_all(stale)))
        if missing and _fails_any(self._checkout, self._differences):
            found.append(causes.missing_build(self._mentioned_or_all(missing)))
        return found

    def _mentioned_or_all(self, paths: list[str]) -> list[str]:
        return [path for path in paths if _mentions(self._evidence, path)] or paths

    def _suspects(self, lacking: Sequence[str]) -> list[Suspect]:
        """List all that a trial can take away, with the likeliest first."""
        survey = self._survey
        copyable = [name for name in lacking if not holds_packages(survey.root / name) and survey.is_small(name)]
        suspects = [Suspect("ignored", name) for name in copyable]
        suspects += [Suspect("empty_folder", name) for name in survey.empty_folders]
        suspects += [Suspect("absolute_path", name) for name in survey.absolute_paths]
        if self._fresh.provider.sandbox.enabled:
            suspects.append(Suspect("sandbox"))
        return sorted(suspects, key=lambda suspect: not self._has_evidence(suspect))

    def _has_evidence(self, suspect: Suspect) -> bool:
        """True if the output, or a test that differs, points to a suspect."""
        if suspect.kind == "sandbox":
            return bool(self._refused_write() or self._hidden().likely)
        if suspect.kind == "absolute_path" and str(self._survey.root) in self._workspace_output:
            return True
        return _mentions(self._evidence, suspect.path)

    def _refused_write(self) -> str:
        """Return the first line of the workspace's output that shows a write which the sandbox refused."""
        sandbox = self._fresh.provider.sandbox
        return one_line(next(filter(sandbox.refused_a_write, self._workspace_output.splitlines()), ""), 300)

    def _hidden(self) -> Clues:
        """Return what the sandbox hid from the commands that differ, by whether they or their tests point to it."""
        is_setup = bool(self._workspace.failed_setup)
        sandbox = self._fresh.provider.sandbox_for_commands(self._fresh.workspace, is_setup=is_setup)
        return find_clues(sandbox, self._evidence)

    def _described(self, suspects: Sequence[Suspect], subjects: Collection[Subject]) -> Iterator[Cause]:
        """Put into words the suspects that are behind these differences."""
        ignored = paths_of(suspects, "ignored")
        builds = [path for path in ignored if causes.is_build(path)]
        for paths in ([path for path in ignored if path not in builds], builds):
            if paths:
                yield causes.lacking(paths, spoils_checkout=self._fails_only_in_checkout(subjects))
        if paths := paths_of(suspects, "empty_folder"):
            yield causes.empty_folders(paths)
        if paths := paths_of(suspects, "absolute_path"):
            yield causes.absolute_paths(paths)
        if Suspect("sandbox") in suspects:
            yield causes.sandbox(self._refused_write(), self._hidden())

    def _fails_only_in_checkout(self, subjects: Collection[Subject]) -> bool:
        return _fails_any(self._checkout, subjects) and not _fails_any(self._workspace, subjects)

    def _last_guesses(self, known: Sequence[Cause]) -> Iterator[Cause]:
        """Yield the causes that no trial can take away."""
        in_workspace = _not_found(self._workspace_output)
        in_checkout = _not_found(self._checkout_output)
        explained = " ".join(path for cause in known for path in cause.paths)
        if self._workspace.has_finished and self._checkout.has_finished:
            sides = {"the workspace": in_workspace - in_checkout, "the checkout": in_checkout - in_workspace}
            for side, names in sides.items():
                for name in sorted(names)[:3]:
                    if not _mentions(explained, name.partition(".")[0]):
                        yield causes.missing_package(name, side)
        if self._survey.is_sparse:
            yield causes.sparse_checkout()


def _fails_any(side: Outcomes, subjects: Collection[Subject]) -> bool:
    return any(_has_failed(side, subject) for subject in subjects)


def _has_failed(side: Outcomes, subject: Subject) -> bool:
    if subject.test is None:
        return ending_of(side.commands[subject.command]) != "passed"
    return side.outcome_of_test(subject) == "failed"


def _not_found(output: str) -> set[str]:
    """Collect the packages and programs that an output says are missing."""
    return {package or program for package, program in _NOT_FOUND.findall(output)}
