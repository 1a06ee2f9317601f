"""The command line: arguments in, text or JSON out, and no logic of its own."""
