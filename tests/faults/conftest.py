"""The run itself, once. The tests then read what it left."""

import time
from dataclasses import dataclass, field

import pytest
from faults.faults import killed, postgresql_crashed, redis_crashed, redis_emptied
from faults.loads import Loads

from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres, run_valkey
from support.cluster import Cluster, cluster
from support.gateway import metric
from support.product import eventually

RECOVERY_SECONDS = 180
FIGURES = pytest.StashKey[list]()


@dataclass
class Run:
    cluster: Cluster
    loads: Loads
    figures: list
    """Lines for the end of pytest's report."""
    waiting_when_emptied: set = field(default_factory=set)
    redis_killed_at: float = 0
    failed_requests: dict = field(default_factory=dict)

    def suffer(self, name, fault):
        # Requests queue at a copy that is starting, and have to spread again first.
        began = time.time()
        eventually(lambda: self.loads.customers.latest_began > began)
        failed_before = self.loads.customers.unanswered
        with fault:
            back_at = time.time()
            eventually(lambda: self.loads.have_all_moved_since(back_at), RECOVERY_SECONDS, pause=0.2)
            seconds = time.time() - back_at
        failed = self.loads.customers.unanswered - failed_before
        self.failed_requests[name] = failed
        self.figures.append(
            f"{name}: {failed} gateway requests failed, and all work was done anew in {seconds:.0f} s"
        )

    def is_at_rest(self):
        """No record waits, no job is due, and no conversation is still to be judged."""
        gateway, team = self.loads.customers.agent, self.loads.team
        unjudged = (
            team.ask(f'{{ judging(agent: "{agent.uid}") {{ waiting }} }}')["waiting"]
            for agent in (gateway, self.loads.senders.agent)
        )
        return not (
            metric(self.cluster.url, self.cluster.operator.key, "backlog_entries")
            or any(unjudged)
            or self.cluster.sql(
                "SELECT key FROM outbox WHERE run_at < now() + interval '10 minutes' AND event != 'SweepDue'"
            )
        )


@pytest.fixture(scope="session")
def run(tmp_path_factory, provider_host, pytestconfig):
    logs, settings = tmp_path_factory.mktemp("logs"), {"DUET_LIMIT_SECONDS": "2"}
    with (
        hold_folder(tmp_path_factory.mktemp("stores")) as folder,
        run_postgres(folder) as postgres,
        run_valkey(folder) as valkey,
        cluster(
            logs, postgres.url, valkey.url, 2, DUET_ALLOW_HOSTS=provider_host.address, **settings
        ) as duet,
    ):
        made = Run(duet, Loads(duet, provider_host), pytestconfig.stash.setdefault(FIGURES, []))
        for load in made.loads.all:
            load.start()
        eventually(lambda: made.loads.have_all_moved_since(0), RECOVERY_SECONDS)

        for copy in duet.copies:
            made.suffer(f"kill -9 of {copy.log.stem}", killed(duet, copy, made.loads.customers))
        made.suffer("PostgreSQL crashed", postgresql_crashed(postgres))
        made.redis_killed_at = time.time()
        made.suffer("Redis crashed", redis_crashed(valkey))
        made.suffer("Redis emptied", redis_emptied(duet, valkey, made.waiting_when_emptied))

        for load in made.loads.all:
            load.stop()
        eventually(made.is_at_rest, RECOVERY_SECONDS, pause=1)
        yield made


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(FIGURES, ()):
        terminalreporter.line(line)
