"""Turning a view or a Problem into what a client gets."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

from syncmill.api.action import as_problem
from syncmill.engine.briefing import shortened
from syncmill.system.consent import NeedsConsent
from syncmill.system.problem import Problem
from syncmill.system.secrets import mask

TEXT_MAX_CHARACTERS = 16_000
_NAMES_MAX = 200


@contextmanager
def problems_explained() -> Iterator[None]:
    """Turn a Problem into the SDK's error, since it hides the text of every exception but its own.

    The text is masked: a library's message may quote a credential.
    """
    try:
        yield
    except (Problem, OSError, sqlite3.DatabaseError) as error:
        raise ToolError(mask(in_words(as_problem(error)))) from error


def in_words(problem: Problem) -> str:
    """Write a Problem for a model, which must not take a hint about consent as meant for itself."""
    hint = problem.hint
    if isinstance(problem, NeedsConsent):
        hint = f"Only the user can agree to this, in their own terminal. Tell them: {hint}"
    return f"{problem.cause}\nHint: {hint}" if hint else problem.cause


def structured(view: object, secrets: Collection[str], **more: object) -> CallToolResult:
    """Give a view's fields as structured content, and as JSON text for a client that reads only text."""
    fields = _for_a_model(msgspec.to_builtins(view) | more, secrets)
    text = TextContent(type="text", text=json.dumps(fields, ensure_ascii=False))
    return CallToolResult(content=[text], structured_content=fields)


def _for_a_model(value: Any, secrets: Collection[str]) -> Any:
    """Mask the secrets in a JSON value, and cut what would flood a conversation."""
    if isinstance(value, dict):
        return {key: _for_a_model(inner, secrets) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        if len(value) > _NAMES_MAX and isinstance(value[0], str):
            value = [*value[:_NAMES_MAX], f"[cut here: {len(value) - _NAMES_MAX:,} more]"]
        return [_for_a_model(inner, secrets) for inner in value]
    if isinstance(value, str):
        return shortened(mask(value.encode(errors="backslashreplace").decode(), secrets), TEXT_MAX_CHARACTERS)
    return value
