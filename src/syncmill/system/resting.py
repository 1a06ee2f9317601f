"""The refusal that waiting would lift."""

from syncmill.system.problem import Problem


class EveryAgentRests(Problem):
    """No agent can work now, though one will."""
