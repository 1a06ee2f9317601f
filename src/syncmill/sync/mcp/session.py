"""What the verbs of `sync mcp` do, with the registry and the shared folder opened as one."""

from collections.abc import Collection

from msgspec.structs import replace

from syncmill.config.schema import SyncSettings
from syncmill.state.database import Database
from syncmill.sync.disk import Disk
from syncmill.sync.mcp.declaration import filled
from syncmill.sync.mcp.locations import select_locations
from syncmill.sync.mcp.push import Push
from syncmill.sync.mcp.registry import Registry
from syncmill.sync.mcp.shared import SharedServers
from syncmill.sync.mcp.steps import SHARED, VERB, McpStep
from syncmill.sync.targets import chosen
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem, nearest


class ServerSession:
    """The servers as they stand, with the shared folder's changes taken in. With no writer, nothing is changed."""

    def __init__(self, database: Database, writer: SyncWriter | None, settings: SyncSettings) -> None:
        self.disk = Disk()
        """It has seen the registry, the shared folder, and what git's answers rest on."""
        self.database = database
        self._writer = writer
        self._settings = settings
        self.registry = Registry(self.disk)
        self.shared = SharedServers(self.disk, settings, self.registry)

    def save(self) -> list[McpStep]:
        """Write the shared folder and the registry, and return what happened in the folder."""
        steps = self.shared.give_out(self._writer)
        if self._writer:
            self.registry.save(self._writer)
        return steps

    def sync(self) -> list[McpStep]:
        """Bring the shared folder and each chosen tool in line."""
        remarks = self.shared.remarks()
        steps = [*remarks, *self.save()]
        return steps + Push(self.database, self._writer, self.disk).sync(self._settings, self.registry, self.shared)

    def _targets(self) -> list[str]:
        return [location.name for location in select_locations(Disk(), self._settings)]

    def _disputes(self, name: str) -> list[McpStep]:
        """The steps of the chosen tools that do not have the registry's version of a server."""
        steps = Push(self.database, None).sync(self._settings, self.registry, self.shared, just=(name,))
        about_it = [step for step in steps if step.server == name and step.target != SHARED]
        return [step for step in about_it if step.action in ("problem", "kept", "held")]

    def _set_kept(self, name: str, *, add: Collection[str] = (), remove: Collection[str] = ()) -> None:
        kept = {*self.registry.handling(name).kept, *add}.difference(remove)
        self.registry.note(name, kept=tuple(sorted(kept)))

    def keep(self, name: str) -> list[McpStep]:
        """Remember that the user keeps their own version: this machine's, or else each chosen tool's."""
        self.registry.named(name)
        if name in self.shared.conflicts:
            self.registry.note(name, is_private=True)
            self._set_kept(name, add=[SHARED])
            return [McpStep("kept", SHARED, self.shared.path(name), name, "this machine keeps its own")]
        disputes = self._disputes(name)
        if not disputes:
            raise Problem(f"no chosen tool has a version of {name} of its own", f"`{VERB} list` shows how it stands.")
        self._set_kept(name, add=[step.target for step in disputes])
        return [replace(step, action="kept", detail="it stays as you have it") for step in disputes]

    def unkeep(self, name: str) -> list[McpStep]:
        """Take a `keep` back."""
        self.registry.named(name)
        asked = self._targets() if self._settings.only else [SHARED, *self._targets()]
        targets = [target for target in self.registry.handling(name).kept if target in asked]
        if not targets:
            raise Problem(f"you keep no version of {name} of your own", f"`{VERB} list` shows how it stands.")
        self._set_kept(name, remove=targets)
        if SHARED in targets:
            self.registry.note(name, is_private=False, declared=None)
            if name in self.shared.declared:
                self.shared.conflicts.add(name)
        return [McpStep("notice", target, "", name, "yours is no longer kept") for target in targets]

    def take(self, name: str) -> list[McpStep]:
        """Put the shared version in the place of this machine's, or else the registry's in that of each tool's."""
        self.registry.named(name)
        is_apart = name in self.shared.declared and not self.shared.follows(name)
        if name in self.shared.conflicts or (is_apart and not self._settings.only):
            self.shared.take(name)
            self._set_kept(name, remove=[SHARED])
            detail = f"in place of this machine's own; `{VERB} sync` passes it on"
            return [McpStep("update", SHARED, self.shared.path(name), name, detail)]
        targets = tuple(dict.fromkeys(step.target for step in self._disputes(name)))
        if not targets:
            raise Problem(f"no chosen tool has a version of {name} of its own", f"`{VERB} list` shows how it stands.")
        self._set_kept(name, remove=targets)
        settings = replace(self._settings, only=targets)
        return Push(self.database, self._writer).sync(settings, self.registry, self.shared, just=(name,), taking=name)

    def untake(self, name: str) -> list[McpStep]:
        """Put back what a `take` replaced."""
        steps = Push(self.database, self._writer).give_back(self._targets(), name)
        own = self.registry.handling(name).set_aside
        if own and not steps:
            self.registry.add(name, own)
            self.registry.note(name, set_aside=None, declared=None, is_news=False)
            if name in self.shared.declared:
                self.shared.conflicts.add(name)
            steps.append(McpStep("update", SHARED, "", name, "this machine's own is back"))
        if not steps:
            raise Problem(f"`take` has replaced no version of {name}", f"`{VERB} list` shows how it stands.")
        return steps

    def slots(self, name: str, slot: str | None) -> list[str]:
        """The secrets of a server to ask for: the one that is named, or those that it lacks, or else all."""
        server = self.registry.named(name)
        declared = self.registry.handling(name).declared if self.shared.follows(name) else None
        every = (declared or server).slots
        if not every:
            raise Problem(f"{name} has no secret that each machine gives", f"`{VERB} add {name} ...` replaces it.")
        if slot and slot not in every:
            raise Problem(f"{name} has no secret named {slot!r}", f"Did you mean `{nearest(slot, every)}`?")
        return [slot] if slot else server.slots or every

    def give_secrets(self, name: str, given: dict[str, str]) -> None:
        handling = self.registry.handling(name)
        secrets = handling.secrets | given
        declared = handling.declared if self.shared.follows(name) else None
        self.registry.add(name, filled(declared or self.registry.named(name), secrets, Disk().home))
        self.registry.note(name, secrets=secrets)


def protect(writer: SyncWriter, settings: SyncSettings, disk: Disk) -> list[str]:
    """Take our private entries out of the files that git can take, change no other, and return notices.

    A plain `sync` does this, so that it waits for no `mcp sync` after an upgrade or once a file has come under git.
    `disk` is given what git's answers rest on, for the stamp to watch.
    """
    steps = []
    try:
        exposed = Push(writer.database, None, disk).exposed()
        push = Push(writer.database, writer)
        for target in sorted(chosen(settings, exposed)):
            session = ServerSession(writer.database, writer, settings)
            one_tool = replace(settings, only=(target,))
            steps += push.sync(one_tool, session.registry, session.shared, just=exposed[target])
    except Problem as problem:
        return [f"the MCP servers are not checked: {problem.cause}"]
    said = [replace(step, detail="taken out") if step.action == "remove" else step for step in steps]
    return [step.about(Disk()) for step in said if step.action != "ok"]
