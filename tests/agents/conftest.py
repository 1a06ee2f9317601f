from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from agents.rig import Json, Rig


@pytest.fixture
def start_rig(tmp_path: Path) -> Iterator[Callable[..., Rig]]:
    """`start_rig(rule, ...)` gives a `Rig` whose model plays those rules until the test ends."""
    with ExitStack() as rigs:

        def start(*rules: Json, logged_out: Sequence[str] = (), more: bool = False) -> Rig:
            return rigs.enter_context(closing(Rig(tmp_path / "rig", rules, logged_out, more=more)))

        yield start
