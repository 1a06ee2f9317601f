"""Finding the JSON in a model's reply, which may have prose or a code fence around it."""

import json

from syncmill.system.regex import regex

_START = regex(r'\{\s*"|\[\s*["{]')
_TRIES_MAX = 200


def json_values(reply: str) -> list[object]:
    """The outermost objects and arrays, in order."""
    values = []
    position = 0
    for _ in range(_TRIES_MAX):
        start = _START.search(reply, position)
        if not start:
            break
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(reply, start.start())
            values.append(value)
        except json.JSONDecodeError as error:
            # What lies inside a broken value is only a part of the answer.
            position = max(error.pos, start.end())
        except (ValueError, RecursionError):
            break
    return values
