"""Deciding what the sandbox hides from a project's commands, and what set-up and each agent get back."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from glob import glob
from pathlib import Path

import syncmill
from syncmill.agents.catalogue import Agent, built_in_drivers
from syncmill.config.load import load
from syncmill.config.schema import AgentSettings
from syncmill.state.project import Project
from syncmill.system.manifests import read_text
from syncmill.system.places import VISIBLE_POOL, config_file, home_directory, state_directory
from syncmill.system.problem import Problem
from syncmill.system.regex import regex
from syncmill.system.sandbox.credentials import Credentials, real_paths, with_link_targets
from syncmill.system.sandbox.detect import find_backend
from syncmill.system.sandbox.paths import within
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.system.sandbox.redaction import redacted
from syncmill.system.sandbox.secret_variables import (
    FORGE_VARIABLES,
    MODEL_VARIABLES,
    PROXY_VARIABLES,
    REGISTRY_VARIABLES,
    has_secret_name,
    matches,
    secret_variables,
)
from syncmill.system.sandbox.sockets import database_sockets, socket_variables, system_sockets
from syncmill.workspaces.location import places_root, pool_root

_PROJECT_FOLDER = "*-" + "[0-9a-f]" * 10
_AWS_PROFILES = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE")
_REFERENCE = regex(r"\$\{?(?:env\.)?(\w+)")
# One CLI's instructions and skills are often links to another's.
_INSTRUCTIONS = ("*.md", "skills", "commands", "agents", "rules", "prompts")
# The usual places in a checkout, since a walk of the whole tree would slow every run.
_LOCAL_SETTINGS = """
.env .env.* .npmrc .yarnrc.yml .dev.vars */.env */.env.* apps/*/.env* packages/*/.env* services/*/.env*
""".split()
_SAMPLES = (".example", ".sample", ".template", ".dist")


class Hiding:
    """Fills in what the sandbox policies of one project hide."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._settings = project.settings.sandbox
        self._credentials = Credentials(os.environ)
        self._sockets = socket_variables(os.environ)

    def for_all(self, policy: SandboxPolicy) -> SandboxPolicy:
        """Return a policy that hides every credential, but for those that the user has allowed to all commands."""
        credentials = self._credentials
        withheld = secret_variables(os.environ)
        stand_ins = _stand_ins([*credentials.registry_settings(), *credentials.other_settings(), *self._in_checkout()])
        hidden = [*credentials.personal(), *credentials.registry_logins(), *stand_ins, *_files_named_by(withheld)]
        hidden += [*credentials.of_agents(), *_logins_of_built_in_agents(), *_our_state(self._project)]

        sockets = [*database_sockets(os.environ), *system_sockets(has_network=True)]
        for name, socket in self._sockets.items():
            if not within(socket, sockets):
                withheld[name] = None
                hidden += real_paths([socket])
        if "DBUS_SESSION_BUS_ADDRESS" in os.environ:  # it may name an abstract socket, which has no path
            withheld["DBUS_SESSION_BUS_ADDRESS"] = None
        # Amazon's libraries raise an error for a profile that they cannot find, even where a test mocks them.
        withheld |= {name: None for name in _AWS_PROFILES if name in os.environ}
        # The workspace may have a copy of such a file, as a tracked or an included one. The user's stays hidden.
        root = self._project.checkout.root
        withheld = {name: value for name, value in withheld.items() if not _names_a_file_in(root, os.environ[name])}
        # Yarn refuses to run at all if its settings name a variable that is not set.
        for name in _variables_in([*credentials.registry_settings(), root / ".npmrc", root / ".yarnrc.yml"]):
            if name in withheld:
                withheld[name] = withheld[name] or ""

        # A variable may name a folder that holds much else.
        too_wide = [Path.home().resolve(), Path("/tmp").resolve()]
        hidden = [path for path in dict.fromkeys(hidden) if not any(within(wide, [path]) for wide in too_wide)]
        policy = replace(
            policy,
            hidden=hidden,
            visible=[*policy.visible, *self._needed_within(hidden)],
            variables=policy.variables | _without_signing(credentials.other_settings()),
            stand_ins=stand_ins,
            withheld=withheld,
            sockets=sockets,
        )
        return self._allowing(
            policy,
            [*self._settings.readable, *_within_hidden(self._settings.writable, policy)],
            self._settings.variables,
        )

    def with_sandbox_off(self) -> SandboxPolicy:
        """Return a policy that only withholds the forges' tokens, since a task may be in a stranger's words."""
        withheld = {name: None for name in FORGE_VARIABLES if name in os.environ}
        return SandboxPolicy(withheld=withheld).showing((), self._settings.variables)

    def for_setup(self, policy: SandboxPolicy) -> SandboxPolicy:
        """Give back the logins with which packages are installed. A stranger's install scripts get none."""
        if policy.runs_strangers_code:
            return policy
        settings = self._credentials.registry_settings()
        variables = [*REGISTRY_VARIABLES, *PROXY_VARIABLES, *_variables_in(settings)]
        return self._showing(policy, [*self._credentials.registry_logins(), *settings], variables)

    def for_agent(self, policy: SandboxPolicy, agent: Agent) -> SandboxPolicy:
        """Give back what an agent needs to reach its model, and what the user has allowed it."""
        if self.has_allowances(agent):
            policy = self._allowing(policy, _within_hidden(self._settings.agents.get(agent.name, ()), policy), ())
            if allowance := self._settings.for_agent.get(agent.name):
                policy = self._allowing(policy, allowance.readable, allowance.variables)
        if not agent.is_from_repository:
            policy = self._with_own_login(policy, agent)
        shared = real_paths([agent.command[0]])
        for folder in set(self._credentials.of_agents()).intersection(policy.hidden):
            shared += [path for pattern in _INSTRUCTIONS for path in folder.glob(pattern)]
        return replace(policy, visible=[*policy.visible, *(path for path in shared if within(path, policy.hidden))])

    def for_gate(self, policy: SandboxPolicy) -> SandboxPolicy:
        """Take the network away, if the settings say so."""
        if self._project.settings.gate.network:
            return policy
        lookups = set(system_sockets(has_network=True)) - set(system_sockets(has_network=False))
        sockets = [path for path in policy.sockets if path not in lookups]
        return replace(policy, has_network=False, sockets=sockets)

    def _with_own_login(self, policy: SandboxPolicy, agent: Agent) -> SandboxPolicy:
        driver = agent.cli_driver
        access = driver.provider_access(os.environ, agent.settings.model)
        program = driver.program or os.path.basename(agent.program[0])
        paths = [*driver.login_paths(os.environ), *self._credentials.of_agent(program)]
        paths += with_link_targets(real_paths(access.paths))
        variables = [*access.variables, *PROXY_VARIABLES]
        if agent.settings.workflow_env_allowlist and (own := _users_agents().get(agent.name)):
            variables += own.workflow_env_allowlist
        if not driver.program:  # nothing tells which model it uses
            variables += [*MODEL_VARIABLES, *map(_variables_named_after, (agent.name, program))]
        # A pattern could fit the socket of the session in which syncmill itself was started.
        policy = self._allowing(policy, (), [name for name in access.variables if name in self._sockets])
        return self._showing(policy, paths, variables)

    def has_allowances(self, agent: Agent) -> bool:
        """False if a repository has put its program under the name of an agent that the user knows as another."""
        return not (agent.is_from_repository and agent.name in _users_agents())

    def _allowing(self, policy: SandboxPolicy, names: Iterable[str], variables: Sequence[str]) -> SandboxPolicy:
        """Apply the user's own words. A socket and the variable that leads to it are allowed together."""
        paths = [Path(os.path.expanduser(name)) for name in names]
        sockets = real_paths(paths)
        sockets += [socket for name, socket in self._sockets.items() if matches(name, variables)]
        leading_there = [name for name, socket in self._sockets.items() if within(socket, sockets)]
        if any(".aws" in path.parts for path in paths):
            leading_there += _AWS_PROFILES
        # A link that lies in a hidden folder would be gone with it.
        links = [path.parent.resolve() / path.name for path in paths if path.is_symlink()]
        policy = replace(policy, sockets=[*policy.sockets, *sockets], visible=[*policy.visible, *links])
        return self._showing(policy, with_link_targets(sockets), [*variables, *leading_there])

    def _showing(self, policy: SandboxPolicy, paths: Iterable[Path], variables: Sequence[str]) -> SandboxPolicy:
        """Show paths and variables, with the files that those variables name."""
        named = _files_named_by(name for name in policy.withheld if matches(name, variables))
        return policy.showing(real_paths([*paths, *named]), variables)

    def _in_checkout(self) -> list[Path]:
        """List the files of every worktree that may hold a login. A workspace has its own, if it is to have them."""
        checkout = self._project.checkout
        paths = [checkout.common_dir / "config"]
        for root in dict.fromkeys([*self._project.checkouts, *_linked_worktrees(checkout.common_dir)]):
            for pattern in _LOCAL_SETTINGS:
                paths += [root / name for name in glob(pattern, root_dir=root) if not name.endswith(_SAMPLES)]
        # A link, or a variable, may lead the workspace to the user's file on purpose.
        named = {*os.environ.values(), *(os.path.realpath(path) for path in paths if path.is_symlink())}
        return [path for path in paths if os.path.realpath(path) == str(path) and str(path) not in named]

    def _needed_within(self, hidden: Sequence[Path]) -> list[Path]:
        """List what every command needs and a hidden folder holds: the project, its objects, and programs."""
        store = self._project.directory / "store.git"
        needed = [*self._project.checkouts, self._project.checkout.common_dir, store / "objects", store / "lfs"]
        needed += [*real_paths([sys.prefix, sys.base_prefix, syncmill.__path__[0]]), *_folders_on_path()]
        return [path for path in dict.fromkeys(needed) if path not in hidden and within(path, hidden)]


def hidden_from_all(project: Project) -> SandboxPolicy:
    """Return a policy with only what the project's sandbox hides, which is nothing where there is no sandbox."""
    if project.settings.sandbox.mode == "off" or isinstance(find_backend(), Problem):
        return SandboxPolicy()
    return Hiding(project).for_all(SandboxPolicy())


def _users_agents() -> dict[str, AgentSettings]:
    """Return the agents as they would be without the repository's settings."""
    return load(None).settings.agent_tables()


def _linked_worktrees(common_dir: Path) -> list[Path]:
    """List the roots that `git worktree add` has recorded. Reading the records saves starting git."""
    records = common_dir.glob("worktrees/*/gitdir")
    return real_paths((record.parent / read_text(record).rstrip("\n")).parent for record in records)


