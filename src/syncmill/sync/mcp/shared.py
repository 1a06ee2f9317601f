"""The servers in the shared folder, one TOML file each, kept in step with this machine's registry."""

import os
import re
import tomllib
from typing import Any

import msgspec

from syncmill.config.schema import SyncSettings
from syncmill.sync.disk import Disk, Unreadable, decode
from syncmill.sync.mcp.declaration import Declarer, filled, looks_secret, secrets_of
from syncmill.sync.mcp.registry import Registry
from syncmill.sync.mcp.server import Server, checked, is_apps_own
from syncmill.sync.mcp.steps import SHARED, VERB, Action, McpStep
from syncmill.sync.sharing.folder import shared_folder
from syncmill.sync.writer import SyncWriter
from syncmill.system.problem import Problem


class SharedServers:
    """Takes the folder's changes into the registry when it is made, and writes the registry's with `give_out`.

    The registry remembers what each file last said, and so can tell which side has changed.
    """

    def __init__(self, disk: Disk, settings: SyncSettings, registry: Registry) -> None:
        self._disk = disk
        self._registry = registry
        root = shared_folder(disk, settings, "servers")
        self.folder = f"{root}/servers" if root else ""
        self.declared: dict[str, Server] = {}
        """What each file says."""
        self.conflicts: set[str] = set()
        """The names of which the folder and the registry each have their own version."""
        self._contents: dict[str, bytes] = {}
        self._removed: set[str] = set()
        self._unreadable: dict[str, str] = {}
        self._steps: list[McpStep] = []
        if self.folder:
            self._take_in()

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}.toml"

    def follows(self, name: str) -> bool:
        """Whether this machine's server of that name is the folder's."""
        is_apart = self._registry.handling(name).is_private or name in self.conflicts
        return name in self.declared and not is_apart

    def _take_in(self) -> None:
        if os.path.lexists(self.folder) and not os.access(f"{self.folder}/.", os.R_OK):
            raise Problem(f"{self.folder} cannot be read", "Make it a folder that you can read.")
        for path in self._disk.find(self.folder, "*.toml"):
            name = os.path.basename(path).removesuffix(".toml")
            try:
                self._contents[name] = self._disk.read(path) or b""
                self.declared[name] = _parse(self._contents[name])
                self._follow(name)
            except (Unreadable, Problem) as error:
                self.declared.pop(name, None)
                self._unreadable[name] = str(error)
        for name in list(self._registry.servers):
            is_gone = name not in self.declared and name not in self._unreadable
            if is_gone and self._last_seen(name) and self._own_version(name) == self._last_seen(name):
                self._registry.withdraw(name)
                self._say("notice", name, "it has left the shared folder, so it is unregistered here too")

    def _last_seen(self, name: str) -> Server | None:
        handling = self._registry.handling(name)
        return handling.declared if handling.folder == self.folder and not handling.is_private else None

    def _own_version(self, name: str) -> Server:
        """The registry's server as its file would say it."""
        earlier = self._last_seen(name) or self.declared.get(name)
        declarer = Declarer(self._disk.home, earlier, self._registry.handling(name).secrets)
        return declarer.declare(self._registry.servers[name])

    def _follow(self, name: str) -> None:
        """Take in one file, unless the registry has a version of its own."""
        registry = self._registry
        theirs = self.declared[name]
        last_seen = self._last_seen(name)
        if registry.handling(name).is_private or (theirs == last_seen and name in registry.servers):
            return
        if name not in registry.servers or self._own_version(name) == last_seen:
            self._adopt(name)
        elif self._own_version(name) == theirs:
            self._agree(name, theirs)
        elif not last_seen and self._is_same_but_unrestricted(name):
            self._agree(name, theirs)
            self._adopt(name)
        else:
            self.conflicts.add(name)

    def _is_same_but_unrestricted(self, name: str) -> bool:
        """Whether the file only adds a choice of targets or tools to the registry's server."""
        own = self._own_version(name)
        return own == self.declared[name].connection

    def _adopt(self, name: str) -> None:
        theirs = self.declared[name]
        secrets = self._secrets(name)
        is_new = name not in self._registry.servers
        self._registry.add(name, filled(theirs, secrets, self._disk.home))
        self._registry.note(name, folder=self.folder, declared=theirs, secrets=secrets, is_news=True)
        if is_new:
            self._registry.note(name, origins={})

    def _secrets(self, name: str) -> dict[str, str]:
        """Every secret that this machine knows for a server, by its slot."""
        handling = self._registry.handling(name)
        server = self._registry.servers.get(name)
        found = secrets_of(handling.declared, server, self._disk.home) if handling.declared and server else None
        return handling.secrets | (found or {})

    def _agree(self, name: str, declared: Server) -> None:
        """Note that the file and the registry say the same."""
        self._registry.note(name, folder=self.folder, declared=declared)
        self._registry.note(name, secrets=self._secrets(name))

    def overrule(self, name: str) -> None:
        """Let the registry's version replace the file's."""
        if name in self.conflicts:
            self.conflicts.remove(name)
            self._registry.note(name, folder=self.folder, declared=self.declared[name])

    def set_private(self, name: str, *, is_private: bool) -> None:
        """Part this machine's server from the folder, whose file stays for the others, or let it replace that file."""
        self._registry.note(name, is_private=is_private)
        self.conflicts.discard(name)
        if not is_private:
            self._registry.note(name, folder=self.folder, declared=self.declared.get(name))

    def take(self, name: str) -> None:
        """Let the file's version replace the registry's, with the secrets that have the same place in both."""
        own = self._registry.servers[name]
        self._agree(name, Declarer(self._disk.home).declare(own))
        self._registry.note(name, is_private=False, set_aside=own)
        self.conflicts.discard(name)
        self._adopt(name)

    def remove(self, name: str) -> None:
        """Unregister a server, on every machine if it is the folder's."""
        if name in self._unreadable:
            raise Problem(f"{self.path(name)} cannot be read: {self._unreadable[name]}", "Mend or delete it first.")
        if self.follows(name):
            self._removed.add(name)
        self.conflicts.discard(name)
        self._registry.remove(name)

    def give_out(self, writer: SyncWriter | None) -> list[McpStep]:
        """Write the registry's changes into the folder, and return all that there is to say of it.

        With no writer, it only says what it would do.
        """
        if not self.folder:
            return []
        for name in sorted(self._removed):
            self._write(writer, name, None)
        self._removed.clear()
        for name, server in self._registry.servers.items():
            handling = self._registry.handling(name)
            stays_here = handling.is_private or (is_apps_own(name, server) and not handling.folder)
            if not (stays_here or name in self.conflicts or name in self._unreadable):
                self._write(writer, name, self._own_version(name))
        steps, self._steps = self._steps, []
        return steps

    def _write(self, writer: SyncWriter | None, name: str, declared: Server | None) -> None:
        before = self.declared.get(name)
        if declared != before:
            old = self._contents.get(name)
            new = _edited(old, before, declared) if declared else None
            if writer:
                try:
                    writer.replace(self.path(name), old, new)
                except (Problem, OSError) as error:
                    raise Problem(
                        f"{self.path(name)} cannot be written: {error}", "Mend that, and try again."
                    ) from None
            if declared is None:
                del self.declared[name]
                self._say("remove", name)
                return
            self.declared[name] = declared
            self._contents[name] = new or b""
            left_out = f"without {', '.join(declared.slots)}, which each machine gives" if declared.slots else ""
            self._say("update" if before else "add", name, left_out)
        if declared:
            self._agree(name, declared)

    def remarks(self) -> list[McpStep]:
        """Say which servers have come from the folder, once, and what is wrong with it."""
        for name, server in self._registry.servers.items():
            if self._registry.handling(name).is_news:
                self._say("notice", name, f"came from the shared folder: {server.summary}")
                self._registry.note(name, is_news=False)
        for name, declared in self.declared.items():
            if looks_secret(declared):
                cure = "put {secret:NAME} in its place, and rotate it if it was ever committed"
                self._say("notice", name, f"it seems to hold a secret; {cure}")
        for name, cause in self._unreadable.items():
            self._say("problem", name, f"it is not read: {cause}")
        for name in sorted(self.conflicts):
            cures = f"`{VERB} keep {name}` keeps it here, and `take {name}` takes the shared one"
            self._say("problem", name, f"this machine has a different server of that name; {cures}")
        steps, self._steps = self._steps, []
        return steps

    def _say(self, action: Action, name: str, detail: str = "") -> None:
        self._steps.append(McpStep(action, SHARED, self.path(name), name, detail))


