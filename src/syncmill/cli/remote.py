"""`worker`, and `--remote` for other commands. Nothing of the cluster is imported until one of them is used."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from syncmill.cli.options import agents_option, json_option
from syncmill.cli.output import color_option, note, print_json, say
from syncmill.config.load import load
from syncmill.jobs import Jobs
from syncmill.runs.dead_runs import run_subject
from syncmill.state.project import Project
from syncmill.system.problem import Problem

if TYPE_CHECKING:
    from syncmill.cluster.coordinator import Coordinator

remote_option = click.option(
    "--remote", is_flag=True, help="Have the cluster's workers make the calls and run the gate."
)
offered_option = click.option("--remote", is_flag=True, help="Use the agents that workers offer, not those here.")


def _require_extra() -> None:
    if find_spec("temporalio") is None:
        raise Problem(
            "other machines need the `temporal` extra, which is not installed",
            "In syncmill's clone, install it again with the extra: `pip install '.[temporal]'`.",
        )


def open_cluster(project: Project, remote: bool) -> "Coordinator | None":
    if not remote:
        return None
    _require_extra()
    from syncmill.cluster.coordinator import Coordinator

    return Coordinator(project)


def call_off(project: Project, run_ids: Collection[str]) -> bool:
    """End the jobs that these runs left with workers when their process died. Say whether there were any."""
    remote = [run for run in map(project.run_store.get, run_ids) if run and run.is_remote]
    runs = [run.id for run in remote if not Jobs(project.database).is_alive(run_subject(run.id))]
    if not runs:
        return False
    from syncmill.cluster.batches import batches

    left = [batch for batch in batches(project) if batch.run in runs]
    for batch in left:
        _require_extra()
        from syncmill.cluster.cancel import stop_batch

        try:
            stop_batch(project, batch, note)
        except Problem as problem:
            raise Problem(
                f"workers may still be busy with run {batch.run}: {problem.cause}",
                f"{problem.hint} Then `syncmill stop {batch.run}` ends that.",
            ) from None
    return bool(left)


@click.command("worker")
@agents_option("Offer only this agent. Repeat for more.")
@click.option("--slots", type=click.IntRange(1, 256), default=1, metavar="N", help="Calls at once, for each agent.")
@json_option
@color_option
def worker_command(agents: Sequence[str], slots: int, as_json: bool) -> None:
    """Offer this machine's agents to `--remote` runs, until stopped. It needs no checkout."""
    _require_extra()
    from msgspec import to_builtins

    from syncmill.cluster.messages import Offer
    from syncmill.cluster.worker.serve import serve

    def announce(offer: Offer) -> None:
        if as_json:
            print_json(to_builtins(offer))
        else:
            say(f"Worker {offer.worker} is ready, with {', '.join(offer.agents)}.")

    with suppress(KeyboardInterrupt):
        serve(load(None), agents, slots, note, announce)
