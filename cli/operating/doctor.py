"""What `doctor` looks at. It changes nothing."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

from redis import RedisError, ResponseError

from ...core.catalog.models import endpoint_of
from ...core.catalog.roles import model_for
from ...core.catalog.tables import ModelRole
from ...core.kit.database import MOST_CONNECTIONS
from ...core.kit.heartbeats import Duty, running
from ...core.kit.outbox import depths
from ...core.kit.refusals import Refusal
from ...core.kit.runtime import Runtime
from ...core.kit.settings import Settings
from ...core.kit.text import count
from ...core.migrations.migrate import all_tables, revisions, stored_revision
from ...core.rollouts.backlog import depth_of
from ...core.workflows.secret_key import count_needing_fallback, is_wrong_key
from ...core.workspaces.workspaces import find_operator
from ..duetmachines import Failure
from ..embedded.preparing import blaming

OLDEST_POSTGRESQL, OLDEST_REDIS = 15, 7
NOTICE_SECONDS = 3
MOST_SKEW_SECONDS = 2
LATE_SECONDS = 60
# A gateway only reads routes, and checks the key for /metrics.
GATEWAY_CONNECTIONS = 4
WITHOUT = {
    Duty.API: ("api", "There is no console, and no command works."),
    Duty.INTERACTIVE_WORKER: ("worker", "No check runs."),
    Duty.BULK_WORKER: ("worker", "Nothing is judged, and no large run is played."),
    Duty.WRITER: ("writer", "The gateway's requests are not logged, counted or billed."),
    Duty.SCHEDULER: ("scheduler", "No hard limit rolls back, no split is counted and no month closes."),
}


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Result:
    name: str
    status: Status
    message: str
    remedy: str | None = None


def _result(name: str, message: str, is_well: bool, otherwise: Status, remedy: str) -> Result:
    return Result(name, Status.OK, message) if is_well else Result(name, otherwise, message, remedy)


async def examine(settings: Settings) -> list[Result]:
    """A store that cannot be used is one failure, and what rests on it is not looked at."""
    all_tables()
    with blaming("DUET_REDIS_URL"):
        runtime = Runtime(settings)
    async with aclosing(runtime):
        results = [_address(settings)]
        results += await _of_store("postgresql", "DUET_DATABASE_URL", _postgresql(runtime))
        results += await _of_store("redis", "DUET_REDIS_URL", _redis(runtime))
        failed = {each.name for each in results if each.status is Status.FAILED}
        if "redis" not in failed:
            results += [*await _processes(runtime), await _backlog(runtime)]
        if not failed & {"postgresql", "redis", "migrations"}:
            looks: list[Callable[[Runtime], Awaitable[Result]]] = [_secret_key, _operator, _jobs, _judge]
            results += [await look(runtime) for look in looks]
    return results


async def _of_store(name: str, variable: str, looking: AsyncIterator[Result]) -> list[Result]:
    try:
        with blaming(variable):
            return [each async for each in looking]
    except Failure as failure:
        return [Result(name, Status.FAILED, failure.message, failure.remedy)]


def _address(settings: Settings) -> Result:
    url = urlsplit(settings.public_url)
    is_safe = url.scheme == "https" or url.hostname in {"127.0.0.1", "localhost", "::1"}
    remedy = (
        "Keys and passwords would travel in the clear. Put a TLS proxy in front, and set DUET_PUBLIC_URL."
    )
    return _result("address", f"Links lead to {settings.public_url}.", is_safe, Status.WARNING, remedy)


async def _postgresql(runtime: Runtime) -> AsyncIterator[Result]:
    connection = await runtime.database.connect()
    try:
        shown = dict(await connection.fetch("SELECT name, setting FROM pg_settings"))
        asked_at = time.time()
        theirs = await connection.fetchval("SELECT extract(epoch FROM clock_timestamp())::float")
        skew = max(0, asked_at - theirs, theirs - time.time())
        hears = await _hears_notices(runtime, connection)
    finally:
        await connection.close()
    major, encoding = int(shown["server_version_num"]) // 10_000, shown["server_encoding"]
    is_fit = major >= OLDEST_POSTGRESQL and encoding == "UTF8"
    remedy = f"Duet needs PostgreSQL {OLDEST_POSTGRESQL} or later, and a database in UTF8."
    yield _result("postgresql", f"Version {major}, in {encoding}.", is_fit, Status.FAILED, remedy)

    durable = {name: shown[name] for name in ("fsync", "synchronous_commit")}
    said = ", ".join(f"{name} is {value}" for name, value in durable.items())
    remedy = "A crash would lose what was acknowledged, billed answers included. Turn both on."
    yield _result("durability", f"{said}.", "off" not in durable.values(), Status.FAILED, remedy)

    said = "LISTEN works." if hears else "A notification did not arrive."
    remedy = "Connect directly, or through a pooler in session mode."
    yield _result("notifications", said, hears, Status.FAILED, remedy)

    remedy = "Leases and months are timed by each machine's own clock. Run NTP on all of them."
    said = f"This machine is within {skew:.1f} s of PostgreSQL."
    yield _result("clock", said, skew <= MOST_SKEW_SECONDS, Status.WARNING, remedy)

    with suppress(RedisError):
        processes = {each.name: each.duty for each in await running(runtime.redis)}.values()
        most = sum(GATEWAY_CONNECTIONS if duty is Duty.GATEWAY else MOST_CONNECTIONS for duty in processes)
        said = f"The processes that are running may open {most}, and max_connections is {shown['max_connections']}."
        remedy = "Requests and jobs would fail at the peak. Raise max_connections."
        yield _result("connections", said, most < int(shown["max_connections"]), Status.WARNING, remedy)

    async with runtime.database.transaction() as session:
        stored, known = await stored_revision(session), revisions()
    said = f"The database is at {stored or 'no revision'}, and this release at {known[-1]}."
    remedy = (
        "Run `duetmachines migrate`." if stored in [None, *known] else "Run the later release that wrote it."
    )
    yield _result("migrations", said, stored == known[-1], Status.FAILED, remedy)


async def _hears_notices(runtime: Runtime, listening: Any) -> bool:
    """Sent on another connection, since a pooler in transaction mode would still deliver one to its sender."""
    channel, heard = f"duet_doctor_{secrets.token_hex(4)}", asyncio.Event()
    await listening.add_listener(channel, lambda *_: heard.set())
    sending = await runtime.database.connect()
    await sending.execute(f"NOTIFY {channel}")
    await sending.close()
    with suppress(TimeoutError):
        await asyncio.wait_for(heard.wait(), NOTICE_SECONDS)
    return heard.is_set()


async def _redis(runtime: Runtime) -> AsyncIterator[Result]:
    # Hosted services switch CONFIG off, and INFO says all that is needed.
    info: dict[str, Any] = {}
    await runtime.redis.ping()
    with suppress(ResponseError):
        info = await runtime.redis.info()
    if "redis_version" not in info:
        remedy = "See for yourself that it has append-only persistence and never evicts."
        yield Result("redis", Status.WARNING, "It answers, and does not describe itself.", remedy)
        return
    version = str(info["redis_version"])
    is_fit = int(version.partition(".")[0]) >= OLDEST_REDIS and not info.get("cluster_enabled")
    said = f"Valkey {info['valkey_version']}." if "valkey_version" in info else f"Version {version}."
    remedy = f"Duet needs Redis {OLDEST_REDIS} or later, or Valkey, and not as a cluster."
    yield _result("redis", said, is_fit, Status.FAILED, remedy)

    is_on = bool(info.get("aof_enabled"))
    remedy = "A restart would lose the requests that wait for the writer. Set appendonly to yes."
    yield _result("persistence", f"appendonly is {'yes' if is_on else 'no'}.", is_on, Status.FAILED, remedy)

    policy = info.get("maxmemory_policy")
    remedy = "When it is full it would drop requests' records without a word. Set it to noeviction."
    yield _result("eviction", f"maxmemory-policy is {policy}.", policy == "noeviction", Status.FAILED, remedy)


async def _processes(runtime: Runtime) -> list[Result]:
    alive = await running(runtime.redis)
    copies = Counter(each.duty for each in alive)
    results = [Result(Duty.GATEWAY, Status.OK, f"{copies[Duty.GATEWAY]} running, besides the API's own.")]
    for duty, (role, harm) in WITHOUT.items():
        remedy = f"{harm} Start `duetmachines serve {role}`."
        results.append(_result(duty, f"{copies[duty]} running.", copies[duty] > 0, Status.FAILED, remedy))
    if others := sorted({each.name for each in alive if each.fingerprint != runtime.sealer.fingerprint}):
        said = f"These seal with another secret key than this one: {', '.join(others)}."
        results.append(
            Result("same_key", Status.FAILED, said, "Start them again with the same DUET_SECRET_KEY.")
        )
    return results


async def _backlog(runtime: Runtime) -> Result:
    depth = await depth_of(runtime.redis)
    said = f"The writer is {depth.lag_seconds:.0f} s behind, and has set aside {depth.set_aside:,}."
    is_well = depth.lag_seconds < LATE_SECONDS and not depth.set_aside
    return _result(
        "backlog", said, is_well, Status.FAILED, "Read the writer's log. If it is only busy, add another."
    )


async def _secret_key(runtime: Runtime) -> Result:
    async with runtime.database.transaction() as session:
        is_wrong = await is_wrong_key(session, runtime.sealer)
        left = await count_needing_fallback(session, runtime.redis, runtime.sealer)
    if is_wrong:
        return Result(
            "secret_key", Status.FAILED, "It does not open the database.", "Put the right one back."
        )
    if not runtime.settings.fallback_secret_key:
        return Result("secret_key", Status.OK, "It opens the database.")
    unused = "If DUET_FALLBACK_SECRET_KEY is the new key, swap the two next. If it is the old one, unset it."
    remedy = "Run `duetmachines rotate-key`." if left else unused
    said = f"A rotation is under way, with {count(left, 'item')} left under the fallback key."
    return Result("secret_key", Status.WARNING, said, remedy)


async def _operator(runtime: Runtime) -> Result:
    async with runtime.database.transaction() as session:
        operator = await find_operator(session)
    said = f"It is {operator.email}." if operator else "There is none, so nobody can sign in."
    return _result("operator", said, bool(operator), Status.FAILED, "Run `duetmachines setup`.")


async def _jobs(runtime: Runtime) -> Result:
    async with runtime.database.transaction() as session:
        queues = (await depths(session, runtime.clock())).values()
    longest = max(each.wait_seconds for each in queues)
    said = (
        f"{sum(each.running for each in queues)} running and {sum(each.waiting for each in queues)} waiting"
    )
    said += f", the oldest for {longest:.0f} s." if longest else "."
    return _result("jobs", said, longest < LATE_SECONDS, Status.FAILED, "Read the workers' log.")


async def _judge(runtime: Runtime) -> Result:
    try:
        async with runtime.database.transaction() as session:
            model = await model_for(session, runtime.settings, ModelRole.JUDGE, "Judging")
            await endpoint_of(session, model.uid, runtime.sealer, runtime.clock())
    except Refusal as refusal:
        return Result("judge", Status.WARNING, refusal.message, refusal.remedy)
    return Result("judge", Status.OK, f"It is {model.name}.")
