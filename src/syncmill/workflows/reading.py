"""Reading a plan from a person's file or a planner's reply."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import msgspec

from syncmill.agents.answers import json_values
from syncmill.system.jsonc import as_plain_json
from syncmill.system.secrets import mask
from syncmill.workflows.plan import InvalidPlan, WorkflowPlan

FILE_MAX_BYTES = 32 << 20
# Its reader also takes bare keys and single quotes, but is a thousand times slower.
_JSON5_MAX_CHARACTERS = 64 << 10

# Around a plan that was copied from a chat.
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")


def plan_in_file(content: bytes) -> WorkflowPlan:
    """Read a plan from a file's bytes. Raises InvalidPlan."""
    if len(content) > FILE_MAX_BYTES:
        raise InvalidPlan("it is over 32 MiB")
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        raise InvalidPlan("it is not UTF-8 text") from None
    if not text.strip():
        raise InvalidPlan("it is empty")
    try:
        value = _parsed(_FENCE.sub("", text))
    except (ValueError, RecursionError) as error:
        raise InvalidPlan(f"it is not JSON: {str(error).replace('<string>:', 'line ')}") from None
    # What `workflow show --json` prints has the plan inside it.
    return _converted(value.get("plan", value) if isinstance(value, dict) else value)


def plan_in_reply(reply: str, goal: str, secrets: Collection[str]) -> WorkflowPlan:
    """Read a plan from a planner's reply. Raises InvalidPlan.

    The goal stays the user's own, whatever the planner makes of it. No secret that it read is handed on.
    """
    plans = [value for value in json_values(reply) if isinstance(value, dict) and "nodes" in value]
    if not plans:
        raise InvalidPlan("the reply has no JSON object with `nodes`")
    # Prose around the plan may quote a short example.
    proposed = max(reversed(plans), key=lambda plan: len(str(plan)))
    nodes = proposed["nodes"] if isinstance(proposed["nodes"], list) else []
    for node in nodes:
        if isinstance(node, dict) and isinstance(node.get("prompt"), str):
            node["prompt"] = mask(node["prompt"], secrets)
    return _converted(proposed | {"goal": goal})


def _parsed(text: str) -> object:
    """Parse text as JSON, or else as JSON with comments, or else as JSON5."""
    with suppress(json.JSONDecodeError):
        return json.loads(text, object_pairs_hook=_without_repeats, strict=False)
    try:
        return json.loads(as_plain_json(text), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError:
        if len(text) > _JSON5_MAX_CHARACTERS:
            raise
    import json5

    return json5.loads(text, object_pairs_hook=_without_repeats, strict=False)


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    pairs = list(pairs)
    for key, uses in Counter(key for key, _ in pairs).items():
        if uses > 1:
            raise InvalidPlan(f"an object has the key {key[:80]!r} twice")
    return dict(pairs)


def _converted(value: object) -> WorkflowPlan:
    """Turn parsed JSON into a plan that can be stored. Raises InvalidPlan."""
    try:
        plan = msgspec.convert(value, WorkflowPlan, strict=False)
        msgspec.json.encode(plan)
    except msgspec.ValidationError as error:
        raise InvalidPlan(str(error).replace("`$.", "`").replace(" - at ", " at ")[:400]) from None
    except UnicodeEncodeError:
        raise InvalidPlan("it has half of a surrogate pair") from None
    if any("\0" in text for text in (plan.goal, *(node.prompt for node in plan.nodes))):
        raise InvalidPlan("it has a NUL character")
    return plan
