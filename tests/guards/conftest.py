import asyncio
from contextlib import closing

import httpx
import pytest

from guards.database import SECRET_KEY, Database
from guards.server import Server, Service
from support.cluster import Copy
from support.product import http


@pytest.fixture(scope="package")
def server(tmp_path_factory, stores, provider_host, tuning):
    service, api = Service(provider_host), Copy("api", tmp_path_factory.mktemp("guards") / "api.log")
    with closing(Database(asyncio.run(stores.new_database()), service.url)) as database:
        variables = {
            "DUET_DATABASE_URL": database.url,
            "DUET_REDIS_URL": f"{stores.redis_url}?db=9",
            "DUET_SECRET_KEY": SECRET_KEY,
            "DUET_PUBLIC_URL": api.url,
            "DUET_ALLOW_HOSTS": provider_host.address,
            "DUET_API_REQUESTS_PER_MINUTE": "1000000",
        }
        api.start(variables | tuning.variables)
        try:
            api.wait_until_started()
            # With a jar that takes no cookie, so that signing in once does not sign every later attempt in.
            with httpx.Client(
                base_url=api.url, trust_env=False, timeout=60, cookies=http.cookies.jar
            ) as client:
                yield Server(client, database, service)
        finally:
            api.process.terminate()
            api.process.wait()
