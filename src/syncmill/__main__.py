"""The entry point. It answers `--version` before anything costly is imported."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        from syncmill import __version__

        print(f"syncmill {__version__}")
        return
    from syncmill.cli.main import main as run_command

    run_command(arguments)


if __name__ == "__main__":
    main()