def _within_hidden(writable: Iterable[str], policy: SandboxPolicy) -> list[str]:
    """Pick the writable paths that are hidden themselves. One that only holds a credential does not give it away."""
    return [name for name in writable if within(Path(os.path.realpath(os.path.expanduser(name))), policy.hidden)]


def _without_signing(settings_files: Iterable[Path]) -> dict[str, str]:
    """Return what stops git from signing with a key that is hidden, as it would in a test's own repository."""
    if any("gpgsign" in read_text(path).lower() for path in settings_files):
        return {"GIT_CONFIG_PARAMETERS": "'commit.gpgsign=false' 'tag.gpgsign=false'"}
    return {}


def _stand_ins(settings_files: Iterable[Path]) -> dict[Path, bytes]:
    """Return those of these files that hold a secret, each with its content less that."""
    stand_ins = {}
    for path in settings_files:
        text = read_text(path)
        if (harmless := redacted(text)) != text:
            stand_ins[path] = harmless.encode()
    return stand_ins


def _files_named_by(variables: Iterable[str]) -> list[Path]:
    """List the files that variables such as `SOPS_AGE_KEY_FILE` name."""
    values = [os.environ[name] for name in variables if has_secret_name(name)]
    return real_paths(value for value in values if os.path.isabs(value) and os.path.isfile(value))


