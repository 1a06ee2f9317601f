"""Work in parts that need each other: when each may start, and the files that it starts from."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from syncmill.agents.driver import Prompt, Quoted
from syncmill.engine.run import ActiveRun
from syncmill.model import Candidate
from syncmill.snapshots.merge import merge_trees
from syncmill.system.tasks import together
from syncmill.system.text import name_some

NO_BUDGET = "was not run: the budget is spent"


class Joined(NamedTuple):
    commit: str
    conflicts: Sequence[str] = ()
    parts: frozenset[str] = frozenset()

    @property
    def request_to_resolve(self) -> Prompt:
        request = "They conflict in these files. Resolve that, and leave no conflict marker:"
        return [request, Quoted(name_some(self.conflicts, 200))] if self.conflicts else []


class Part(NamedTuple):
    name: str
    start: Joined
    candidate: Candidate


async def schedule(
    needs: Mapping[str, Sequence[str]], carry_out: Callable[[str, list[Part]], Awaitable[Part | str]]
) -> tuple[list[Part], dict[str, str]]:
    """The parts that finished, and why each other one did not. `needs` lists a part after all that it needs.

    `carry_out` gets a name and every part that leads to it, and returns the part or what went wrong.
    """
    ended = {name: asyncio.Event() for name in needs}
    parts: dict[str, Part] = {}
    faults: dict[str, str] = {}
    ancestors: dict[str, set[str]] = {}
    for name, direct in needs.items():
        ancestors[name] = set(direct).union(*(ancestors[need] for need in direct))

    async def outcome(name: str) -> Part | str:
        for need in needs[name]:
            await ended[need].wait()
            if need not in parts:
                return f"was skipped: it needs {need}"
        return await carry_out(name, [parts[each] for each in needs if each in ancestors[name]])

    async def settle(name: str) -> None:
        if isinstance(result := await outcome(name), Part):
            parts[name] = result
        else:
            faults[name] = result
        ended[name].set()

    await together(map(settle, needs))
    return [parts[name] for name in needs if name in parts], {name: faults[name] for name in needs if name in faults}


def join(run: ActiveRun, parts: Sequence[Part]) -> Joined:
    """Merge the parts that no other builds on. As in git, the base of each merge is the work that both sides share."""
    if not parts:
        return Joined(run.start)
    store, trees = run.workspaces.store, run.workspaces.trees

    @cache
    def merged(names: frozenset[str]) -> tuple[str, set[str]]:
        chosen = [part for part in parts if part.name in names]
        built_on = frozenset[str]().union(*(part.start.parts for part in chosen))
        tree, held, conflicts, given = run.start, frozenset[str](), set[str](), set[str]()
        for name, start, candidate in (part for part in chosen if part.name not in built_on):
            merge = merge_trees(store, merged(held & start.parts)[0], tree, candidate.commit, ("earlier work", name))
            tree, held = merge.tree, held | start.parts | {name}
            conflicts |= set(map(os.fsdecode, merge.conflicts))
            given.update(start.conflicts)
        # A part that was given a conflict has settled it, unless markers remain. A binary file never has any.
        return tree, conflicts | {path for path in given if trees.has_new_markers(run.start, tree, path)}

    tree, conflicts = merged(names := frozenset(part.name for part in parts))
    return Joined(store.commit(tree, "Merged parts", run.start), sorted(conflicts), names)
