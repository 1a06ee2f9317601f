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
    """The merged files of some parts."""

    commit: str
    conflicts: Sequence[str] = ()
    parts: frozenset[str] = frozenset()
    """The names of all the parts whose work it holds."""

    @property
    def request_to_resolve(self) -> Prompt:
        """What to tell the agent that starts from these files about their conflicts."""
        if not self.conflicts:
            return []
        request = "They conflict in these files. Resolve that, and leave no conflict marker:"
        return [request, Quoted(name_some(self.conflicts, 200))]


class Part(NamedTuple):
    """A finished piece of the work, with the files that it started from."""

    name: str
    start: Joined
    candidate: Candidate


async def schedule(
    needs: Mapping[str, Sequence[str]], carry_out: Callable[[str, list[Part]], Awaitable[Part | str]]
) -> tuple[list[Part], dict[str, str]]:
    """Start each part once those that it needs are done. Return those that finished, and why each other one did not.

    `needs` lists a part after all that it needs. `carry_out` gets a name and every part that leads to it, and returns
    the part or what went wrong.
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
        earlier = [parts[other] for other in needs if other in ancestors[name]]
        return await carry_out(name, earlier)

    async def do_part(name: str) -> None:
        result = await outcome(name)
        if isinstance(result, Part):
            parts[name] = result
        else:
            faults[name] = result
        ended[name].set()

    await together(map(do_part, needs))
    parts_in_order = [parts[name] for name in needs if name in parts]
    faults_in_order = {name: faults[name] for name in needs if name in faults}
    return parts_in_order, faults_in_order


def join(run: ActiveRun, parts: Sequence[Part]) -> Joined:
    """Merge the parts that no other builds on. As in git, the base of each merge is the work that both sides share."""
    if not parts:
        return Joined(run.start)

    @cache
    def merged(names: frozenset[str]) -> tuple[str, set[str]]:
        """Return the tree with the work of these parts, and its conflicts."""
        chosen = [part for part in parts if part.name in names]
        built_on: set[str] = set()
        for part in chosen:
            built_on |= part.start.parts
        tips = [part for part in chosen if part.name not in built_on]

        tree = run.start
        held: frozenset[str] = frozenset()
        conflicts: set[str] = set()
        given_conflicts: set[str] = set()
        for part in tips:
            shared, _ = merged(held & part.start.parts)
            merge = merge_trees(run.store, shared, tree, part.candidate.commit, ("earlier work", part.name))
            tree = merge.tree
            held |= part.start.parts | {part.name}
            conflicts.update(map(os.fsdecode, merge.conflicts))
            given_conflicts.update(part.start.conflicts)
        # A part that was given a conflict has settled it, unless markers remain. A binary file never has any.
        unsettled = {path for path in given_conflicts if run.trees.has_new_markers(run.start, tree, path)}
        return tree, conflicts | unsettled

    names = frozenset(part.name for part in parts)
    tree, conflicts = merged(names)
    return Joined(run.store.commit(tree, "Merged parts", run.start), sorted(conflicts), names)
