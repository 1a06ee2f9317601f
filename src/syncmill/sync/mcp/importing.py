"""Registering the servers that the user has set up in their tools, and following the changes to them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from syncmill.state.database import Database
from syncmill.sync.disk import Disk, Unreadable
from syncmill.sync.mcp.declaration import Declarer, secrets_of
from syncmill.sync.mcp.locations import McpLocation
from syncmill.sync.mcp.permissions import denied_tools
from syncmill.sync.mcp.plan import open_server_file
from syncmill.sync.mcp.record import load_push_record
from syncmill.sync.mcp.registry import Origin, Registry
from syncmill.sync.mcp.restrictions import switched_off_apart
from syncmill.sync.mcp.server import Server, checked, free_name, is_apps_own, is_name
from syncmill.sync.mcp.server_file import ServerEntry
from syncmill.sync.mcp.shapes import fingerprint, own_keys, portable
from syncmill.sync.mcp.steps import VERB, Action, McpStep, side_by_side
from syncmill.sync.mcp.switches import strictest, switch_keys, with_switches
from syncmill.system.problem import Problem, nearest

_GOOSE_BUILT_IN = ("builtin", "platform")


class _Found(NamedTuple):
    """A server in a tool's file."""

    location: McpLocation
    path: str
    name: str
    entry: ServerEntry
    server: Server

    @property
    def is_apps_own(self) -> bool:
        """Whether the tool's app set it up for itself."""
        installed_by_it = tuple(f"{self.location.directory}/{folder}/" for folder in ("plugins", "extensions"))
        return is_apps_own(self.name, self.server) or self.server.command.startswith(installed_by_it)


