"""The instructions of each folder, and the rules for tools that have no rules folder.

Every tool reads AGENTS.md but for two. Gemini never does, and Claude does not once the project has a CLAUDE.md.
"""

import os
from collections.abc import Sequence

from syncmill.sync.disk import Unreadable, decode
from syncmill.sync.link.bridges import context_names, imports
from syncmill.sync.link.content import IMPORT_LINE
from syncmill.sync.link.folder import AGENTS
from syncmill.sync.link.statements import statements, unsaid
from syncmill.sync.project import block
from syncmill.sync.project.files import File, RepositoryFiles
from syncmill.sync.project.originals import Agreed
from syncmill.sync.project.plan import ProjectPlan, Subject
from syncmill.sync.project.rules import RuleText, find_rules, plan_rule, pointer_to
from syncmill.sync.project.secrets import without_secrets
from syncmill.sync.project.tools import CLAUDE_RULES, TOOLS, places_of
from syncmill.system.text import count, name_some

CLAUDE = "CLAUDE.md"
GEMINI = "GEMINI.md"
KIND = "instructions"
COPIED_AS = (AGENTS, CLAUDE, GEMINI)

# Each file with the tool that it is for. The first that a folder has is the one that is copied.
_IN_ANY_FOLDER = {AGENTS: "", CLAUDE: "claude", GEMINI: "gemini", "QWEN.md": "qwen"}
_AT_THE_ROOT = _IN_ANY_FOLDER | {
    ".claude/CLAUDE.md": "claude",
    ".github/copilot-instructions.md": "copilot",
    ".cursorrules": "cursor",
}
_CODEX_MAX_BYTES = 32768


class _Folder:
    """The instructions that people have written for one folder."""

    def __init__(self, plan: ProjectPlan, directory: str) -> None:
        self.directory = directory
        self.real: dict[str, str] = {}
        """The real path of each file, by its name."""
        self.texts: dict[str, str] = {}
        self.is_readable = True
        agents = self.path(AGENTS)
        is_barred = plan.files.is_link(agents) or plan.files.ignored([agents]).get(agents, False)
        self.can_have_agents = not is_barred or plan.files.find(agents) is not None
        for name, tool in (_IN_ANY_FOLDER if directory else _AT_THE_ROOT).items():
            real = plan.files.find(self.path(name))
            if real is None or plan.is_copy(real) or tool in plan.new.choices.skip:
                continue
            self.real[name] = real
            try:
                self.texts[name] = block.split(plan.files.text(real)).own_text
            except Unreadable as fault:
                plan.leave_unread(real, fault)
                plan.undecided_names.add((KIND, directory or "."))
                self.is_readable = False

    def path(self, name: str) -> str:
        return os.path.join(self.directory, name)

    def subject(self, source: str) -> Subject:
        return Subject(KIND, self.directory or ".", source)

    @property
    def main(self) -> str | None:
        """The name of the file that the other tools get."""
        if AGENTS in self.texts:
            return AGENTS
        return next((name for name, text in self.texts.items() if IMPORT_LINE.sub("", text).strip()), None)

    def leads_to(self, name: str, other: str) -> bool:
        """Whether a file is another, or is a link to it, or imports it."""
        if name not in self.texts:
            return False
        here = os.path.dirname(self.path(name))
        imported = {os.path.normpath(os.path.join(here, word)) for word in imports(self.texts[name])}
        return self.real[name] == self.real.get(other) or self.path(other) in imported


