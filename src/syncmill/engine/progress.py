"""What the engine tells whoever is watching."""

from syncmill.model import Usage


class Progress:
    """This one shows nothing."""

    def begin(self, name: str, subject: str) -> None:
        """The input is accepted, and a job by this id has begun."""

    def say(self, text: str) -> None:
        """Something happened that deserves a line of its own."""

    def show(self, worker: str, activity: str, usage: Usage | None = None) -> None:
        """What a worker, such as one candidate's agent, is doing now."""

    def finish(self, worker: str, outcome: str) -> None:
        """The worker is done. An empty outcome is not worth a line."""
