"""Reading JSON of no certain shape. What is missing, or of another type, reads as empty."""


def at(value: object, *keys: str) -> object:
    """The value at a path of keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: object, *keys: str) -> str:
    found = at(value, *keys)
    return found if isinstance(found, str) else ""


def list_at(value: object, *keys: str) -> list[object]:
    found = at(value, *keys)
    return found if isinstance(found, list) else []


def number_at(value: object, *keys: str) -> float:
    """The number at a path of keys, or 0 if it is negative or absurdly large."""
    found = at(value, *keys)
    if isinstance(found, int | float) and 0 <= found < 1e15:
        return found
    return 0


def count_at(value: object, *keys: str) -> int:
    return int(number_at(value, *keys))
