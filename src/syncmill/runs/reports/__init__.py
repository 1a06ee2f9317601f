"""What a team keeps of a run: its envelope and its trace. Neither holds a prompt, code, a command or a path."""
