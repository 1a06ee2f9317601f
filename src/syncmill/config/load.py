"""Merging the environment, the repository's file and the user's file over the defaults."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

import msgspec

from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.integration import check_integration, loosened
from syncmill.config.keys import AGENT_SYNC_VARIABLES, INERT, USER_ONLY
from syncmill.config.schema import Settings
from syncmill.system import commandline
from syncmill.system.places import config_file
from syncmill.system.problem import Problem, nearest

FILE_NAME = "syncmill.toml"
_PREFIX = "SYNCMILL_"
_MAX_BYTES = 1 << 20
_SEE_EXAMPLE = "syncmill.toml.example shows every setting."

Table = dict[str, Any]


class Loaded(NamedTuple):
    settings: Settings
    files: list[Path]
    notices: list[str]
    """For every command to show."""
    inert: list[str]
    """Keys with no meaning here, for `doctor` to show."""
    unvouched: list[str]
    """Agents whose program the repository chose, though the user requires a preflight, which goes by their names."""


def load(root: Path | None) -> Loaded:
    loaded = Loaded(Settings(), [], [], [], [])
    merged: Table = {}
    users_own: Table = {}
    for path in filter(None, (Path(config_file()), root and root / FILE_NAME)):
        if path.exists():
            loaded.files.append(path)
            table = _Source(str(path), str(path) == config_file(), loaded).sift(read_toml(path), Settings)
            _convert(table, str(path), strict=True)
            merged = _merge(merged, table)
            users_own = table if str(path) == config_file() else users_own
    for variable, table in _from_environment(merged):
        table = _Source(variable, True, loaded).sift(table, Settings)
        _convert(table, variable)
        merged, users_own = _merge(merged, table), _merge(users_own, table)
    merged = _with_required_integrations(merged, users_own, loaded)
    _anchor_programs(merged, root or Path.cwd())
    settings = _convert(merged, "the settings") if merged else loaded.settings
    _check_together(settings)
    loaded.notices.extend(_replaced_tables(settings, merged))
    check_integration(settings.integration)
    return loaded._replace(settings=settings)


def _with_required_integrations(merged: Table, users_own: Table, loaded: Loaded) -> Table:
    """A repository may tighten a preflight or an audit that the user has switched on, and nothing else."""
    if "integration" not in users_own or users_own == merged:
        return merged
    required, wanted = (_convert(each, "the settings") for each in (users_own, merged))
    for table, key in loosened(required.integration, wanted.integration):
        loaded.notices.append(
            f"{loaded.files[-1]}: `integration.{table}.{key}` is ignored here; it could loosen your own settings"
        )
        merged["integration"][table][key] = getattr(getattr(required.integration, table), key)
    if required.integration.toolgraph.is_on:
        own, both = (
            {name: (table.driver, table.command, table.acp) for name, table in each.agent_tables().items()}
            for each in (required, wanted)
        )
        loaded.unvouched.extend(name for name in both if both[name] != own.get(name))
    return merged


def _replaced_tables(settings: Settings, merged: Table) -> Iterator[str]:
    """A notice for each built-in agent's table that runs ignore, since an `[agents.NAME]` takes its place."""
    for name in BUILT_IN_AGENTS:
        if name in settings.agents and table_name(name) in merged:
            yield f"[agents.{name}] takes the place of the built-in agent, so runs ignore [{table_name(name)}]"


def _anchor_programs(merged: Table, root: Path) -> None:
    """An agent's program given by a relative path is the one in the checkout."""
    built_in = (merged.get(table_name(name), {}) for name in BUILT_IN_AGENTS)
    for table in (*built_in, *merged.get("agents", {}).values()):
        for argv in (table.get("command"), table.get("acp")):
            if argv and "/" in argv[0]:
                argv[0] = str(root / os.path.expanduser(argv[0]))


