"""The entry point. It answers `--version` before anything costly is imported."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        from syncmill import __version__

        print(f"syncmill {__version__}")
        return
    import gc

    # Imports make many objects that last, and the collector would spend a tenth of start-up on them.
    gc.set_threshold(100_000)
    from syncmill.cli.main import main as run_command

    run_command(arguments)


if __name__ == "__main__":
    main()
