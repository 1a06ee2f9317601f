"""Merging the environment, the repository's file and the user's file over the defaults."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from syncmill.config.drivers import BUILT_IN_AGENTS, table_name
from syncmill.config.integration import check_integration, loosened
from syncmill.config.keys import AGENT_SYNC_VARIABLES, INERT
from syncmill.config.programs import with_programs_marked
from syncmill.config.schema import AgentSettings, Settings
from syncmill.config.sensitive import INCLUDE_FILE, Sensitive, sensitive_includes, sensitive_settings
from syncmill.config.sifting import SEE_EXAMPLE, SettingsSource, Table
from syncmill.system import commandline
from syncmill.system.places import config_file
from syncmill.system.problem import Problem
from syncmill.system.regex import regex
from syncmill.system.text import one_line

FILE_NAME = "syncmill.toml"
_PREFIX = "SYNCMILL_"
_MAX_BYTES = 1 << 20
_LONG_DOTTED_KEY = regex(r"""^[ \t\[]*+(?:[\w"' \t-]++\.){100}""", re.MULTILINE)


class Loaded(NamedTuple):
    """The settings, with the files that they came from and what there is to say of them."""

    settings: Settings
    files: list[Path]
    notices: list[str]
    """For every command to show."""
    inert: list[str]
    """Keys with no meaning here, for `doctor` to show."""
    unvouched: list[str]
    """Agents whose program the repository chose, though the user requires a preflight, which goes by their names."""
    sensitive: Sensitive
    """What the repository sets that takes effect only once the user has approved it."""
    include_lines: Sequence[str] = ()
    """The lines of the checkout's `.worktreeinclude`."""


def load(root: Path | None) -> Loaded:
    """Read the settings for the checkout at `root`, or only the user's if there is none."""
    tables = _users_file()
    if root and (root / FILE_NAME).exists():
        tables[root / FILE_NAME] = read_toml(root / FILE_NAME)
    loaded = _combine(tables, root or Path.cwd())
    if root and os.path.isfile(root / INCLUDE_FILE) and os.access(root / INCLUDE_FILE, os.R_OK):
        loaded = loaded._replace(include_lines=_lines((root / INCLUDE_FILE).read_bytes()))
        loaded.sensitive.update(sensitive_includes(loaded.include_lines))
    return loaded


def sensitive_in(name: str, content: bytes) -> Sensitive:
    """Return what would need approval if a repository's `syncmill.toml` or `.worktreeinclude` had this content."""
    if name == INCLUDE_FILE:
        return sensitive_includes(_lines(content))
    path = Path(name)
    return _combine(_users_file() | {path: _parse(content.decode("utf-8-sig"), path)}, Path()).sensitive


def _lines(content: bytes) -> list[str]:
    return content.decode("utf-8-sig", errors="surrogateescape").splitlines()


def _users_file() -> dict[Path, Table]:
    path = Path(config_file())
    return {path: read_toml(path)} if path.exists() else {}


def _combine(tables: dict[Path, Table], root: Path) -> Loaded:
    """Lay the files' tables over the defaults, and the environment over those."""
    loaded = Loaded(Settings(), list(tables), [], [], [], {})
    merged: Table = {}
    users_own: Table = {}
    for path, written in tables.items():
        is_users_own = str(path) == config_file()
        table = SettingsSource(str(path), is_users_own, loaded.notices, loaded.inert).sift(written, Settings)
        _convert(table, str(path), strict=True)
        merged = _merge(merged, table)
        if is_users_own:
            users_own = table
    for variable, table in _from_environment(merged):
        table = SettingsSource(variable, True, loaded.notices, loaded.inert).sift(table, Settings)
        _convert(table, variable)
        merged = _merge(merged, table)
        users_own = _merge(users_own, table)
    merged = _with_required_integrations(merged, users_own, loaded)
    if merged != users_own:
        # Before paths are anchored, so that all worktrees share an approval.
        wanted = _convert(merged, "the settings")
        loaded.sensitive.update(sensitive_settings(wanted, _convert(users_own, "the settings")))
    _anchor_programs(merged, root)
    _anchor_programs(users_own, root)
    settings = _convert(merged, "the settings") if merged else loaded.settings
    _check_together(settings)
    loaded.notices.extend(_replaced_tables(settings, merged))
    check_integration(settings.integration)
    if merged != users_own:
        settings = with_programs_marked(settings, _convert(users_own, "the settings"))
    return loaded._replace(settings=settings)


def _with_required_integrations(merged: Table, users_own: Table, loaded: Loaded) -> Table:
    """Take back what a repository has loosened in a preflight or an audit that the user has switched on."""
    if "integration" not in users_own or users_own == merged:
        return merged
    required = _convert(users_own, "the settings")
    wanted = _convert(merged, "the settings")
    for table, key in loosened(required.integration, wanted.integration):
        loaded.notices.append(
            f"{loaded.files[-1]}: `integration.{table}.{key}` is ignored here; it could loosen your own settings"
        )
        merged["integration"][table][key] = getattr(getattr(required.integration, table), key)
    if required.integration.toolgraph.is_on:
        users_programs = _programs(required)
        for name, program in _programs(wanted).items():
            if program != users_programs.get(name):
                loaded.unvouched.append(name)
    return merged


def _programs(settings: Settings) -> dict[str, object]:
    """Map each agent to the settings that choose its program."""
    return {name: (table.driver, table.command, table.acp) for name, table in settings.agent_tables().items()}


def _replaced_tables(settings: Settings, merged: Table) -> Iterator[str]:
    """Yield a notice for each built-in agent's table that runs ignore, since an `[agents.NAME]` takes its place."""
    for name in BUILT_IN_AGENTS:
        if name in settings.agents and table_name(name) in merged:
            yield f"[agents.{name}] takes the place of the built-in agent, so runs ignore [{table_name(name)}]"


def _anchor_programs(merged: Table, root: Path) -> None:
    """Make each agent's program that has a relative path the one in the checkout."""
    built_in = (merged.get(table_name(name), {}) for name in BUILT_IN_AGENTS)
    for table in (*built_in, *merged.get("agents", {}).values()):
        for argv in (table.get("command"), table.get("acp")):
            if argv and "/" in argv[0]:
                argv[0] = str(root / os.path.expanduser(argv[0]))


def read_toml(path: Path) -> Table:
    """Read a settings file, or refuse it with the reason."""
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise Problem(f"{path} is not a file of at most 1 MiB", "Replace it with a settings file.")
    try:
        return _parse(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text", "Save it again as UTF-8.") from None


def _parse(text: str, path: Path) -> Table:
    import tomllib

    too_deep = Problem(f"{path} nests its lists or tables too deeply", f"Correct it; {SEE_EXAMPLE}")
    # The parser takes time and memory by the square of a dotted key's length.
    if _LONG_DOTTED_KEY.search(text):
        raise too_deep
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:  # a number with thousands of digits is no TOMLDecodeError
        raise Problem(f"{path} is not valid TOML: {one_line(str(error))}", f"Correct it; {SEE_EXAMPLE}") from None


def _from_environment(files: Table) -> Iterator[tuple[str, Table]]:
    """Yield each variable that holds a setting, with that setting as a table. `files` has the names in use."""
    for variable, key in AGENT_SYNC_VARIABLES.items():
        text = os.environ.get(variable)
        if text:
            is_list = key.endswith(("only", "skip", "models"))
            yield variable, {"sync": {key: comma_list(text) if is_list else text}}
    for variable, text in sorted(os.environ.items()):
        if not variable.startswith(_PREFIX) or not text:
            continue
        keys = variable.removeprefix(_PREFIX).lower().split("__")
        # Names like SYNCMILL_HOME and SYNCMILL_DEBUG are no settings, so only one with a table in it can be a typo.
        if len(keys) == 1 and keys[0] not in {*Settings.__struct_fields__, *INERT}:
            continue
        value: Any = text
        if text.startswith(("[", "{")):
            try:
                value = msgspec.json.decode(text)
            except (ValueError, RecursionError) as error:
                raise Problem(f"{variable}: {error}", """Write a list as JSON: '["a", "b"]'.""") from None
        yield variable, _nest(keys, value, files)


def comma_list(text: str) -> list[str]:
    """Split a text at commas and spaces."""
    return text.replace(",", " ").split()


def _nest(keys: list[str], value: Any, known: Any) -> Any:
    """Put a value in nested tables under these keys, each spelled as the `known` tables have it."""
    if not keys:
        return value
    # A variable cannot hold a hyphen or a small letter, which the name of an agent or a team may.
    known = known if isinstance(known, dict) else {}
    key = next((name for name in known if name.lower().replace("-", "_") == keys[0]), keys[0])
    return {key: _nest(keys[1:], value, known.get(key))}


def _merge(lower: Table, upper: Table) -> Table:
    """Lay one table over another, key by key at every depth."""
    merged = lower | upper
    for key, value in upper.items():
        if isinstance(value, dict) and isinstance(lower.get(key), dict):
            merged[key] = _merge(lower[key], value)
    return merged


def _convert(table: Table, source: str, *, strict: bool = False) -> Settings:
    """Check a table against the schema. Without `strict`, a text may stand for a number or a switch."""
    try:
        return msgspec.convert(table, Settings, strict=strict)
    except msgspec.ValidationError as error:
        complaint = str(error).replace("`$.", "`").replace(" - at ", " at ")
        hint = """Write a list as ["a", "b"].""" if "Expected `array" in complaint else SEE_EXAMPLE
        if "^(/|~" in complaint:
            key = complaint.rpartition(" at ")[2]
            complaint = f"a path is relative at {key}"
            hint = "Start it with `/` or `~/`."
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
    misuses_stars = any("**" in part and part != "**" for part in parts)
    if not parts or is_outside or misuses_stars or "\0" in pattern:
        raise Problem(
            f"`gate.report` cannot be {pattern!r}", 'Give a path from the repository\'s root, such as "reports/*.xml".'
        )


def _check_agent(name: str, agent: AgentSettings) -> None:
    """Refuse an `[agents.NAME]` that has a bad name, or not exactly one way to run."""
    names_a_program = agent.command or agent.driver or agent.acp
    if name in BUILT_IN_AGENTS and not names_a_program:
        raise Problem(f"`{name}` is a built-in agent", f"Put its settings under [{table_name(name)}].")
    if not re.fullmatch(r"\w[\w.-]{0,39}", name):
        raise Problem(f"{name!r} cannot name an agent", "Use up to 40 letters, digits, dots and hyphens.")
    if not names_a_program:
        raise Problem(f"[agents.{name}] says nothing to run", "Give it a `command`, a `driver` or `acp`.")
    if agent.acp and (agent.command or agent.driver):
        raise Problem(f"[agents.{name}] has `acp` and another way to run", "Keep only one of them.")


def _check_together(settings: Settings) -> None:
    """Refuse what the types alone let through, once every source is merged."""
    for name, agent in settings.agents.items():
        _check_agent(name, agent)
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
    owners: Counter[str] = Counter()
    for team in settings.teams.values():
        owners.update(set(team.goals))
    shared = [goal for goal, number in owners.items() if goal and number > 1]
    if shared:
        raise Problem(f"two teams own the goal {shared[0]!r}", "Keep it in the `goals` of only one.")
    for command in (*settings.gate.commands, *settings.workspace.setup):
        check_command(command)
