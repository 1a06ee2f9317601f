"""Gathering what a pull request tells of a result, with no secret and no path of this machine in it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from syncmill.gate.results import TestReport
from syncmill.model import Candidate, Check, Run, TaskIssue
from syncmill.model.candidates import USER
from syncmill.model.pulls import Account, ProvenFinding
from syncmill.pulls.findings import as_of_later_result, proven_findings
from syncmill.pulls.inert import inert
from syncmill.pulls.turns import Turn
from syncmill.runs.commit_message import default_message
from syncmill.runs.own_edits import agents_candidate
from syncmill.state.project import Project
from syncmill.system.text import count, one_line

_SUMMARY_MAX = 4000
_TITLE_MAX = 200


class Accountant:
    """Tells of one result. `screen` takes secrets and paths out of a text."""

    def __init__(self, project: Project, turns: Sequence[Turn], screen: Callable[[str], str]) -> None:
        self._project = project
        self._turns = turns[::-1]
        """Oldest first."""
        self._screen = screen

    def subject(self, issue: TaskIssue | None, files: Sequence[str]) -> str:
        """Say in a line what the result is for."""
        if issue:
            return one_line(self._screen(issue.title), _TITLE_MAX)
        run, candidate = self._turns[0]
        alone = replace(run, carries=())
        return default_message(self._project, alone, candidate, self._screen, files, is_part=False).partition("\n")[0]

    def message(self, subject: str) -> str:
        """Write the commit's message. The task stays out of it, since that may quote what was not meant to be read."""
        credit = f"Written by {', '.join(self._authors())} in syncmill run {self._turns[-1].run.id}."
        summary = self._summary()
        paragraphs = [subject, "" if summary.rstrip(".") == subject else summary, credit]
        return inert("\n\n".join(filter(None, paragraphs))) + "\n"

    def account(self, subject: str, gated: Candidate | None, before: Account, old_files: Sequence[str]) -> Account:
        """Tell of the result. `gated` has the verdict on the very files to push, if there is one."""
        latest = gated or self._turns[-1].candidate
        passing = self._passing(latest)
        evidence = [turn.candidate for turn in self._turns]
        fixed = [name for each in [*evidence, latest] if each.tests for name in each.tests.fixed]
        proofs = [name for each in [*evidence, latest] for name in each.proofs]
        edited = [name for each in [*evidence, latest] for name in each.edited_tests]
        failing = [name for check in latest.checks if not check.users_own for name in check.failing or ()]
        return Account(
            subject=subject,
            summary=self._summary(),
            authors=self._authors(),
            commands=tuple(self._command(check) for check in latest.checks if not check.users_own),
            is_tested=gated is not None,
            # What an earlier version proved counts only as long as it still holds.
            fixed=self._among(passing, [*before.fixed, *fixed]),
            proofs=self._among(passing, [*before.proofs, *proofs]),
            failing=self._screened(failing),
            edited_tests=self._among(old_files, [*before.edited_tests, *edited]),
            doubts=self._screened(_doubts(latest)),
            findings=self._findings([as_of_later_result(each, passing) for each in before.findings], passing),
            others=self._screened(other for turn in self._turns for other in self._others(turn)),
        )

    def with_new_findings(self, account: Account) -> Account:
        """Add to the account of this very result what reviews have confirmed since."""
        return replace(account, findings=self._findings(account.findings, self._passing(self._turns[-1].candidate)))

    def _findings(self, before: Sequence[ProvenFinding], passing: set[str]) -> tuple[ProvenFinding, ...]:
        found = proven_findings(self._project, self._turns, passing, self._screen)
        merged = {(finding.test, finding.summary): finding for finding in (*before, *found)}
        return tuple(sorted(merged.values(), key=lambda finding: finding.fate == "fixed"))

    def _screened(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self._screen, texts))

    def _among(self, allowed: Iterable[str], names: Sequence[str]) -> tuple[str, ...]:
        kept = set(allowed)
        return self._screened(name for name in dict.fromkeys(names) if name in kept)

    def _passing(self, candidate: Candidate) -> set[str]:
        """Name the tests that pass on a candidate."""
        names = {*candidate.proofs, *(candidate.tests.fixed if candidate.tests else ())}
        for check in candidate.checks:
            with suppress(OSError, msgspec.DecodeError):
                if check.report and not check.users_own:
                    saved = (self._project.logs(candidate.run) / check.report).read_bytes()
                    tests = msgspec.json.decode(saved, type=TestReport).tests
                    names.update(test.name for test in tests if test.outcome == "passed")
        return names

    def _command(self, check: Check) -> tuple[str, str]:
        ending = "passes" if check.passed else "fails"
        if check.tests:
            outcomes = {"passed": check.tests.passed, "failed": check.tests.failed, "skipped": check.tests.skipped}
            counts = ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items() if number)
            ending += f" ({counts or 'no tests'})"
        return self._screen(check.command), ending

    def _summary(self) -> str:
        """Join what the agents said of their work. A later reply in one turn is only about a repair."""
        firsts = []
        for turn in self._turns:
            replies = self._project.run_store.replies(agents_candidate(self._project, turn.candidate))
            firsts.append(self._screen(next(filter(None, replies), "")).strip())
        summary = "\n\n".join(dict.fromkeys(filter(None, firsts)))
        return summary if len(summary) <= _SUMMARY_MAX else summary[:_SUMMARY_MAX].rsplit(maxsplit=1)[0] + " …"

    def _authors(self) -> tuple[str, ...]:
        authors = []
        for run, candidate in self._turns:
            made = agents_candidate(self._project, candidate)
            for call in self._project.run_store.calls(run.id):
                if call.candidate and (run.kind.has_steps or call.candidate in (made.id, made.taken_over_from)):
                    model = call.answered_by or call.model
                    authors.append(f"{call.agent} ({model})" if model else call.agent)
            if candidate.agent == USER or not authors:
                authors.append("a person" if candidate.agent == USER else candidate.agent)
        return self._screened(dict.fromkeys(authors))

    def _others(self, turn: Turn) -> list[str]:
        run, chosen = turn
        if run.kind.has_steps:
            return []
        made = agents_candidate(self._project, chosen)
        ours = (chosen.id, made.id, made.taken_over_from)
        rivals = [each for each in self._project.run_store.candidates(run.id) if each.id not in ours]
        return [f"{rival.agent} {_fate(run, rival, made)}" for rival in rivals if rival.agent != USER]


