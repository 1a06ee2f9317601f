"""Man pages and completions, made from the commands themselves: `python -m syncmill.cli.manual PREFIX/share`."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from syncmill import __version__
from syncmill.cli.agent_sync import agent_sync_command
from syncmill.cli.main import root
from syncmill.cli.setup import completion_script

_COMPLETIONS = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/site-functions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}
_CLOSING = {
    "EXIT STATUS": "0 done; 1 failed, refused or stale; 2 usage; 130 interrupted.",
    "FILES": "Your settings are in ~/.config/syncmill/config.toml, and a project's in its syncmill.toml. "
    "State is kept in $SYNCMILL_HOME, by default ~/.local/share/syncmill.",
}


def _roff(text: str) -> str:
    """One line. Left alone, dashes and quotes would be typeset, and could not be pasted into a shell."""
    text = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    return r"\&" + "".join(char if char.isascii() else rf"\[u{ord(char):04X}]" for char in text.replace("~", r"\(ti"))


def _usage(context: click.Context) -> str:
    return _roff(" ".join([context.command_path, *context.command.collect_usage_pieces(context)]))


def _description(context: click.Context) -> Iterator[str]:
    for paragraph in filter(None, inspect.cleandoc(context.command.help or "").split("\n\n")):
        if paragraph.startswith("\b"):  # click's sign for lines that must stay as they are
            yield from (".PP", ".nf", *map(_roff, paragraph.split("\n")[1:]), ".fi")
        else:
            yield from (".PP", _roff(paragraph))
    for parameter in context.command.params:
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
            yield from (".TP", rf"\fB{_roff(record[0])}\fR", _roff(record[1]))


def commands_below(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    if isinstance(group, click.Group):
        for name in group.list_commands(context):
            if (command := group.get_command(context, name)) and not command.hidden:
                yield (inner := click.Context(command, context, name))
                yield from commands_below(inner)


def man_page(program: click.Command, other: click.Command) -> str:
    context = click.Context(program, info_name=program.name)
    lines = [
        f'.TH {context.command_path.upper()} 1 "" "syncmill {__version__}"',
        ".nh",
        ".ad l",
        *(".SH NAME", _roff(f"{program.name} - {program.get_short_help_str(200)}")),
        *(".SH SYNOPSIS", _usage(context)),
        *(".SH DESCRIPTION", *_description(context)),
        ".SH COMMANDS",
    ]
    for inner in commands_below(context):
        lines += [f".SS {_usage(inner)}", *_description(inner)]
    for title, text in (*_CLOSING.items(), ("SEE ALSO", f"{other.name}(1)")):
        lines += [f".SH {title}", _roff(text)]
    return "\n".join([*lines, ""])


def write_all(share: Path) -> None:
    for program, other in ((root, agent_sync_command), (agent_sync_command, root)):
        texts = {path.format(program.name): completion_script(program, shell) for shell, path in _COMPLETIONS.items()}
        for name, text in (texts | {f"man/man1/{program.name}.1": man_page(program, other)}).items():
            (share / name).parent.mkdir(parents=True, exist_ok=True)
            (share / name).write_text(text)


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
