import asyncio
import secrets
from contextlib import contextmanager, suppress

import asyncpg
import pytest

from duet_machines.cli.duetmachines import Failure
from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres, run_valkey
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.kit.settings import Settings
from support import product
from support.dated import dated_duet
from support.direct import direct_duet
from support.gateway import Connected
from support.provider import host_providers
from support.receivers import Receivers, serve_mail
from support.shop import Shop
from support.stored import migrate_at
from support.traffic import Traffic
from support.training import Tuning
from support.trial import Trial


class Stores:
    def __init__(self, folder, postgres_url, redis_url):
        self.folder, self._postgres_url, self.redis_url = folder, postgres_url, redis_url

    async def new_database(self):
        name = f"duet_{secrets.token_hex(4)}"
        connection = await asyncpg.connect(self._postgres_url)
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()
        return self._postgres_url.replace("/postgres?", f"/{name}?")


@pytest.fixture(scope="session")
def stores(tmp_path_factory):
    with (
        hold_folder(tmp_path_factory.mktemp("stores")) as folder,
        run_postgres(folder) as postgres,
        run_valkey(folder) as valkey,
    ):
        yield Stores(folder.path, postgres.url, valkey.url)


@pytest.fixture(scope="session")
def provider_host():
    with host_providers() as host:
        yield host


@pytest.fixture
def provider(provider_host):
    return provider_host.new_provider()


@pytest.fixture(scope="session")
def mail_server(tmp_path_factory):
    with serve_mail(tmp_path_factory.mktemp("mail")) as server:
        yield server


@pytest.fixture
def receivers(team, provider_host, mail_server):
    return Receivers(team, provider_host, mail_server)


@pytest.fixture(scope="session")
def duet_database_url(stores):
    return asyncio.run(stores.new_database())


@pytest.fixture(scope="session")
def duet(tmp_path_factory, stores, duet_database_url, provider_host, mail_server):
    """One server for most tests, each of which works in a workspace of its own."""
    with product.up(
        tmp_path_factory.mktemp("duet"),
        f"--allow-host={provider_host.address}",
        DUET_DATABASE_URL=duet_database_url,
        DUET_LIMIT_SECONDS="1",
        DUET_REDIS_URL=stores.redis_url,
        **mail_server.variables,
    ) as running:
        yield running


@pytest.fixture(scope="session")
def judged_database_url(stores):
    return asyncio.run(stores.new_database())


@pytest.fixture(scope="session")
def tuning(tmp_path_factory, provider_host):
    return Tuning(provider_host, tmp_path_factory.mktemp("plugin"))


@pytest.fixture(scope="session")
def judged_duet(tmp_path_factory, stores, judged_database_url, provider_host, tuning):
    """A judge reads the conversations of every workspace, so tests that choose one have a server of their own."""
    with product.up(
        tmp_path_factory.mktemp("judged"),
        f"--allow-host={provider_host.address}",
        DUET_DATABASE_URL=judged_database_url,
        DUET_REDIS_URL=f"{stores.redis_url}?db=2",
        DUET_JUDGE_CONTEXT_TOKENS="12500",
        DUET_LEASE_SECONDS="3",
        **tuning.variables,
    ) as running:
        yield running


@pytest.fixture(autouse=True)
def no_agents_left():
    """A server goes on counting every split and watching every switch, which would slow each later test."""
    before = len(product.WORKSPACES)
    yield
    for server, workspace in product.WORKSPACES[before:]:
        # The test may have revoked the key.
        with suppress(Failure):
            agents = workspace.ask("{ agents { nodes { uid } } }") if server.process.poll() is None else None
            for agent in agents["nodes"] if agents else ():
                workspace.mutate("deleteAgent", agent=agent["uid"])


@pytest.fixture
def shop(judged_duet, provider_host):
    with Shop(judged_duet, provider_host) as made:
        yield made


@pytest.fixture
def team(duet):
    return duet.new_workspace()


@pytest.fixture
def traffic(team):
    return Traffic(team)


@pytest.fixture
def gateway(team, provider, duet_database_url):
    with Connected(team, provider, duet_database_url) as connected:
        yield connected


@pytest.fixture
def trial(team, provider, duet_database_url):
    with Trial(team, provider, duet_database_url) as made:
        yield made


@pytest.fixture
def model(duet, provider):
    return lambda script, price=None, **settings: duet.operator.add_model(provider, script, price, **settings)


@pytest.fixture
def assign_role(duet):
    def assign(role, name):
        duet.operator.mutate("setModelRole", role=product.Enum(role), model=name)

    yield assign
    for role in ("JUDGE", "SIMULATOR", "VERIFIER"):
        assign(role, None)


@pytest.fixture
def refused():
    @contextmanager
    def expect(code, saying=None):
        with pytest.raises(Failure, match=saying) as raised:
            yield raised
        assert raised.value.code == code, raised.value

    return expect


async def migrated_database(stores):
    await migrate_at(url := await stores.new_database())
    return url


@pytest.fixture(scope="session")
def migrated_url(stores):
    return asyncio.run(migrated_database(stores))


@pytest.fixture(scope="session")
def direct_url(stores):
    return asyncio.run(migrated_database(stores))


@pytest.fixture
async def direct(settings, direct_url, provider_host):
    async with direct_duet(settings, direct_url, provider_host) as made:
        yield made


@pytest.fixture
def dated(stores, provider_host):
    with dated_duet(
        asyncio.run(migrated_database(stores)), f"{stores.redis_url}?db=3", provider_host
    ) as made:
        yield made


@pytest.fixture
def settings(stores, migrated_url):
    """For calling core directly, on a database that no worker reads."""
    given = {"database_url": migrated_url, "redis_url": f"{stores.redis_url}?db=1", "secret_key": "s" * 32}
    return Settings.model_validate({**given, "public_url": "http://duet.example"})


@pytest.fixture
async def runtime(settings):
    made = Runtime(settings)
    yield made
    await made.aclose()
