"""Running an interactive program in the sandbox, on the terminal of a tmux pane.

A sandbox needs a process that prepares it and tidies up afterwards. In a pane that is this module.
"""

import asyncio
import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from syncmill.system import files
from syncmill.system.sandbox.policy import SandboxPolicy, temporary_variables


def confined_command(policy: SandboxPolicy, argv: Sequence[str], folder: Path) -> list[str]:
    """Return a command that runs another under a policy, once. `folder` must be out of every sandbox's reach."""
    orders = files.private_directory(folder) / f"{os.urandom(6).hex()}.policy"
    orders.write_bytes(pickle.dumps(policy))
    # It starts in the repository's files, and must import none of them.
    return [sys.executable, "-E", "-P", "-m", __name__, str(orders), *argv]


async def _run(policy: SandboxPolicy, argv: Sequence[str], folder: Path) -> int:
    backend = policy.backend
    assert backend is not None
    with files.scratch_directory(folder) as scratch, files.scratch_directory(Path("/tmp").resolve()) as temporary:
        environment = policy.variables | policy.without_secrets(os.environ)
        environment = {name: value for name, value in environment.items() if not name.startswith("TMUX")}
        environment |= temporary_variables(backend.TEMPORARY_INSIDE or temporary)
        policy = replace(policy.widened(temporary), temporary=temporary, scratch=scratch / "sandbox")
        async with backend.enter(policy, Path.cwd(), [*argv, *environment.values()]) as entry:
            child = await asyncio.create_subprocess_exec(
                backend.program, *entry.arguments, *argv, env={**environment, **entry.variables}
            )
            return await child.wait()


def main() -> None:
    orders = Path(sys.argv[1])
    policy = pickle.loads(orders.read_bytes())
    orders.unlink()
    argv = [sys.executable, "-I", "-S", str(Path(__file__).with_name("foreground.py")), *sys.argv[2:]]
    sys.exit(asyncio.run(_run(policy, argv, orders.parent)))


if __name__ == "__main__":
    main()
