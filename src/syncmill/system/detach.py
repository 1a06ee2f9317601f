"""How syncmill starts itself."""

import sys

OWN_COMMAND = (sys.executable, "-P", "-m", "syncmill")
"""It needs no `syncmill` on PATH, and takes no module from the directory that it runs in."""
