"""The preflight and the page, for a run on workers."""

from test_preflight import Graph


def test_the_preflight_stops_a_remote_run_and_the_page_hides_a_workers_home(cli, cluster):
    graph = Graph(cli)
    (worker,) = cluster.workers(1, solo="touch x; echo See /Users/ada.l/notes")
    graph.says("NOT_GRANTED")
    assert cli.json("run", "Work", "--remote", code=1)["preflight"] == "blocked"
    assert not worker.prompts("solo") and not cluster.refs()

    graph.says()
    cli("run", "Work", "--remote")
    assert "See ~/notes" in cli("compare", "--html", "-").stdout
