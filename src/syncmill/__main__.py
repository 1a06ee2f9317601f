"""The entry points. They answer `--version`, and a sync with nothing to do, before anything costly is imported."""

import gc
import sys


def main() -> None:
    _enter("syncmill", sys.argv[1:])


def agent_sync() -> None:
    _enter("agent-sync", sys.argv[1:])


def _enter(program: str, arguments: list[str]) -> None:
    if arguments == ["--version"]:
        from syncmill import __version__

        print(f"syncmill {__version__}")
        return
    if arguments and (program == "agent-sync" or arguments[0] == "sync"):
        from syncmill.system.stamp import answer_if_unchanged

        answer_if_unchanged(arguments[1:] if arguments[0] == "sync" else arguments)
    # Imports make many objects that last, and the collector would spend a tenth of start-up on them.
    gc.set_threshold(100_000)
    from syncmill.cli.main import main as run_command

    try:
        run_command(program, arguments)
    finally:
        gc.freeze()  # or it would go through them all again at exit


if __name__ == "__main__":
    main()
