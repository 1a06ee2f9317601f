"""Printing a message that says what an action did."""

from syncmill.cli.output import note, print_json, say
from syncmill.views.messages import Message


def print_message(message: Message) -> None:
    for said in message:
        match said.tone:
            case "aside":
                note(said.text)
            case "strong":
                say(said.text, bold=True)
            case "warning":
                say(said.text, fg="yellow")
            case "plain":
                say(said.text)


def print_result(result: object, message: Message, as_json: bool) -> None:
    """Print the message, or else its asides and the result as JSON."""
    if as_json:
        print_message([said for said in message if said.tone == "aside"])
        print_json(result)
    else:
        print_message(message)
