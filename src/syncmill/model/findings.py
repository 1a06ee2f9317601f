"""A review of a change, and what it found."""

from typing import Literal

from msgspec import Struct

from syncmill.system.text import count

Origin = Literal["regression", "old_fault", "new_code", "unknown"]
Standing = Literal["confirmed", "refuted", "opinion"]


class Change(Struct, frozen=True):
    """What is reviewed: the difference between two commits in the store."""

    base: str
    commit: str
    title: str
    """What it is, in our own words, such as `the uncommitted changes`."""
    head: str | None = None
    """The commit in the user's repository whose history the reviewers may read."""
    purpose: str = ""
    """What it is meant to do, such as a run's task. Reviewers get it as quoted text."""
    authors: tuple[str, ...] = ()
    """The agents that wrote it."""
    candidate: str | None = None
    """The id of the candidate that it is, if it is one."""
    pull: int | None = None
    """The number of the pull request that it is, if it is one."""
    is_strangers: bool = False
    """Whether that comes from someone with no write access."""


class Finding(Struct, frozen=True):
    """One fault that a reviewer claims, and what its test showed."""

    file: str
    """From the repository's root. Empty if the reviewer named none."""
    line: int
    """The line in the changed file. It is 0 for a finding about the whole file."""
    summary: str
    """What is wrong, in the reviewer's words."""
    agent: str
    """The reviewer."""
    test: str | None = None
    """The file with its test, if the reviewer named one."""
    confirmed: bool = False
    """Whether its test ran and failed on the change, each time."""
    standing: Standing = "opinion"
    """`refuted` if its test ran and passed, and `opinion` if no test says anything."""
    why_not: str = ""
    """Why it is not confirmed."""
    origin: Origin = "unknown"
    """Whether the failing test passes on the base, fails there too, or needs code that the base lacks."""
    failing: tuple[str, ...] = ()
    """Its tests that fail, as their runner spells them. If only exit codes are known, the commands that fail."""
    output: str = ""
    """What the failure, or the error that kept the test from running, printed."""
    source: str = ""
    """The test's code, since a test can be wrong about what is wanted."""
    also_by: tuple[str, ...] = ()
    """Other reviewers who found the same."""
    also_said: tuple[str, ...] = ()
    """Their summaries, where these differ."""
    also_tests: tuple[str, ...] = ()
    """The files with their tests, if those fail too. `failing`, `output` and `source` cover them as well."""
    test_files: tuple[str, ...] = ()
    """The files that were laid over the change to run its test."""
    commit: str | None = None
    """The change with those files, as a commit in the store."""

    @property
    def tests(self) -> list[str]:
        """The files to run for it."""
        return [self.test, *self.also_tests] if self.test else []

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file or "the whole change"


class Reviewer(Struct, frozen=True):
    """One agent's part in a review."""

    agent: str
    candidate: str | None = None
    """The id of what it left in its workspace."""
    problem: str = ""
    """Why it gave no review that can be read. Empty if it gave one."""
    is_author: bool = False
    """Whether the same agent wrote the change, in another conversation."""


class Review(Struct, frozen=True):
    """A change, who reviewed it, and what they found. The run of a review keeps it."""

    change: Change
    reviewers: tuple[Reviewer, ...] = ()
    """Empty until the review has ended."""
    findings: tuple[Finding, ...] = ()
    """The confirmed ones come first."""
    with_tests: str | None = None
    """The change with the tests of all the confirmed findings, as a commit in the store."""
    tests_candidate: str | None = None
    """The id of the review's candidate that has that commit."""

    @property
    def confirmed(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.confirmed]

    @property
    def has_result(self) -> bool:
        """True if it has ended with a review that could be read. Its run's state changes if its tests are applied."""
        return any(not reviewer.problem for reviewer in self.reviewers)

    @property
    def is_whole(self) -> bool:
        """True if every reviewer gave a review that could be read."""
        return bool(self.reviewers) and not any(reviewer.problem for reviewer in self.reviewers)

    @property
    def in_words(self) -> str:
        """What it came to, in a sentence."""
        missing = sum(bool(reviewer.problem) for reviewer in self.reviewers)
        if not self.has_result:
            return "No review could be read, so nothing is known about the change."
        standings = [finding.standing for finding in self.findings]
        opinions = count(standings.count("opinion"), "opinion")
        found = f"{standings.count('confirmed')} confirmed, {opinions}, {standings.count('refuted')} refuted."
        if not missing:
            return found if standings else "No findings."
        return f"The review is incomplete, since {count(missing, 'reviewer')} gave none. From the rest: {found}"