def plan_instructions(plan: ProjectPlan) -> dict[str, str]:
    """Plan the copies of instructions and rules. Return the block that each of the team's own files should have."""
    folders = [_Folder(plan, directory) for directory in _directories(plan)]
    root = folders[0]
    has_claude_file = any(_AT_THE_ROOT[name] == "claude" for folder in folders for name in folder.real)
    claude_files = [name for name in root.real if _AT_THE_ROOT[name] == "claude"]
    claude_reads_agents = not claude_files or any(root.leads_to(name, AGENTS) for name in claude_files)

    rules = find_rules(plan)
    # The team's own AGENTS.md gets only a list of the rules.
    takes_whole_rules = AGENTS not in root.real and root.can_have_agents and _needs_block(plan)
    whole = []
    for rule in rules:
        # Claude is not to read its own rules twice.
        is_twice = claude_reads_agents and CLAUDE_RULES in rule.places
        if rule.content.condition is None and takes_whole_rules and not is_twice:
            whole.append(rule)
    for rule in rules:
        served = {tool.name for tool in TOOLS if tool.name != "claude" or claude_reads_agents}
        plan_rule(plan, rule, served if rule in whole else set())
    body = _block_body(plan, rules, whole)
    if whole and plan.writes_for("copilot") and (claude_files or any(CLAUDE_RULES in rule.places for rule in whole)):
        plan.notice(f"copilot reads Claude's files as well as {AGENTS}, so it gets their text twice")

    for folder in folders:
        if folder.is_readable:
            _plan_folder(plan, folder, body if folder is root else "", has_claude_file=has_claude_file)
    return _blocks(plan, root, body) if root.is_readable else {}


def _directories(plan: ProjectPlan) -> list[str]:
    """List the root, and each folder with instructions. Those in hidden folders belong to a skill or a tool."""
    directories = {""}
    left = tuple(f"{name.rstrip('/')}/" for name in plan.new.choices.leave if name.strip("/"))
    for path in plan.files.shared:
        directory, name = os.path.split(path)
        if name in _IN_ANY_FOLDER and "/." not in f"/{directory}" and not f"{directory}/".startswith(left):
            directories.add(directory)
    return sorted(directories)


def _without_rules_folder(plan: ProjectPlan) -> list[str]:
    return [tool.name for tool in plan.tools if tool.skills and not tool.rules]


def _needs_block(plan: ProjectPlan) -> bool:
    return bool(_without_rules_folder(plan))


def _block_body(plan: ProjectPlan, rules: Sequence[Agreed[RuleText]], whole: Sequence[Agreed[RuleText]]) -> str:
    """Write the rules for the tools that have no rules folder: some `whole`, and the rest as a list of files."""
    if not _needs_block(plan):
        return ""
    sections = [f"# From `{rule.subject.source}`\n\n{rule.content.body}" for rule in whole]
    pointers = []
    for rule in rules:
        if rule in whole:
            continue
        if pointer := pointer_to(rule):
            pointers.append(pointer)
        else:
            for tool in _without_rules_folder(plan):
                plan.refuse(rule.subject, tool, "it is loaded on request, which has no counterpart")
    if pointers:
        sections.append("\n".join(["# Rules in other files", "", "Skip any that you have already.", "", *pointers]))
    return block.escaped("\n\n".join(sections))


def _plan_folder(plan: ProjectPlan, folder: _Folder, body: str, *, has_claude_file: bool) -> None:
    main = folder.main
    if main is None and not body:
        return
    if main != AGENTS and main and folder.leads_to(main, AGENTS):
        plan.notice(f"{folder.path(main)} imports an {AGENTS} that the repository lacks, so it is not copied")
        return
    subject = folder.subject(folder.real[main] if main else "rules")
    own_text = _text_to_copy(plan, folder, main) if main else ""
    text = block.Parts(own_text).with_body(body)
    _note_differences(plan, folder)

    def want(name: str, content: str) -> None:
        path = folder.path(name)
        # A link of the team's stays, wherever it leads.
        if name not in folder.real and not plan.files.is_link(path):
            plan.want(subject, path, {path: File(content.encode())})

    claude_has_own = CLAUDE in folder.real or ".claude/CLAUDE.md" in folder.real
    gemini_needs_file = plan.writes_for("gemini") and not _gemini_reads_agents(plan)
    if any(tool.name != "claude" for tool in plan.tools) or not has_claude_file:
        want(AGENTS, text)
    # An import would not do, since Claude follows none that leads up from where it was started.
    if plan.writes_for("claude") and has_claude_file and not claude_has_own:
        want(CLAUDE, text)
    if gemini_needs_file:
        want(GEMINI, f"@{AGENTS}\n" if folder.can_have_agents else text)
    if plan.writes_for("codex") and len(text.encode()) > _CODEX_MAX_BYTES:
        plan.notice(f"codex reads only the first {_CODEX_MAX_BYTES:,} bytes of {folder.path(AGENTS)}")


