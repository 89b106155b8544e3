"""Duet as it runs on many machines: each role in processes of its own, started by `serve` on given stores."""

import asyncio
import json
import os
import secrets
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import asyncpg

from support.balancer import balancing
from support.product import COMMAND, Workspace, children_of, closed_port, command, environment, eventually

ROLES = ("api", "gateway", "worker", "writer", "scheduler")
LISTENING = ("api", "gateway")


class Copy:
    def __init__(self, role, log):
        self.role, self.log, self.process = role, log, None
        self.port = closed_port() if role in LISTENING else None
        self.url = self.port and f"http://127.0.0.1:{self.port}"

    def start(self, variables):
        listening = ["--port", str(self.port)] if self.port else []
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "serve", self.role, "--json", *listening],
                env=environment(**variables),
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def wait_until_started(self):
        with self.process.stdout as said:
            facts = json.loads(said.readline())
        assert "error" not in facts, facts

    def kill(self):
        """As when its machine goes: nothing of it has a last word."""
        pids = [self.process.pid, *children_of(self.process.pid)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
        self.process.wait()

    def logged(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]


class Cluster:
    def __init__(self, copies, variables):
        self.copies, self.variables = copies, variables
        self.url, self.gateway_url = variables["DUET_PUBLIC_URL"], variables["DUET_GATEWAY_URL"]
        self.database_url = variables["DUET_DATABASE_URL"]
        self.operator = None

    def of(self, role):
        return [copy for copy in self.copies if copy.role == role]

    def start(self, *copies):
        """All at once."""
        for copy in copies:
            copy.start(self.variables)
        for copy in copies:
            copy.wait_until_started()

    def stop(self, *copies):
        """It returns their exit statuses."""
        for copy in copies:
            copy.process.terminate()
        for copy in copies:
            try:
                copy.process.wait(90)
            except subprocess.TimeoutExpired:
                copy.kill()
        return [copy.process.returncode for copy in copies]

    def command(self, *arguments, **variables):
        return command(*arguments, **self.variables | variables)

    def doctor(self, **variables):
        """Each result by its name."""
        done = self.command("doctor", "--json", **variables)
        found = json.loads(done.stdout)
        assert done.returncode == (0 if found["healthy"] else 1)
        return {each["name"]: each for each in found["results"]}

    def wait_until_healthy(self):
        eventually(lambda: not failed(self.doctor()), pause=1)

    def new_workspace(self):
        return self.operator.new_workspace()

    def sql(self, query, *values):
        async def fetch():
            connection = await asyncpg.connect(self.database_url)
            try:
                return await connection.fetch(query, *values)
            finally:
                await connection.close()

        return asyncio.run(fetch())


def failed(results):
    return {name for name, each in results.items() if each["status"] == "failed"}


@contextmanager
def cluster(folder, database_url, redis_url, copies_a_role=1, **variables):
    """On an empty database, which every copy then tries to migrate at the same moment."""
    copies = [Copy(role, folder / f"{role}-{n}.log") for role in ROLES for n in range(1, copies_a_role + 1)]
    with ExitStack() as stack:
        api_url, gateway_url = (
            stack.enter_context(balancing([copy.port for copy in copies if copy.role == role]))
            for role in LISTENING
        )
        given = {
            "DUET_DATABASE_URL": database_url,
            "DUET_REDIS_URL": redis_url,
            "DUET_SECRET_KEY": secrets.token_hex(32),
            "DUET_PUBLIC_URL": api_url,
            "DUET_GATEWAY_URL": gateway_url,
        }
        made = Cluster(copies, given | variables)
        stack.callback(lambda: made.stop(*(copy for copy in copies if copy.process)))
        made.start(*copies)
        made.operator = Workspace(api_url, json.loads(made.command("setup", "--json").stdout)["api_key"])
        yield made
