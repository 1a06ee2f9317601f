"""A sample project and scripted agents, for trying syncmill with no account."""