def _parse(content: bytes) -> Server:
    """Read a server's file. Raises Unreadable or Problem, without quoting a value."""
    text = decode(content).removeprefix("\ufeff")
    if re.search(r"(?m)^<{7} ", text):
        raise Unreadable("it is in the middle of a merge")
    try:
        data = tomllib.loads(text)
        for key in ("env", "headers"):
            if isinstance(data.get(key), dict):
                data[key] = {name: _as_text(value) for name, value in data[key].items()}
        if isinstance(data.get("args"), list):
            data["args"] = [_as_text(value) for value in data["args"]]
        server = msgspec.convert(data, Server)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise Unreadable(str(error)) from None
    return checked(server)


def _as_text(value: Any) -> Any:
    """Take `8080` and `true` for the text that a person means by them."""
    return str(value).lower() if isinstance(value, int) else value


def _edited(content: bytes | None, before: Server | None, after: Server) -> bytes:
    """Change in a server's file just the keys that differ, so that comments stay and git can merge the rest."""
    import tomlkit

    text = decode(content or b"").removeprefix("\ufeff")
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    _change(document, msgspec.to_builtins(before) if before else {}, msgspec.to_builtins(after))
    edited = tomlkit.dumps(document)
    return (edited.replace("\n", "\r\n") if "\r\n" in text else edited).encode()


def _change(table: Any, before: dict[str, Any], after: dict[str, Any]) -> None:
    for key in before.keys() - after.keys():
        del table[key]
    # A table comes after the plain keys.
    for key in sorted(after, key=lambda key: isinstance(after[key], dict)):
        value = after[key]
        if isinstance(value, dict) and key in before:
            _change(table[key], before[key], value)
        elif value != before.get(key):
            table[key] = list(value) if isinstance(value, tuple) else value
