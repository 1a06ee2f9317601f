"""Start a hook: `python -I -S launch.py MODULE ARGUMENT...`."""

import importlib
import os
import sys

if __name__ == "__main__":
    # Isolated mode puts no folder of ours on the import path.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    importlib.import_module(f"compiled.{sys.argv[1]}").main(sys.argv[2:])
