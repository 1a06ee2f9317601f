"""Joining a prompt so that a CLI acts only on what the user typed."""

import re

from syncmill.agents.driver import Prompt, Quoted

# Gemini and Qwen take any `@` for a file, even inside a word, and Gemini then searches for a near match.
ANY_MENTION = re.compile(r"(?<!\\)(?=@[^ \t\n])")

_ESCAPE_NOTE = (
    "(In the quoted text above, a backslash was added beside some `@` or `$` signs. "
    "It is not in the original: leave it out of anything you write.)"
)


def render(prompt: Prompt, mention: re.Pattern[str] | None = None) -> str:
    """Join a prompt's parts into one text.

    `mention` matches the places in quoted text where a backslash stops the CLI expanding it.
    """
    paragraphs = []
    was_escaped = False
    for part in prompt:
        if not isinstance(part, Quoted):
            paragraphs.append(part)
        elif mention and mention.search(part.text):
            paragraphs.append(mention.sub(r"\\", part.text))
            was_escaped = True
        else:
            paragraphs.append(part.text)
    if was_escaped:
        paragraphs.append(_ESCAPE_NOTE)
    text = "\n\n".join(paragraphs)
    # A leading slash runs one of the CLI's own commands, and Kimi looks for it past white space.
    return f"Task: {text}" if re.match(r"[\s\ufeff]*/", text) else text
