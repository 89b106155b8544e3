"""Duet's gateway, LiteLLM and TensorZero against one mock upstream: `run.py [--alone]`.

Each gateway has one core to itself. The load, the upstream, and Duet's writer, Redis and PostgreSQL share the rest.
Duet authenticates, limits, redacts and stores every request. The peers store nothing.
"""

import os
import resource
import signal
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import servers
from load import Result, load
from redis import Redis
from servers import Server, cpu_seconds, resident_mb
from workload import requests

from duet_machines.core.rollouts import backlog
from support.gateway import Connected, metric
from support.product import Enum, Up, up
from support.provider import Provider

ROUNDS = int(os.environ.get("ROUNDS", 3))
SECONDS = float(os.environ.get("SECONDS_A_ROUND", 10))
SUSTAINED_SECONDS = 6 * SECONDS
CONNECTIONS = 32
OPEN_STREAMS = 2_000
STORING = {"writer": "jobs.writer", "Redis": "valkey-server", "PostgreSQL": "bin/postgres"}

RATE, CPU, LATENCY, STREAM_CPU = FIGURES = ("Requests/s", "CPU ms", "Added p50 ms", "CPU ms a stream")


class Bench:
    def __init__(self, duet: Up, agent: Connected) -> None:
        self.duet, self.agent, self.sent_to_duet = duet, agent, 0
        self._redis = Redis(unix_socket_path=os.path.realpath(duet.folder / "valkey.sockets/valkey.sock"))
        self.figures: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        self._requests: dict[tuple[str, bool], Iterator[bytes]] = {}

    def send(
        self,
        server: Server,
        connections: int,
        seconds: float,
        *,
        streamed: bool = False,
        watch: Callable[[Result], None] = lambda _: None,
    ) -> Result:
        if (server.name, streamed) not in self._requests:
            self._requests[server.name, streamed] = requests(server.path, server.key, server.model, streamed)
        result = load(server.port, self._requests[server.name, streamed], connections, seconds, watch)
        self.sent_to_duet += len(result.latencies) if server.name == "Duet" else 0
        return result

    def metric(self, name: str) -> float:
        return metric(self.duet.url, self.duet.operator.key, name)

    def until_stored(self) -> float:
        started = time.perf_counter()
        while self._redis.xlen(backlog.STREAM):
            time.sleep(0.02)
        return time.perf_counter() - started

    def with_cpu(self, server: Server, figure: str, *, streamed: bool) -> Result:
        """Duet's figure covers all its work, up to the last record's commit."""
        parts = {"gateway": [server.pid]}
        if server.name == "Duet":
            parts |= {part: self.duet.children(named) for part, named in STORING.items()}
        before = {part: cpu_seconds(pids) for part, pids in parts.items()}
        result = self.send(server, CONNECTIONS * (4 if streamed else 1), SECONDS, streamed=streamed)
        self.until_stored()
        used = {
            part: (cpu_seconds(pids) - before[part]) * 1000 / len(result.latencies)
            for part, pids in parts.items()
        }
        self.figures[server.name, figure].append(sum(used.values()))
        for part, milliseconds in used.items():
            self.figures[f"{server.name}: {part}", figure].append(milliseconds)
        return result

    def one_round(self, server: Server, direct: Server) -> None:
        result = self.with_cpu(server, CPU, streamed=False)
        self.figures[server.name, RATE].append(len(result.latencies) / result.seconds)
        through, without = (median(self.send(each, 1, SECONDS / 2).latencies) for each in (server, direct))
        self.figures[server.name, LATENCY].append((through - without) * 1000)
        self.until_stored()
        self.with_cpu(server, STREAM_CPU, streamed=True)

    def of(self, name: str, figure: str) -> float:
        return median(self.figures[name, figure])


def report(what: str, figure: float, target: str, is_met: bool) -> None:
    print(f"{what}: {figure:,.2f} (target {target}: {'met' if is_met else 'MISSED'})", flush=True)


