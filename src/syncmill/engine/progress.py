"""What the engine tells whoever is watching."""

from syncmill.model import Usage


class Progress:
    """Receives a run's progress. This one shows nothing, and a display overrides what it wants."""

    def begin(self, name: str, subject: str) -> None:
        """Announce that the input is accepted, and that a job by this id has begun."""

    def say(self, text: str) -> None:
        """Report something that deserves a line of its own."""

    def show(self, worker: str, activity: str, usage: Usage | None = None) -> None:
        """Show what a worker, such as one candidate's agent, is doing now."""

    def finish(self, worker: str, outcome: str) -> None:
        """Report that a worker is done. An empty outcome is not worth a line."""
