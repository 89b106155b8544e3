import sys

import pytest

from support.capped import capped_api


@pytest.fixture(scope="session")
def api(duet, duet_database_url, stores, provider_host, tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("only Linux can cap the memory of a running process")
    where = {"DUET_DATABASE_URL": duet_database_url, "DUET_REDIS_URL": stores.redis_url}
    with capped_api(duet, provider_host.new_provider(), tmp_path_factory.mktemp("capped"), **where) as made:
        yield made
