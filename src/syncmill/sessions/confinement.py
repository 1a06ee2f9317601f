"""The sandbox of a session. Only a program that the repository chose gets one, to keep it from the CLIs' logins."""

from dataclasses import replace
from pathlib import Path

from syncmill.agents.catalogue import Agent
from syncmill.state.project import Project
from syncmill.system.sandbox.policy import SandboxPolicy
from syncmill.workspaces.sandbox.hiding import Hiding
from syncmill.workspaces.sandbox.policy import project_policy, workspace_policy
from syncmill.workspaces.workspace import Workspace


def session_policy(project: Project, agent: Agent, workspace: Workspace | None) -> SandboxPolicy:
    """Return the policy for an agent that works in a workspace, or else in the checkout itself."""
    shared = project_policy(project) if agent.is_from_repository else SandboxPolicy()
    if not shared.enabled:
        return shared
    hiding = Hiding(project)
    policy = hiding.for_agent(hiding.for_all(shared), agent)
    settings = project.settings.sandbox
    name = agent.name if hiding.has_allowances(agent) else ""
    if workspace:
        return workspace_policy(policy, settings, workspace, name)
    allowed = [Path(path).expanduser() for path in (*settings.writable, *settings.agents.get(name, ()))]
    return replace(policy, writable=[*filter(Path.exists, allowed), project.checkout.root], covered=None)
