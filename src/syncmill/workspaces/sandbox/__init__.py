"""What the sandbox allows, hides and lends to a project's commands."""
