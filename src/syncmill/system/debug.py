"""The debug log, which `SYNCMILL_DEBUG=1` turns on: one line on stderr for each step, with secrets masked.

When it is off, nothing is formatted and nothing more is imported.
"""

import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

VARIABLE = "SYNCMILL_DEBUG"
ENABLED = os.environ.get(VARIABLE, "").lower() not in ("", "0", "false", "no", "off")


def log(topic: str, template: str, *values: object) -> None:
    """Log `template % values` under a topic, such as `git` or `lock`."""
    if ENABLED:
        _write(topic, template % values)


def log_command(
    topic: str, argv: Sequence[str | bytes], directory: os.PathLike[str], environment: Mapping[str, str]
) -> None:
    """Log a command line as a shell would take it. Its environment is only searched for secrets to mask."""
    if not ENABLED:
        return
    import shlex

    from syncmill.system.secrets import environment_values, mask

    words = [os.fsdecode(word) for word in argv]
    secrets = environment_values(os.environ) | environment_values(environment)
    # Before quoting, which would hide a secret that has a quote in it from the search.
    masked = [mask(word, secrets) for word in words]
    _write(topic, f"{shlex.join(masked)} (in {directory})")


@contextmanager
def ignoring(action: str, *errors: type[Exception]) -> Iterator[None]:
    """Drop these errors as `contextlib.suppress` does, but log them. `action` reads like "pruning old runs"."""
    try:
        yield
    except errors as error:
        log("ignored", "%s while %s: %s", type(error).__name__, action, error)


def without_variable(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment for an agent or a gate, so that a syncmill which it runs logs nothing in its output."""
    return {name: value for name, value in environment.items() if name != VARIABLE}


def _write(topic: str, message: str) -> None:
    from syncmill.system.secrets import environment_values, mask
    from syncmill.system.text import printable

    masked = mask(message, environment_values(os.environ))
    line = printable(masked).replace("\n", "\\n")
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    clock = time.strftime("%H:%M:%S", time.localtime(seconds))
    # A log that cannot be written must not stop the work. One write keeps the lines of threads apart.
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.write(f"debug {clock}.{milliseconds:03} [{os.getpid()}] {topic}: {line}\n")
        sys.stderr.flush()
