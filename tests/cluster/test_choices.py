"""A run's choices reach a worker."""


def test_a_worker_gets_the_model_the_effort_the_attachments_and_the_base(cli, repo, cluster):
    script = 'echo "$SYNCMILL_MODEL $SYNCMILL_EFFORT $(cat "$SYNCMILL_ATTACHMENTS") $(cat b.txt)"; echo $$ >> done'
    (machine,) = cluster.workers(1, solo=script)
    repo.commit({"b.txt": "later\n"})
    (cli.home / "log.txt").write_text("the-log")
    run = cli.json("run", "--remote", "-a", "solo:big:8b:low", "--attach", cli.home / "log.txt", "--base=HEAD~", "Go")
    (cli.home / "log.txt").unlink()
    follow_up = cli.json("continue", "Go on")
    for made in (*run["candidates"], *follow_up["candidates"]):
        assert (made["reply"], made["files"]) == ("big:8b low the-log b", ["done"])
    assert list(machine.state.glob("**/attachments/*")) == []
