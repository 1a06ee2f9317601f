"""The tool with which an agent asks the user. Claude gave it its form, and other CLIs have followed that."""

from syncmill.agents.loose_json import list_at, text_at


def questions_in(arguments: object) -> str:
    """Write out the questions of a call to the tool, each with its choices. It is empty for any other call."""
    lines = []
    for question in list_at(arguments, "questions"):
        lines.append(text_at(question, "question"))
        for choice in list_at(question, "options"):
            described = filter(None, (text_at(choice, "label"), text_at(choice, "description")))
            lines.append(f"- {': '.join(described)}")
    return "\n".join(lines).strip()
