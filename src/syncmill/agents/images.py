"""Images for a CLI that takes none with its prompt, so that the model has to open each with a tool."""

import json
from collections.abc import Sequence

from syncmill.agents.driver import Attachment, Prompt


def cannot_see(model: str | None, names: Sequence[str], remedy: str) -> str:
    """Word the notice for a model that takes no images."""
    return f"did not see {', '.join(names)}, since {model or 'its model'} is not set up for images; {remedy}"


class ImagesToOpen:
    """Asks the model to open a call's images, and notes which of them it has."""

    def __init__(self, attachments: Sequence[Attachment], tool: str) -> None:
        self._tool = tool
        self.unopened = [file.path.name for file in attachments if file.is_image]

    def asking(self, prompt: Prompt) -> Prompt:
        if not self.unopened:
            return prompt
        return [*prompt, f"Before anything else, look at each attached image with your {self._tool} tool."]

    def note_call(self, tool: str, arguments: object) -> None:
        if tool == self._tool and self.unopened:
            text = json.dumps(arguments, ensure_ascii=False)
            self.unopened = [name for name in self.unopened if f"/{name}" not in text]

    def notices(self) -> list[str]:
        return [f"never opened {', '.join(self.unopened)}, though it was asked to"] if self.unopened else []
