"""The sandbox of a session. Only a program that the repository chose gets one, to keep it from the CLIs' logins."""

from dataclasses import replace
from pathlib import Path

from syncmill.agents.catalogue import Agent
from syncmill.state.project import Project
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.workspaces.dependencies.dependencies import Dependencies
from syncmill.workspaces.sandbox.hiding import Hiding
from syncmill.workspaces.sandbox.policy import project_policy, workspace_policy
from syncmill.workspaces.workspace import Workspace


def confine(
    project: Project, agent: Agent, workspace: Workspace | None, variables: dict[str, str]
) -> tuple[SandboxPolicy, dict[str, str]]:
    """Return the policy and the variables for an agent that works in a workspace, or else in the checkout itself."""
    if not agent.is_from_repository or project.settings.sandbox.mode == "off":
        return SandboxPolicy(), variables
    caches = Dependencies(project, project.settings.gate.commands).caches
    hiding = Hiding(project)
    shared = hiding.for_all(project_policy(project, caches))
    if caches and shared.backend:
        caches.refresh(shared.hidden, shared.read_only, workspace.directory if workspace else project.checkout.root)
        variables = caches.lead_here(variables, own=())
    policy = hiding.for_agent(shared, agent)
    settings = project.settings.sandbox
    name = agent.name if hiding.has_allowances(agent) else ""
    if workspace:
        return workspace_policy(policy, settings, workspace, name), variables
    allowed = [Path(path).expanduser() for path in (*settings.writable, *settings.agents.get(name, ()))]
    return replace(policy, writable=[*filter(Path.exists, allowed), project.checkout.root], covered=None), variables
