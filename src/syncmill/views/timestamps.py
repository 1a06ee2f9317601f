"""How views write a time."""

from datetime import UTC, datetime


def timestamp(seconds: float) -> str:
    """Write a Unix time in ISO 8601, in UTC and to the second."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