def _doubts(candidate: Candidate) -> list[str]:
    """List what speaks against a candidate, but for what the body says elsewhere or is only the user's concern."""
    doubts = replace(candidate, risky=(), tests=None).doubts
    if candidate.verdict == "failed" and candidate.fault:
        doubts.insert(0, candidate.fault)
    if candidate.status != "completed" or candidate.question:
        doubts.insert(0, "the agent had not finished")
    if candidate.new_dependencies:
        doubts.append("changes the dependencies")
    return doubts


def _fate(run: Run, rival: Candidate, chosen: Candidate) -> str:
    """Say what another attempt did. An agent's error stays out, since it can tell of the user's account."""
    if rival.status != "completed" or rival.question:
        return "did not finish"
    if not rival.is_a_change:
        return "changed nothing"
    if run.evidence and {(rival.id, chosen.id), (chosen.id, rival.id)}.intersection(run.evidence.duplicates):
        return "made the same change"
    if rival.tests and rival.tests.broken:
        return f"broke {count(len(rival.tests.broken), 'test')}"
    if rival.verdict == "failed":
        return "failed the checks"
    if rival.weakening or rival.verdict == "edits_tests":
        return "passed only by changing the tests"
    if rival.tests and rival.tests.still_failing:
        return f"left {count(len(rival.tests.still_failing), 'test')} failing"
    size = f"+{rival.added} -{rival.removed}"
    return f"was not tested ({size})" if rival.verdict == "unchecked" else f"passed too ({size})"
