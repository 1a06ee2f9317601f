"""What `doctor --gate` found, as a person reads it."""

from collections.abc import Sequence

from syncmill.cli.output import say, table
from syncmill.system.text import count, one_line
from syncmill.views.parity import CommandSide, ComparedTest, ParityView

_TESTS_SHOWN = 30


def print_parity(parity: ParityView) -> None:
    for compared in parity.commands:
        say(compared.command, bold=True)
        say(f"  workspace  {_in_words(compared.workspace)}")
        say(f"  checkout   {_in_words(compared.checkout)}")
    say()
    _print_tests("DIFFERENT", parity.differences)
    _print_tests("FLAKY", parity.flaky)
    for cause in parity.causes:
        title = "Cause" if cause.confirmed else "Likely cause"
        say(f"{'Warning' if parity.agree else title}: {cause.detail}", fg="yellow")
        say(f"  {cause.cure}")
    if not parity.agree and not parity.causes:
        say("No cause was found. Compare the logs: the gate may depend on its folder's path, or on a file outside it.")
    for notice in parity.notices:
        say(notice, fg="yellow")
    say(_conclusion(parity), bold=True)


def _in_words(side: CommandSide) -> str:
    parts = [side.outcome.replace("_", " ")]
    if side.exit_code:
        parts.append(f"exit {side.exit_code}")
    if side.tests is not None:
        parts.append(count(side.tests, "test"))
    return f"{', '.join(parts)}: {side.log}"


def _print_tests(title: str, tests: Sequence[ComparedTest]) -> None:
    if not tests:
        return
    # A file that cannot be loaded makes all its tests go missing, and its own failure says why.
    failures_first = sorted(tests, key=lambda test: not test.message)
    rows = []
    for test in failures_first[:_TESTS_SHOWN]:
        rows.append([one_line(test.name, 300), test.workspace, test.checkout, one_line(test.message, 100)])
    table([title, "WORKSPACE", "CHECKOUT", ""], rows)
    if len(tests) > _TESTS_SHOWN:
        say(f"and {len(tests) - _TESTS_SHOWN} more, which `--json` lists")
    say()


def _conclusion(parity: ParityView) -> str:
    if parity.agree:
        flaky = f", {len(parity.flaky)} of them flaky" if parity.flaky else ""
        return f"The workspace and the checkout agree: {count(parity.compared, 'test')} compared{flaky}."
    if parity.differences:
        where = f"{len(parity.differences)} of {count(parity.compared, 'test')}"
    else:
        where = ", ".join(f"`{compared.command}`" for compared in parity.commands if not compared.agree)
    return f"The workspace and the checkout disagree on {where}."
