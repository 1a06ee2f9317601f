"""What `doctor --gate` found."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from syncmill.gate.results import CommandResult
from syncmill.runs.parity.causes import Cause, CauseKind
from syncmill.runs.parity.compare import Parity
from syncmill.runs.parity.outcomes import Ending, Outcomes, Subject, TestOutcome, ending_of
from syncmill.system.text import name_some, one_line, path_name


class CommandSide(Struct, frozen=True):
    """How a command of the gate ended on one side, the first time that it ran there."""

    outcome: Ending
    """`not_run` means that a set-up command failed before it."""
    exit_code: int | None
    """Null if it did not exit by itself."""
    tests: int | None
    """How many tests it reported. Null if it gave no report."""
    log: str
    """The file with its output, or with that of the set-up command that failed."""


class ComparedCommand(Struct, frozen=True):
    """A command of the gate, on both sides."""

    command: str
    """As the settings have it."""
    agree: bool
    """True if it and all its tests end the same way on both sides, but for what is flaky."""
    workspace: CommandSide
    """In a fresh workspace."""
    checkout: CommandSide
    """In the checkout."""


class ComparedTest(Struct, frozen=True):
    """A test that did not end the same way on both sides."""

    name: str
    """As its runner spells it."""
    command: str
    """The command that runs it."""
    workspace: TestOutcome
    """Its first outcome in the workspace."""
    checkout: TestOutcome
    """Its first outcome in the checkout."""
    message: str
    """Why it failed, if it did."""


class CauseView(Struct, frozen=True):
    """Something that makes the two sides differ, or may."""

    kind: CauseKind
    """What sort of cause it is."""
    detail: str
    """The cause, in a sentence."""
    cure: str
    """What to do about it."""
    paths: tuple[str, ...]
    """The files and folders concerned."""
    confirmed: bool
    """True if it was seen to happen, or if a difference went away in a trial without it. Otherwise it is a guess."""


class ParityView(Struct, frozen=True):
    """How the gate in a fresh workspace compares with the gate in the checkout."""

    agree: bool
    """True if no command and no test differs, but for what is flaky."""
    compared: int
    """How many tests either side reported."""
    commands: tuple[ComparedCommand, ...]
    """The gate's commands, in order."""
    differences: tuple[ComparedTest, ...]
    """The tests that end one way in the workspace and another way in the checkout."""
    flaky: tuple[ComparedTest, ...]
    """The tests that differed at first, and then ended in two ways on one side."""
    causes: tuple[CauseView, ...]
    """The causes, the most telling first."""
    changed: tuple[str, ...]
    """Your files that the gate changed or deleted in the checkout, but for those that git ignores."""
    notices: tuple[str, ...]
    """What else you should know, such as that both sides fail, a sentence each."""


def parity_view(parity: Parity) -> ParityView:
    differing_commands = {subject.command for subject in parity.differences}
    commands = [
        ComparedCommand(
            command=command,
            agree=command not in differing_commands,
            workspace=_side(parity.workspace, command, parity.logs),
            checkout=_side(parity.checkout, command, parity.logs),
        )
        for command in parity.checkout.commands
    ]
    return ParityView(
        agree=not parity.differences,
        compared=len(parity.workspace.tests.keys() | parity.checkout.tests.keys()),
        commands=tuple(commands),
        differences=tuple(_tests(parity, parity.differences)),
        flaky=tuple(_tests(parity, parity.flaky)),
        causes=tuple(map(_cause, parity.causes)),
        changed=tuple(parity.changed),
        notices=tuple(_notices(parity, commands)),
    )


def _side(outcomes: Outcomes, command: str, logs: Path) -> CommandSide:
    ran = outcomes.commands[command]
    if ran is None:
        return CommandSide("not_run", None, None, path_name(logs / outcomes.result.checks[0].log))
    return CommandSide(ending_of(ran), ran.check.exit_code, _test_count(ran), path_name(logs / ran.check.log))


def _test_count(ran: CommandResult) -> int | None:
    return len(ran.report.tests) if ran.report else None


def _tests(parity: Parity, subjects: list[Subject]) -> Iterator[ComparedTest]:
    sides = (parity.workspace, parity.checkout)
    for subject in subjects:
        if subject.test is None:
            continue
        failures = [side.tests[subject].message for side in sides if side.outcome_of_test(subject) == "failed"]
        yield ComparedTest(
            name=subject.test,
            command=subject.command,
            workspace=parity.workspace.outcome_of_test(subject),
            checkout=parity.checkout.outcome_of_test(subject),
            message="".join(failures),
        )


def _cause(cause: Cause) -> CauseView:
    return CauseView(cause.kind, cause.detail, cause.cure, tuple(map(path_name, cause.paths)), cause.is_confirmed)


def _notices(parity: Parity, commands: list[ComparedCommand]) -> Iterator[str]:
    for compared in commands:
        yield from _command_notices(parity, compared)
    tests = [*parity.workspace.tests.values(), *parity.checkout.tests.values()]
    if all(test.outcome == "skipped" or test.is_load_error for test in tests):
        if parity.workspace.result.has_report or parity.checkout.result.has_report:
            yield "The gate runs no test on either side, so no result could pass."
        else:
            yield "The gate reports no test on either side, so only exit codes were compared. See `gate.report`."
    if parity.changed:
        yield f"The gate changed tracked files in your checkout: {name_some(parity.changed)}. They are left so."
    elif parity.workspace.result.rewritten:
        yield f"The gate changed tracked files in the workspace: {name_some(parity.workspace.result.rewritten)}."


def _command_notices(parity: Parity, compared: ComparedCommand) -> Iterator[str]:
    command = compared.command
    flaky = [subject for subject in parity.flaky if subject.command == command]
    if flaky == [Subject(command)]:
        yield f"`{command}` is flaky: it ended in two ways on the same files."
    if compared.workspace.outcome == compared.checkout.outcome == "failed":
        failing = []
        for subject, test in parity.checkout.tests.items():
            if subject.command == command and test.outcome == parity.workspace.outcome_of_test(subject) == "failed":
                failing.append(test.name)
        names = f": {one_line(name_some(failing, 4), 400)}" if failing else ""
        yield f"`{command}` fails on both sides{names}."