def _text_to_copy(plan: ProjectPlan, folder: _Folder, main: str) -> str:
    path = folder.real[main]
    text = IMPORT_LINE.sub("", without_secrets(plan, path, folder.texts[main]))
    if main == AGENTS:
        return text
    here = os.path.dirname(path)
    imported = sorted(word for word in imports(text) if os.path.normpath(os.path.join(here, word)) in plan.files.shared)
    if imported:
        plan.notice(f"{path} imports {name_some(imported)}; codex, kimi-code and opencode get only the path")
    if here != folder.directory and (imported or "](." in text):
        return f"Relative paths below start from `{here}/`.\n\n{text}"
    return text


def _note_differences(plan: ProjectPlan, folder: _Folder) -> None:
    """Name each file that a tool reads in place of the main one, if the two do not say the same."""
    main = folder.main
    if main is None:
        return
    for name, text in folder.texts.items():
        if folder.leads_to(name, main) or folder.leads_to(name, AGENTS) or folder.leads_to(main, name):
            continue
        missing = unsaid(folder.texts[main], statements(text))
        extra = unsaid(text, statements(folder.texts[main]))
        if missing or extra:
            plan.notice(
                f"{folder.path(name)} differs from {folder.path(main)}, and both stay as they are: "
                f"it has {count(len(extra), 'statement')} of its own, and lacks {len(missing)}"
            )


def _gemini_reads_agents(plan: ProjectPlan) -> bool:
    path = plan.files.find(".gemini/settings.json")
    try:
        return path is not None and AGENTS in context_names(plan.files.text(path))
    except Unreadable:  # it is named when the servers are read
        return False


def _blocks(plan: ProjectPlan, root: _Folder, body: str) -> dict[str, str]:
    blocks: dict[str, str] = {}
    for name in (AGENTS, GEMINI):
        if name in root.real:
            is_served = name == GEMINI and (root.leads_to(GEMINI, AGENTS) or not plan.writes_for("gemini"))
            blocks.setdefault(root.real[name], "" if is_served else body)
    return blocks


def blocks_present(plan: ProjectPlan) -> dict[str, block.Parts]:
    """Take apart each of the team's own files that may have a block."""
    found = {}
    for name in _AT_THE_ROOT:
        path = plan.files.find(name)
        if path is None or plan.is_copy(path) or path in plan.undecided_sources:
            continue
        try:
            file = plan.files.read(path)
            found[path] = block.split(decode(file.content if file else b""))
        except Unreadable as fault:
            plan.leave_unread(path, fault)
    return found


def hold_for_rules(plan: ProjectPlan) -> bool:
    """Keep the root's instructions as they are if a rule in them is unreadable or in dispute, and return whether."""
    folders = tuple(f"{place.path}/" for place in places_of("rule"))
    is_disputed = any(kind == "rule" for kind, _name in plan.undecided_names)
    if is_disputed or any(path.startswith(folders) for path in plan.undecided_sources):
        plan.undecided_names.add((KIND, "."))
    return (KIND, ".") in plan.undecided_names


def imports_its_copy(files: RepositoryFiles, source: str, copy: str) -> bool:
    """Whether an original now imports the AGENTS.md that was its copy."""
    try:
        return os.path.basename(copy) == AGENTS and bool(IMPORT_LINE.search(files.text(source)))
    except Unreadable:
        return False
