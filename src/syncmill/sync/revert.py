"""Taking out everything that sync has put into the agents' files."""

import os
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.config.schema import Settings
from syncmill.state.project import open_database
from syncmill.sync.carry.carrier import CarryStep
from syncmill.sync.carry.verbs import clear_traces, take_back_all
from syncmill.sync.copies.trims import put_back
from syncmill.sync.everything.servers import stop_importing
from syncmill.sync.hooks.installer import remove_all
from syncmill.sync.instructions.outputs import Update
from syncmill.sync.instructions.plan import SyncPlan
from syncmill.sync.instructions.run import SyncRun
from syncmill.sync.mcp.plan import McpStep
from syncmill.sync.mcp.push import Push
from syncmill.sync.skills.copies import take_back
from syncmill.sync.writer import SyncWriter, writing


class Reverted(NamedTuple):
    """What a revert removed. The plan's problems name whatever it could not."""

    plan: SyncPlan
    blocks: list[Update]
    copies: list[str]
    """The paths of the skills, commands and subagents."""
    hooks: list[tuple[str, str]]
    """The tool and the path of each hook or timer."""
    servers: list[McpStep]
    restored: list[str]
    """The files that got back what `sync source` took out."""
    carried: list[CarryStep]
    """The copies of deny rules and of the user's hooks."""


def revert(settings: Settings) -> Reverted:
    """Remove our copies, hooks, blocks and MCP entries from every target, whatever `only` and `skip` say."""
    everything = replace(settings, sync=replace(settings.sync, only=(), skip=(), synthesizer="deterministic"))
    with writing(open_database()) as writer:
        run = SyncRun(writer, everything)
        copies, copy_problems = take_back(writer)
        carriers = take_back_all(writer, everything.sync)
        installer = remove_all(everything.sync, writer)
        run.revert()
        restored, trim_problems = put_back(writer)
        steps = Push(writer.database, writer).revert()
        stop_importing(writer.database)
        clear_traces(writer, everything.sync)
        if not any(step.action == "problem" for step in steps):
            _restore_modes(writer)
        # A file that still holds private text stays hidden.
        private = writer.left_private | writer.state.written.keys()
        writer.hidden.keep_only(lambda path: path in private and os.path.lexists(path))

    plan = run.plan
    plan.problems += [*copy_problems, *trim_problems]
    servers = []
    for step in steps:
        if step.action == "problem":
            plan.problems.append(f"{step.target:10} {step.about(plan.disk)}")
        else:
            servers.append(step)
    plan.problems += installer.problems
    carried = []
    for carrier in carriers:
        carried += carrier.steps
        plan.problems += carrier.problems
    return Reverted(plan, run.written, copies, installer.changed, servers, restored, carried)


def _restore_modes(writer: SyncWriter) -> None:
    for path in writer.modes.paths:
        if path not in writer.state.written:
            writer.modes.restore(path)