def _names_a_file_in(root: Path, value: str) -> bool:
    path = os.path.join(root, value)
    return os.path.isfile(path) and Path(os.path.realpath(path)).is_relative_to(root)


def _variables_in(settings_files: Iterable[Path]) -> list[str]:
    return [name for path in settings_files for name in _REFERENCE.findall(read_text(path))]


def _variables_named_after(name: str) -> str:
    """Return the pattern for a program's own variables: `MY_AGENT_*` for `my-agent.sh`."""
    stem = name.partition(".")[0].removesuffix("-cli")
    return re.sub(r"\W", "_", stem).upper() + "_*"


def _logins_of_built_in_agents() -> list[Path]:
    return real_paths(path for driver in built_in_drivers() for path in driver.login_paths(os.environ))


def _folders_on_path() -> list[Path]:
    """List the folders of programs. Of the session's folder that is a whole branch, since fnm keeps links there."""
    runtime = Path(os.environ.get("XDG_RUNTIME_DIR") or "/run/user")
    folders = []
    for folder in map(Path, filter(os.path.isabs, os.get_exec_path())):
        if runtime in folder.parents:
            folders.append(runtime / folder.relative_to(runtime).parts[0])
        folders.append(folder)
    return real_paths(folders)


def _our_state(project: Project) -> list[Path]:
    """List what syncmill stores, wherever the settings have moved it, and those settings if they can hold a secret."""
    settings = project.settings
    memory = settings.memory
    moved = (memory.db_path, memory.memory_dir, memory.mem0.data_dir, memory.langgraph.db_path)
    reports = (settings.integration.report.runs_dir, settings.integration.trace.dir)
    paths = [Path(state_directory()), Path(home_directory(), VISIBLE_POOL), Path.home() / ".local/share/syncmill"]
    paths += [Path(os.path.expanduser(name)) for name in (*moved, *reports) if name and name.startswith(("/", "~"))]
    for root in {pool_root(project), places_root(project)}:
        if root.parent.name == "worker":
            paths.append(root.parent)
        elif not within(root, paths):  # the user's own folder, which may hold other things too
            paths += [root / project.id, *root.glob(_PROJECT_FOLDER)]
    text = read_text(Path(config_file()))
    if settings.integration.trace.headers or memory.mem0.config or redacted(text) != text:
        paths.append(Path(config_file()))
    return real_paths(paths)
