"""What the settings and variables of the tools other than Claude say about their instructions and memory."""

import os
from dataclasses import replace

from syncmill.sync.targets.configured.reader import SettingsReader, alternatives, setting, strings
from syncmill.sync.targets.configured.setup import InlineText, MemoryPlace, Setup
from syncmill.sync.targets.description import Channel

_PI_FILES = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")


def follow_codex(reader: SettingsReader, setup: Setup) -> Setup:
    """Codex loads two settings beside its AGENTS.md, and has a second version of its memories."""
    file = f"{setup.directory}/config.toml"
    settings = reader.load(file)
    text = setting(settings, "developer_instructions", str)
    setup = replace(
        setup,
        inline=InlineText(file, "developer_instructions", text) if text else None,
        system_prompt=reader.path(setting(settings, "model_instructions_file", str), setup.directory),
    )
    switches = [setting(settings, key, bool) for key in ("features.memories", "memories.use_memories")]
    if False in switches:
        return setup.with_target(stores=())
    if setting(settings, "memories.version", str) == "v2":
        stores = setup.target.stores
        moved = [replace(store, pattern=store.pattern.replace("memories/", "memories_v2/")) for store in stores]
        return setup.with_target(stores=tuple(moved))
    return setup


def follow_gemini(reader: SettingsReader, setup: Setup) -> Setup:
    """Gemini loads the names in `context.fileName` as well as GEMINI.md."""
    return setup.also_loading(*strings(reader.load(f"{setup.directory}/settings.json"), "context.fileName"))


def follow_qwen(reader: SettingsReader, setup: Setup) -> Setup:
    """Qwen loads the names in `context.fileName` in place of its own two, and can keep its memories elsewhere."""
    settings = reader.load(f"{setup.directory}/settings.json")
    names = strings(settings, "context.fileName") or strings(settings, "contextFileName")
    if names:
        folders = [pattern for pattern in setup.target.also_loads if "/" in pattern]
        file = setup.target.file if setup.target.file in names else names[0]
        setup = setup.with_target(file=file, also_loads=(*names, *folders))
    if setting(settings, "memory.enableManagedAutoMemory", bool) is False:
        return setup.with_target(stores=())

    variable = reader.disk.variable
    root = reader.path(
        variable("QWEN_CODE_MEMORY_BASE_DIR")
        or variable("QWEN_RUNTIME_DIR")
        or setting(settings, "advanced.runtimeOutputDir", str)
    )
    if root:
        moved = [replace(store, pattern=f"{root}/{store.pattern}") for store in setup.target.stores]
        setup = setup.with_target(stores=tuple(moved))
    if variable("QWEN_CODE_MEMORY_LOCAL") == "1":
        setup = replace(setup, memory_in=lambda directory: MemoryPlace(folder=f"{directory}/.qwen/memory"))
    return setup


def follow_kimi(reader: SettingsReader, setup: Setup) -> Setup:
    """Kimi takes the file that tools share under either of two names, and has a file for its system prompt."""
    setup = replace(setup, system_prompt=f"{setup.directory}/SYSTEM.md")
    disk = reader.disk
    second_name = "~/.agents/agents.md"
    if disk.exists(disk.expand("~/.agents/AGENTS.md")) or not disk.exists(disk.expand(second_name)):
        return setup
    return setup.also_loading(second_name).with_target(channels=(Channel(second_name),))


def follow_opencode(reader: SettingsReader, setup: Setup) -> Setup:
    """OpenCode loads the files that `instructions` lists, and Claude's file while it has none of its own."""
    variable = reader.disk.variable
    usual = reader.disk.expand(os.path.join(variable("XDG_CONFIG_HOME") or "~/.config", "opencode"))
    # Of the files in its usual folder, the last list replaces the others. Those from elsewhere add to it.
    listed: list[str] = []
    for name in ("config.json", "opencode.json", "opencode.jsonc"):
        settings = reader.load(f"{usual}/{name}")
        if setting(settings, "instructions", list) is not None:
            listed = strings(settings, "instructions")
    others = [reader.path(variable("OPENCODE_CONFIG"))]
    for folder in (reader.disk.expand("~/.opencode"), setup.directory):
        if folder != usual:
            others += [f"{folder}/opencode.json", f"{folder}/opencode.jsonc"]
    for file in filter(None, others):
        listed += strings(reader.load(file), "instructions")
    listed += strings(reader.parse(variable("OPENCODE_CONFIG_CONTENT"), "OPENCODE_CONFIG_CONTENT"), "instructions")

    return _with_instructions(reader, setup, listed, "OPENCODE")


def follow_kilo(reader: SettingsReader, setup: Setup) -> Setup:
    """Kilo is made from OpenCode, and has the same `instructions` and the same fallback."""
    listed: list[str] = []
    for name in ("config.json", "kilo.json", "kilo.jsonc"):
        listed = strings(reader.load(f"{setup.directory}/{name}"), "instructions") or listed
    return _with_instructions(reader, setup, listed, "KILO")


def _with_instructions(reader: SettingsReader, setup: Setup, listed: list[str], prefix: str) -> Setup:
    """Add the listed files, and the fallback to Claude's unless a variable with this prefix switches that off."""
    for entry in listed:
        # A relative path is looked for in each project, and a URL is fetched.
        path = reader.path(reader.with_variables(entry, r"\{env:(\w+)\}"))
        if path and "*" not in os.path.dirname(path):
            setup = setup.also_loading(*alternatives(path))

    switches = [reader.disk.variable(f"{prefix}_DISABLE_CLAUDE_CODE{part}").lower() for part in ("", "_PROMPT")]
    if {"1", "true", "yes", "on"}.isdisjoint(switches):
        return replace(setup, fallback=reader.disk.expand("~/.claude/CLAUDE.md"))
    return setup


def follow_pi(reader: SettingsReader, setup: Setup) -> Setup:
    """Pi loads only the first of several names that exists, so a new AGENTS.md would hide a CLAUDE.md."""
    present = [name for name in _PI_FILES if reader.disk.exists(f"{setup.directory}/{name}")]
    return setup.with_target(file=present[0]) if present else setup


def follow_crush(reader: SettingsReader, setup: Setup) -> Setup:
    """Crush loads the files and folders in `global_context_paths` in place of its own two."""
    listed = strings(reader.load(f"{setup.directory}/crush.json"), "options.global_context_paths")
    if not listed:
        return setup
    paths = list(filter(None, (reader.path(reader.with_variables(entry, r"^\$\{?(\w+)\}?")) for entry in listed)))
    folders = [path for path in paths if reader.disk.is_directory(path)]
    files = [path for path in paths if path not in folders]

    def is_excluded(path: str) -> bool:
        return not any(f"{path}/".startswith(f"{loaded}/") for loaded in paths)

    usual_file = os.path.join(setup.directory, setup.target.file)
    choices = [usual_file, *(f"{folder}/syncmill.md" for folder in folders), *files]
    return replace(setup, is_excluded=is_excluded).with_target(
        channels=(*(Channel(f"{folder}/syncmill.local.md") for folder in folders), *setup.target.channels),
        file=next((choice for choice in choices if not is_excluded(choice)), usual_file),
        also_loads=(*files, *(f"{folder}/**/*.md" for folder in folders)),
    )