def read_toml(path: Path) -> Table:
    import tomllib

    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise Problem(f"{path} is not a file of at most 1 MiB", "Replace it with a settings file.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text", "Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise Problem(f"{path} is not valid TOML: {error}", f"Correct it; {_SEE_EXAMPLE}") from None


class _Source(NamedTuple):
    name: str
    trusted: bool
    loaded: Loaded

    def sift(self, table: Table, shape: Any, prefix: str = "") -> Table:
        """Keep the keys that take effect, note those that do not, and refuse the unknown."""
        if shape is Any:
            return table
        if get_origin(shape) is dict:
            fields = dict.fromkeys(table, get_args(shape)[1])
        else:
            fields = _field_types(shape)
        inert = {key.removeprefix(prefix).partition(".")[0] for key in INERT if key.startswith(prefix)}
        kept = {}
        for key, value in table.items():
            dotted = prefix + key
            if dotted in USER_ONLY and not self.trusted:
                if value != ".":
                    self.loaded.notices.append(
                        f"{self.name}: `{dotted}` is ignored here; it belongs in {config_file()}"
                    )
            elif dotted in INERT:
                self.loaded.inert.append(f"{dotted} ({self.name})")
            elif key in fields:
                kept[key] = self.sift(value, fields[key], f"{dotted}.") if isinstance(value, dict) else value
            elif key in inert and isinstance(value, dict):
                self.sift(value, None, f"{dotted}.")
            elif closest := nearest(key, {*fields, *inert}):
                raise Problem(f"{self.name}: unknown key `{dotted}`", f"Did you mean `{prefix}{closest}`?")
            else:
                raise Problem(f"{self.name}: `{prefix[:-1]}` is not a table", _SEE_EXAMPLE)
        return kept


def _field_types(shape: Any) -> dict[str, Any]:
    """The type of each field of a table, inherited ones included. It is empty for what is no table."""
    types: dict[str, Any] = {}
    for base in getattr(shape, "__mro__", ()):
        types |= getattr(base, "__annotations__", {})
    return {name: types[name] for name in getattr(shape, "__struct_fields__", ())}


def _from_environment(files: Table) -> Iterator[tuple[str, Table]]:
    for variable, key in AGENT_SYNC_VARIABLES.items():
        if text := os.environ.get(variable):
            yield variable, {"sync": {key: comma_list(text) if key.endswith(("only", "skip", "models")) else text}}
    for variable, text in sorted(os.environ.items()):
        keys = variable.removeprefix(_PREFIX).lower().split("__")
        # Names like SYNCMILL_HOME are no settings, so only one with a table in it can be a typo.
        if not variable.startswith(_PREFIX) or not text:
            continue
        if len(keys) == 1 and keys[0] not in {*Settings.__struct_fields__, *INERT}:
            continue
        value: Any = text
        if text.startswith(("[", "{")):
            try:
                value = msgspec.json.decode(text)
            except ValueError as error:
                raise Problem(f"{variable}: {error}", """Write a list as JSON: '["a", "b"]'.""") from None
        yield variable, _nest(keys, value, files)


def comma_list(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _nest(keys: list[str], value: Any, known: Any) -> Any:
    if not keys:
        return value
    # A variable cannot hold a hyphen or a small letter, which the name of an agent or a team may.
    known = known if isinstance(known, dict) else {}
    key = next((name for name in known if name.lower().replace("-", "_") == keys[0]), keys[0])
    return {key: _nest(keys[1:], value, known.get(key))}


def _merge(lower: Table, upper: Table) -> Table:
    both = {key for key in upper if isinstance(upper[key], dict) and isinstance(lower.get(key), dict)}
    return lower | upper | {key: _merge(lower[key], upper[key]) for key in both}


def _convert(table: Table, source: str, *, strict: bool = False) -> Settings:
    try:
        return msgspec.convert(table, Settings, strict=strict)
    except msgspec.ValidationError as error:
        complaint = str(error).replace("`$.", "`").replace(" - at ", " at ")
        hint = """Write a list as ["a", "b"].""" if "Expected `array" in complaint else _SEE_EXAMPLE
        if "^(/|~" in complaint:
            complaint, hint = f"a path is relative at {complaint.rpartition(' at ')[2]}", "Start it with `/` or `~/`."
        raise Problem(f"{source}: {complaint}", hint) from None


def check_command(command: str) -> None:
    """Refuse a gate or set-up command that cannot run without a shell."""
    try:
        commandline.split(command)
    except ValueError as error:
        raise Problem(
            f"cannot run `{command}`: {error}",
            "Commands run without a shell: list them one by one, or write `sh -c '...'`.",
        ) from None


def check_report_path(pattern: str | None) -> None:
    """Refuse a `gate.report` that is no pattern for files in the repository."""
    if pattern is None:
        return
    parts = Path(pattern).parts
    is_outside = pattern.startswith(("/", "~")) or ".." in parts
    if not parts or is_outside or "\0" in pattern or any("**" in part and part != "**" for part in parts):
        raise Problem(
            f"`gate.report` cannot be {pattern!r}", 'Give a path from the repository\'s root, such as "reports/*.xml".'
        )


def _check_together(settings: Settings) -> None:
    for name, agent in settings.agents.items():
        names_a_program = agent.command or agent.driver or agent.acp
        if name in BUILT_IN_AGENTS and not names_a_program:
            raise Problem(f"`{name}` is a built-in agent", f"Put its settings under [{table_name(name)}].")
        if not re.fullmatch(r"\w[\w.-]{0,39}", name):
            raise Problem(f"{name!r} cannot name an agent", "Use up to 40 letters, digits, dots and hyphens.")
        if not names_a_program:
            raise Problem(f"[agents.{name}] says nothing to run", "Give it a `command`, a `driver` or `acp`.")
        if agent.acp and (agent.command or agent.driver):
            raise Problem(f"[agents.{name}] has `acp` and another way to run", "Keep only one of them.")
    check_report_path(settings.gate.report)
    for name, team in settings.teams.items():
        if not team.agents:
            raise Problem(f"[teams.{name}] has no agents", 'Give it some: `agents = ["claude", "codex"]`.')
    if settings.sync.source and not settings.sync.source.startswith(("~", "/")):
        raise Problem(f"the canon's path, {settings.sync.source}, is relative", "Start it with `/` or `~/`.")
    for name, target in settings.sync.targets.items():
        if not target.directory.startswith(("~", "/")) or name in ("canon", "git", "notes"):
            raise Problem(
                f"[sync.targets.{name}] cannot be used", 'Give it a name of its own, and `directory = "~/..."`.'
            )
    goals = Counter(goal for team in settings.teams.values() for goal in set(team.goals))
    if shared := next((goal for goal, owners in goals.items() if owners > 1), None):
        raise Problem(f"two teams own the goal {shared!r}", "Keep it in the `goals` of only one.")
    for command in (*settings.gate.commands, *settings.workspace.setup):
        check_command(command)
