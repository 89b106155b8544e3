"""A worker's Prometheus metrics, and one page for all workers. No label names a workspace or an agent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily

from ..core.kit.heartbeats import Duty, Running
from ..core.kit.outbox import Queue, QueueDepth
from ..core.rollouts.backlog import Depth
from ..core.rollouts.records import RequestRecord
from ..core.rollouts.tables import Arm, RequestOutcome

PREFIX = "duet_gateway_"
SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300)


class _Family(msgspec.Struct, array_like=True):
    name: str
    description: str
    kind: str
    samples: list[tuple[str, dict[str, str], float]]


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, description: str, *labels: str) -> Counter:
            return Counter(PREFIX + name, description, labels, registry=registry)

        def gauge(name: str, description: str) -> Gauge:
            return Gauge(PREFIX + name, description, registry=registry)

        def by_arm(name: str, description: str) -> dict[Arm, Histogram]:
            histogram = Histogram(PREFIX + name, description, ["arm"], buckets=SECONDS, registry=registry)
            return {arm: histogram.labels(arm) for arm in Arm}

        self.refusals = counter("refusals", "Requests that the gateway turned away.", "code")
        self.dropped = counter("records_dropped", "Records for which there was no room.")
        self.shed = counter("texts_shed", "Records that kept their figures and lost their text.")
        self.open = gauge("open_requests", "Requests under way.")
        self.buffered = gauge("buffered_records", "Records in memory that Redis has not taken yet.")
        self.redis_up = gauge("redis_up", "0 while the worker is doing without Redis.")
        self.routes_age = gauge("routes_age_seconds", "Since routes were last read from PostgreSQL.")
        self._requests = counter("requests", "Requests that went upstream.", "arm", "outcome")
        self._by_outcome: dict[tuple[Arm, RequestOutcome], Counter] = {}
        self._shadows = counter("shadow_calls", "Shadow calls, skipped ones included.", "outcome")
        self._failovers = counter("failovers", "Requests that the current model took over.")
        self._latency = by_arm("latency_seconds", "To the end of an answer.")
        self._first_token = by_arm("first_token_seconds", "To the first token of a stream.")

    def observe(self, record: RequestRecord) -> None:
        if record.is_shadow:
            self._shadows.labels(record.outcome).inc()
        elif arm := record.arm:
            if (labels := (arm, record.outcome)) not in self._by_outcome:
                self._by_outcome[labels] = self._requests.labels(*labels)
            self._by_outcome[labels].inc()
            if record.outcome is RequestOutcome.ANSWERED:
                self._latency[arm].observe((record.latency_ms or 0) / 1000)
            if record.first_token_ms is not None:
                self._first_token[arm].observe(record.first_token_ms / 1000)
            if record.failover_cause:
                self._failovers.inc()

    def snapshot(self) -> bytes:
        families = [
            _Family(
                each.name,
                each.documentation,
                each.type,
                [s[:3] for s in each.samples if not s.name.endswith("_created")],
            )
            for each in self._registry.collect()
        ]
        return msgspec.json.encode(families)


@dataclass(frozen=True)
class _Page:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def exposition(snapshots: Mapping[str, bytes], depth: Depth | None) -> bytes:
    """Each worker's series stay apart, under its name, so that one's restart resets only its own counters."""
    families: dict[str, Metric] = {}
    for worker, snapshot in sorted(snapshots.items()):
        for each in msgspec.json.decode(snapshot, type=list[_Family]):
            family = families.setdefault(each.name, Metric(each.name, each.description, each.kind))
            for name, labels, value in each.samples:
                family.add_sample(name, labels | {"worker": worker}, value)
    if depth:
        for name, description, value in (
            ("backlog_entries", "Batches of records that wait for a writer.", depth.entries),
            ("backlog_bytes", "Their size.", depth.bytes),
            ("writer_lag_seconds", "How long the oldest has waited.", depth.lag_seconds),
            ("set_aside_entries", "Batches that no writer could store.", depth.set_aside),
        ):
            families[name] = GaugeMetricFamily(PREFIX + name, description, value)
    return generate_latest(_Page(families.values()))


def server_exposition(jobs: Mapping[Queue, QueueDepth] | None, running: Sequence[Running] | None) -> bytes:
    """What is true of the whole server. A figure whose store is away is left out, since it is not zero."""
    families = [GaugeMetricFamily("duet_database_up", "0 while PostgreSQL is away.", jobs is not None)]
    for name, description in (
        ("running", "Jobs that a worker holds."),
        ("waiting", "Jobs that are due, and that no worker holds."),
        ("wait_seconds", "Since the oldest of those fell due."),
        ("retried", "Unfinished jobs that have failed or lost their worker."),
    ):
        families.append(family := GaugeMetricFamily(f"duet_jobs_{name}", description, labels=["queue"]))
        for queue, depth in (jobs or {}).items():
            family.add_metric([queue], getattr(depth, name))
    families.append(
        family := GaugeMetricFamily("duet_processes", "Copies that are running.", labels=["role"])
    )
    if running is not None:
        for duty in Duty:
            family.add_metric([duty], sum(each.duty is duty for each in running))
    return generate_latest(_Page(families))
