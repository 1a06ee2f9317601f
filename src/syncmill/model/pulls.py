"""What a line of runs remembers of its pull request. It outlives the runs, which may be pruned."""

from typing import Literal

from msgspec import Struct

Fate = Literal["fixed", "open", "unknown"]


class ProvenFinding(Struct, frozen=True):
    """A fault that a review confirmed with a test."""

    place: str
    summary: str
    test: str
    reviewer: str
    fate: Fate
    """It is fixed once its test passes on the branch, and unknown if a later result does not run that test."""


class Account(Struct, frozen=True):
    """What a pull request's body tells of one result. Its tests and findings include those of the results before it."""

    subject: str = ""
    summary: str = ""
    authors: tuple[str, ...] = ()
    """Each agent, with its model."""
    commands: tuple[tuple[str, str], ...] = ()
    """Each gate command, and how it ended."""
    is_tested: bool = False
    """The gate ran on exactly the files that were pushed."""
    fixed: tuple[str, ...] = ()
    proofs: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()
    edited_tests: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    findings: tuple[ProvenFinding, ...] = ()
    others: tuple[str, ...] = ()
    """What became of each other attempt."""


class Push(Struct, frozen=True):
    """One result that went to the branch."""

    candidate: str
    commit: str
    """In the user's repository."""
    base: str
    result: str
    """With `base`, the candidate's change, as commits in the store."""
    account: Account = Account()
    has_arrived: bool = False
    """It is recorded before the push, so that a crash cannot leave a branch that nothing knows of."""


class PullLink(Struct, frozen=True):
    """A branch on a forge, its pull request, and the runs that publish to it."""

    repository: str
    """The web address of the repository that takes the pull request."""
    branch: str
    base: str
    number: int | None = None
    """None until the pull request has been opened."""
    url: str = ""
    issue: int | None = None
    """The issue that it closes."""
    runs: tuple[str, ...] = ()
    """Their follow-ups publish to it too."""
    pushes: tuple[Push, ...] = ()
    """Oldest first."""
    body: str = ""
    """Our part of the pull request's body as we last wrote it, which tells what people have changed there."""

    def has(self, candidate: str | None) -> bool:
        """True if this candidate went to the branch."""
        return any(push.has_arrived and push.candidate == candidate for push in self.pushes)
