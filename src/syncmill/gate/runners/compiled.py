"""Loading the reporting hooks into Go and Cargo."""

from collections.abc import Mapping
from pathlib import Path


def variables(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Return the variables that load the hooks."""
    return {}
