"""Agents' homes for a backend that cannot mount, and whose rights hold for whole folder trees."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from syncmill.system.sandbox.home import Home


class LentHomes(NamedTuple):
    """What one command needs in order to use its homes."""

    writable: list[Path]
    variables: dict[str, str]


@asynccontextmanager
async def lent_homes(homes: Sequence[Home], scratch: Path) -> AsyncIterator[LentHomes]:
    """Lend one command these homes. `scratch` is a folder to work in, which the command must not be able to write."""
    yield LentHomes([home.directory.resolve() for home in homes], {})
