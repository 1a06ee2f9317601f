"""`worker`, and `--remote` for other commands. Nothing of the cluster is imported until one of them is used."""

from collections.abc import Sequence
from contextlib import suppress

import click

from syncmill.api.cluster import require_extra
from syncmill.cli.options import agents_option, json_option
from syncmill.cli.output import color_option, note, print_json, say
from syncmill.config.load import load

remote_option = click.option(
    "--remote", is_flag=True, help="Have the cluster's workers make the calls and run the gate."
)
offered_option = click.option("--remote", is_flag=True, help="Use the agents that workers offer, not those here.")


@click.command("worker")
@agents_option("Offer only this agent. Repeat for more.")
@click.option("--slots", type=click.IntRange(1, 256), default=1, metavar="N", help="Calls at once, for each agent.")
@json_option
@color_option
def worker_command(agents: Sequence[str], slots: int, as_json: bool) -> None:
    """Offer this machine's agents to `--remote` runs, until stopped. It needs no checkout."""
    require_extra()
    from msgspec import to_builtins

    from syncmill.cli.launch import asking_as_needed
    from syncmill.cluster.messages import Offer
    from syncmill.cluster.worker.serve import serve

    def announce(offer: Offer) -> None:
        if as_json:
            print_json(to_builtins(offer))
        else:
            say(f"Worker {offer.worker} is ready, with {', '.join(offer.agents)}.")

    with suppress(KeyboardInterrupt):
        asking_as_needed(lambda _: serve(load(None), agents, slots, note, announce), live=False)
