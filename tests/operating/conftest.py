import pytest

from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres, run_valkey
from support.cluster import cluster
from support.gateway import Connected


@pytest.fixture(scope="module")
def duet(tmp_path_factory, provider_host):
    """One copy of each role, on stores whose settings a test may change."""
    with (
        hold_folder(tmp_path_factory.mktemp("stores")) as folder,
        run_postgres(folder) as postgres,
        run_valkey(folder) as valkey,
        cluster(
            tmp_path_factory.mktemp("logs"), postgres.url, valkey.url, DUET_ALLOW_HOSTS=provider_host.address
        ) as running,
    ):
        running.wait_until_healthy()
        yield running


@pytest.fixture
def gateway(duet, team, provider):
    with Connected(team, provider, duet.database_url) as connected:
        connected.server = duet.gateway_url
        yield connected
