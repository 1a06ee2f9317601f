"""The entry point of the Landlock program. It is run by its path, with `python -I -S`."""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.normpath(os.path.join(__file__, "../../../../..")))
    from syncmill.system.sandbox.landlock.launch import main

    os._exit(main(sys.argv[1:]))
