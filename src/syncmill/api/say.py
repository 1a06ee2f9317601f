"""The action that sends a message to working agents."""

from syncmill.api.action import Action
from syncmill.api.progress import LineProgress
from syncmill.state.project import Project
from syncmill.views.said import MessageView, message_views


class Say(Action[MessageView], frozen=True):
    """Give a message to the agents that are working on a run. It returns at once, and the run passes it on."""

    text: str
    run: str | None = None
    """A run, a candidate, or the room, workflow or item that owns a run."""
    agent: str | None = None
    """The one agent that is to hear it."""

    def perform(self, project: Project, progress: LineProgress) -> MessageView:
        from syncmill.runs.say import say

        message = say(project, self.run, self.text, self.agent)
        positions = [each.position for each in project.run_store.messages(message.run)]
        return message_views(project, message.run)[positions.index(message.position)]
