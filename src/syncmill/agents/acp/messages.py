"""What passes between the driver and the bridge: one `Turn` in, and one event per line out."""

import sys
from typing import Literal

import msgspec

Progress = Literal["asking", "session", "update", "refused", "noise"]
Ending = Literal["result", "error", "failure", "exit"]


class Turn(msgspec.Struct, frozen=True):
    prompt: str
    directory: str
    read_only: bool
    resume: str | None
    model: str | None
    effort: str | None
    greeting_seconds: float
    line_max_bytes: int
    without_shell: bool


def emit(event: Progress | Ending, **fields: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode({"type": event, **fields}) + b"\n")
    sys.stdout.buffer.flush()
