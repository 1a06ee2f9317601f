"""What the tests of confirmed findings say of a run's candidates."""

from msgspec import Struct

from syncmill.model.findings import Finding


class Vote(Struct, frozen=True):
    """A confirmed finding, and how each candidate did on its test."""

    review: str
    """The id of the review that confirmed it."""
    finding: Finding
    passed_by: tuple[str, ...] = ()
    failures: dict[str, str] = {}
    """What the test says of each candidate that does not pass it."""
