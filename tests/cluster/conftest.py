import pytest

from cluster.rig import Cluster, Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("temporal"))
    try:
        yield server.wait()
    finally:
        server.stop()


@pytest.fixture
def cluster(server, cli, tmp_path, monkeypatch):
    cluster = Cluster(server, cli, tmp_path)
    monkeypatch.setenv("TEMPORAL_NAMESPACE", cluster.namespace)
    yield cluster
    cluster.stop()
