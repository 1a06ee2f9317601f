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
    """`mention` matches the places in quoted text where a backslash stops the CLI expanding it."""
    parts, escapes = [], 0
    for part in prompt:
        text = part.text if isinstance(part, Quoted) else part
        if mention and isinstance(part, Quoted):
            text, made = mention.subn(r"\\", text)
            escapes += made
        parts.append(text)
    text = "\n\n".join([*parts, _ESCAPE_NOTE] if escapes else parts)
    # A leading slash runs one of the CLI's own commands, and Kimi looks for it past white space.
    return f"Task: {text}" if re.match(r"[\s\ufeff]*/", text) else text
