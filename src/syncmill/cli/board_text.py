"""What `board run` did, as a person or a script reads it."""

from syncmill.api.board import BoardResult
from syncmill.cli.output import note, print_json, say, table
from syncmill.system.text import count, name_some
from syncmill.views.board import ROW_HEADER, item_row
from syncmill.views.figures import cost


def print_board_result(result: BoardResult, as_json: bool) -> None:
    done = result.done
    if as_json:
        print_json(done)
        return
    if done.items:
        table(ROW_HEADER, [item_row(item) for item in done.items])
        tokens = done.tokens
        used = f"{tokens.input:,} tokens in and {tokens.output:,} out" if tokens else "tokens unknown"
        say(f"Total: {count(len(done.items), 'item')}, {count(done.calls, 'call')}, {used}, cost {cost(done)}")
    elif not result.exit_code:
        say("No item is ready.")
    if names := result.obstacles:
        note(f"Other items wait for {name_some(names, 8)}; `syncmill board show {names[0]}` says why.")