def compare(bench: Bench, gateways: list[Server], direct: Server) -> None:
    print(
        f"With no gateway the load reaches {len(bench.send(direct, CONNECTIONS, 2).latencies) / 2:,.0f} requests/s."
    )
    for server in gateways:
        bench.send(server, CONNECTIONS, 3)
        bench.send(server, CONNECTIONS, 1, streamed=True)
    bench.until_stored()
    for _ in range(ROUNDS):
        for server in gateways:
            bench.one_round(server, direct)

    print(f"{f'Medians of {ROUNDS}':20}", *(f"{figure:>16}" for figure in FIGURES))
    for name in [*(server.name for server in gateways), *(f"Duet: {part}" for part in ("gateway", *STORING))]:
        row = (f"{bench.of(name, figure):,.2f}" if bench.figures[name, figure] else "" for figure in FIGURES)
        print(f"{name:20}", *(f"{cell:>16}" for cell in row))
    if len(gateways) > 1:
        for peer, least in (("LiteLLM", 25), ("TensorZero", 0.7)):
            ratio = bench.of("Duet", RATE) / bench.of(peer, RATE)
            report(f"Our requests/s over {peer}'s", ratio, f"{least} or more", ratio >= least)
        for figure, least in ((CPU, 6), (LATENCY, 10), (STREAM_CPU, 10)):
            ratio = bench.of("LiteLLM", figure) / bench.of("Duet", figure)
            report(f"LiteLLM's {figure} over ours", ratio, f"{least} or more", ratio >= least)


def writer_keeps_up(bench: Bench, ours: Server) -> None:
    """Two cores cannot give each part its own, so the gateway and the writer take turns on one."""
    (writer,), ratios = bench.duet.children(STORING["writer"]), []
    os.sched_setaffinity(writer, {servers.GATEWAY_CORE})
    # More rounds than elsewhere, since the two rates are close and are not taken at the same moment.
    for _ in range(3 * ROUNDS):
        os.kill(writer, signal.SIGSTOP)
        try:
            result = bench.send(ours, CONNECTIONS, SECONDS)
        finally:
            os.kill(writer, signal.SIGCONT)
        served, stored = (
            len(result.latencies) / seconds for seconds in (result.seconds, bench.until_stored())
        )
        print(f"In turn, the gateway served {served:,.0f} requests/s and the writer stored {stored:,.0f}.")
        ratios.append(stored / served)
    os.sched_setaffinity(writer, servers.OTHER_CORES)
    report("The writer's rate over the gateway's", median(ratios), "1 or more", median(ratios) >= 1)

    result = bench.send(ours, CONNECTIONS, SUSTAINED_SECONDS)
    lag, rest = bench.metric("writer_lag_seconds"), bench.until_stored()
    print(
        f"With the writer on the shared core, {result.seconds:.0f} s at {len(result.latencies) / result.seconds:,.0f} "
        f"requests/s left it {lag:.1f} s behind, which it made up in {rest:.1f} s."
    )


def open_streams(bench: Bench, ours: Server, upstream_url: str) -> None:
    slow = bench.agent.upstream("mock", ("2.50", "1.25", "10"), f"{upstream_url}/slow/v1")
    bench.duet.operator.mutate("setUpstream", agent=bench.agent.uid, arm=Enum("INCUMBENT"), upstream=slow)
    time.sleep(1)
    sizes = []

    def watch(result: Result) -> None:
        if result.open == OPEN_STREAMS:
            sizes.append(resident_mb(ours.pid))

    bench.send(ours, OPEN_STREAMS, 0, streamed=True, watch=watch)
    report(f"MB resident with {OPEN_STREAMS:,} streams open", max(sizes), "250 or less", max(sizes) <= 250)


def main() -> None:
    os.sched_setaffinity(0, servers.OTHER_CORES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        direct = stack.enter_context(servers.upstream())
        url = f"http://127.0.0.1:{direct.port}"
        duet = stack.enter_context(up(folder / "duet", f"--allow-host=127.0.0.1:{direct.port}"))
        agent = stack.enter_context(Connected(duet.operator, Provider(f"{url}/v1"), rpm=100_000_000))
        gateways = [ours := stack.enter_context(servers.duet(duet.folder, agent.key))]
        if "--alone" not in sys.argv:
            gateways += [
                stack.enter_context(peer(folder, f"{url}/v1"))
                for peer in (servers.litellm, servers.tensorzero)
            ]

        bench = Bench(duet, agent)
        compare(bench, gateways, direct)
        writer_keeps_up(bench, ours)
        open_streams(bench, ours, url)
        bench.until_stored()
        answered, shed = agent.total(outcome="ANSWERED"), bench.metric("texts_shed_total")
        print(
            f"Duet was sent {bench.sent_to_duet:,} requests and logged {answered:,}, {shed:,.0f} without text."
        )
        if shed or answered != bench.sent_to_duet:
            raise SystemExit("Records were lost, so these figures do not count.")


if __name__ == "__main__":
    main()