class Import:
    """One import. The entries that it reads stay the user's. Of several under one name, the first tool's is taken."""

    def __init__(
        self,
        database: Database,
        registry: Registry,
        names: Collection[str] = (),
        passed_over: Collection[tuple[str, str]] = (),
    ) -> None:
        """`names` limits it to those servers. `passed_over` has entries to leave out, each as its tool and name."""
        self._record = load_push_record(database)
        self._registry = registry
        self._names = names
        self._passed_over = passed_over
        self._home = Disk().home
        self._seen: set[str] = set()
        self._steps: list[McpStep] = []
        self.touched: set[str] = set()
        """The registered names that it has added or changed."""
        self.matched: set[str] = set()
        """The registered names for which it has found an entry."""
        self.present: set[tuple[str, str]] = set()
        """Every entry in the files that it has read, wanted or not, as its tool and name."""

    def run(self, locations: Sequence[McpLocation]) -> list[McpStep]:
        """Import from these tools. Raises Problem if one of the names is in none of them."""
        found = [each for location in locations for each in self._read(location)]
        for name in self._names:
            if name not in self._seen:
                near = nearest(name, self._seen)
                hint = f"Did you mean `{near}`?" if near else f"`{VERB} add` registers a new one."
                raise Problem(f"no tool that is read has a server of yours named {name!r}", hint)
        # Changes come first, so that an entry which has yet to follow one is not taken for another server.
        rest = [each for each in found if not self._follow_origin(each)]
        for each in rest:
            self._import(each, found)
        return self._steps

    def _read(self, location: McpLocation) -> Iterator[_Found]:
        if location.dialect.evidence == "snippet":
            return
        for path in location.loaded:
            try:
                entries = open_server_file(location, path, Disk().read(path)).entries
            except Unreadable as error:
                self._steps.append(McpStep("problem", location.name, path, detail=f"it is not read: {error}"))
                continue
            self.present.update((location.name, name) for name in entries)
            # A name that has to be mapped must not take one that needs no mapping.
            for name in sorted(entries, key=lambda name: not is_name(name)):
                if not self._is_wanted(location, path, name, entries[name]):
                    continue
                try:
                    yield _Found(location, path, name, entries[name], _server_of(location, name, entries[name]))
                except (Problem, Unreadable) as error:
                    action: Action = "problem" if self._names else "notice"
                    detail = f"not imported: {error}"
                    if registered := self._imported_as(location.name, name):
                        cure = f"`{VERB} remove {registered}` takes it out of them"
                        detail += f"; the other tools still have it as it was, and {cure}"
                    self._steps.append(McpStep(action, location.name, path, name, detail))

    def _is_wanted(self, location: McpLocation, path: str, name: str, entry: ServerEntry) -> bool:
        """Whether to read an entry. One of ours is read only if the user has changed it, and names it."""
        if entry.get("type") in _GOOSE_BUILT_IN or (location.name, name) in self._passed_over:
            return False
        prints = self._record.entries_in(path).get(name)
        if prints is not None and not (self._names and fingerprint(location.dialect, entry) not in prints):
            return False
        spellings = {name, free_name(name, ()), self._imported_as(location.name, name) or name}
        self._seen |= spellings
        return not self._names or not spellings.isdisjoint(self._names)

    def _imported_as(self, target: str, name: str) -> str | None:
        """The registered name of the server that was imported from this entry."""
        for registered in self._registry.servers:
            origin = (self._registry.handling(registered).origins or {}).get(target)
            if origin and origin.name == name:
                return registered
        return None

    def _follow_origin(self, found: _Found) -> bool:
        """Update a server from the entry that it came from, if that has changed since. Returns whether it did."""
        target = found.location.name
        name = self._imported_as(target, found.name)
        if name is None:
            return False
        self.matched.add(name)
        handling = self._registry.handling(name)
        origin = (handling.origins or {})[target]
        if origin.server == found.server or (target in handling.kept and not self._names):
            return False
        registered = self._registry.servers[name]
        has_moved = origin.server.connection != found.server.connection
        if has_moved and name in self.touched and registered.connection != found.server.connection:
            return False
        self._update(name, found, takes_connection=has_moved)
        return True

    def _import(self, found: _Found, everything: Sequence[_Found]) -> None:
        servers = self._registry.servers
        twin = next((name for name in servers if servers[name].connection == found.server.connection), None)
        known = self._imported_as(found.location.name, found.name)
        name = twin or known or (found.name if found.name in servers else None)
        if name is None:
            self._add(found)
            return
        self.matched.add(name)
        if twin:
            self._update(name, found, takes_connection=False)
        elif self._may_replace(name, found, everything):
            self._update(name, found, takes_connection=True)
        elif found.location.name not in self._registry.handling(name).kept:
            cure = f"`{VERB} import {name} --only {found.location.name}` takes this one"
            detail = f"not imported: a different server has that name in the registry; {cure}"
            registered = servers[name].connection
            holders = [other.location.name for other in everything if other.server.connection == registered]
            holder = next((tool for tool in holders if tool != found.location.name), "registry")
            versions = side_by_side({holder: registered, found.location.name: found.server})
            self._steps.append(McpStep("notice", found.location.name, found.path, name, detail, versions))

    def _may_replace(self, name: str, found: _Found, everything: Sequence[_Found]) -> bool:
        """Whether an entry that differs from the registry's server of its name is the newer one."""
        registered = self._registry.servers[name]
        if name in self.touched or any(each.server.connection == registered.connection for each in everything):
            return False
        if self._names:
            return True
        if registered.slots:
            return secrets_of(registered, found.server, self._home) is not None
        # Where a server came from was not always kept. An entry that differs in its secrets alone is that place.
        handling = self._registry.handling(name)
        if handling.origins is None and found.location.name not in handling.kept:
            return secrets_of(Declarer(self._home).declare(registered), found.server, self._home) is not None
        return False

    def _add(self, found: _Found) -> None:
        if found.is_apps_own and not self._names:
            detail = f"not imported: the app set it up for itself; `{VERB} import {found.name}` takes it all the same"
            self._say("notice", found, found.name, detail)
            return
        name = free_name(found.name, self._registry.servers)
        self._registry.add(name, found.server)
        origins = {found.location.name: Origin(found.name, found.server)}
        self._registry.note(name, origins=origins, is_private=found.is_apps_own)
        self.touched.add(name)
        self.matched.add(name)
        summary = found.server.summary
        self._say("add", found, name, summary if name == found.name else f"{summary}, named {found.name!r} there")
        dialect = found.location.dialect
        left_behind = [key for key in own_keys(dialect, found.entry) if key not in switch_keys(dialect)]
        if left_behind:
            self._say("notice", found, name, f"other tools will not get its {', '.join(left_behind)}")

    def _update(self, name: str, found: _Found, *, takes_connection: bool) -> None:
        """Note an entry as an origin of a server. A tool that any origin has off is off."""
        before = self._registry.servers[name]
        origins = dict(self._registry.handling(name).origins or {})
        allowed_then, denied_then = strictest(origin.server for origin in origins.values())
        if found.name not in self._record.entries_in(found.path):
            origins[found.location.name] = Origin(found.name, found.server)

        after = before.reached_as(found.server) if takes_connection else before
        allowed_now, denied_now = strictest([found.server, *(origin.server for origin in origins.values())])
        # What the origins said before and still say, the user may since have overruled with `add`.
        still_denied = [tool for tool in before.disabled_tools if tool in denied_now or tool not in denied_then]
        newly_denied = [tool for tool in denied_now if tool not in denied_then]
        after = replace(after, disabled_tools=tuple(dict.fromkeys([*still_denied, *newly_denied])))
        if allowed_now != allowed_then:
            limits = [Server(enabled_tools=allowed_now), *([] if before.enabled_tools == allowed_then else [before])]
            after = replace(after, enabled_tools=strictest(limits)[0])
        try:
            self._registry.add(name, after)
        except Problem as problem:
            self._say("problem", found, name, f"not updated: {problem.cause}")
            return
        self._registry.note(name, origins=origins)
        if after != before:
            self._say("update", found, name, after.summary)
        if after.connection != before.connection:
            self.touched.add(name)

    def _say(self, action: Action, found: _Found, name: str, detail: str) -> None:
        self._steps.append(McpStep(action, found.location.name, found.path, name, detail))


def _server_of(location: McpLocation, name: str, entry: ServerEntry) -> Server:
    """Read an entry, with the tools that it or the tool's other settings switch off. Raises Problem or Unreadable."""
    server = portable(location.dialect, entry)
    denied = [*denied_tools(location, name), *switched_off_apart(location, name, server)]
    if "*" in denied:
        raise Problem("it is switched off", "")
    return checked(with_switches(location.dialect, entry, server, denied))
