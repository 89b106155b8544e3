"""An agent's stored tests."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import func, select

from ..agents.declared import Edits, current, reconcile, same
from ..agents.tables import Agent
from ..kit.database import Json, Session
from ..kit.paging import Page, Window, pages_by_parent
from ..kit.refusals import Refusal, RefusalCode
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from .definitions import MAX_TESTS, TestDefinition
from .tables import REACHED, Replay, ReplayStatus, Run, RunStatus, Side, Test, TestOrigin

# As many as one check plays. Fewer would let a flaky test drop out by chance, and its regression with it.
MISSES_TO_LEAVE_OUT = 5


def definition_of(test: Test) -> TestDefinition:
    return TestDefinition.model_validate(test.definition)


async def save_tests(
    session: Session,
    caller: Caller,
    agent: Agent,
    tests: Sequence[TestDefinition],
    origin: TestOrigin,
    now: datetime,
) -> Edits:
    """Add or replace tests by name. An agent file also removes the tests that it had and has no more."""
    from_file = origin is TestOrigin.FILE
    wanted: dict[str, dict[str, Any]] = {
        test.name: {"origin": origin, "definition": test.stored(), "in_file": from_file} for test in tests
    }
    present = await current(session, caller, agent, Test)
    affected = [test for test in present if test.name in wanted or (from_file and test.in_file)]
    require_room(len(present) - len(affected) + len(wanted))
    by_name = {test.name: test for test in affected}
    # A test that is renamed or copied still holds its conversation's text, and has to go when that is deleted.
    by_customer = {_customer_of(test.definition): test for test in present if test.conversation_uid}
    for name, columns in wanted.items():
        written = columns["definition"]
        if old := by_name.get(name) or (by_customer and by_customer.get(_customer_of(written))):
            columns |= source_of(old)
            # A file takes over a test that it lists unchanged, as an export does. One that is edited is its editor's.
            if from_file and same(old.definition | {"name": name}, written):
                old.in_file, columns["origin"] = old.in_file or old.name == name, old.origin
    return await reconcile(session, agent, Test, "tst", affected, wanted, now)


def _customer_of(definition: Json) -> str:
    return json.dumps(definition["customer"], sort_keys=True)


def source_of(test: Test) -> dict[str, Any]:
    """Where a test came from, which stays with its name through edits and rebuilds."""
    return {name: getattr(test, name) for name in ("basis", "conversation_uid", "finding_uid", "set_aside")}


def require_room(tests: int) -> None:
    if tests > MAX_TESTS:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED, f"An agent has at most {MAX_TESTS:,} tests.", "Remove some first."
        )


async def remove_test(session: Session, caller: Caller, uid: str, now: datetime) -> Test:
    test = await owned(session, caller, Test, uid, "test", for_update=True)
    if test.retired_at is None:
        test.retired_at = now
        audit.record(session, caller, "test.removed", test.uid, {"name": test.name}, now)
    return test


async def tests_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], window: Window
) -> dict[str, Page[Test]]:
    mine = Test.workspace_uid == caller.workspace_uid
    return await pages_by_parent(
        session, Test, Test.agent_uid, agent_uids, mine, Test.retired_at.is_(None), window=window
    )


async def missing_their_point(
    session: Session, tests: Sequence[Test], configuration_uid: str, model_uid: str | None
) -> set[str]:
    """The uids of the tests whose last replays on this configuration and model never got to their point.

    Broken replays and unfinished runs show nothing either way. A test with no such history is given the
    benefit of the doubt, as is one that has been edited, since an edit makes a new row.
    """
    latest = (
        select(Replay.status)
        .join(Side, Side.uid == Replay.side_uid)
        .join(Run, Run.uid == Replay.run_uid)
        .where(
            Replay.test_uid == Test.uid,
            Replay.status.in_([*REACHED, ReplayStatus.NOT_REACHED]),
            Side.configuration_uid == configuration_uid,
            Side.model_uid == model_uid,
            # A workspace's own candidate has no uid either.
            Side.own_model.is_(None) | ((Run.kind == "check") & (Side.position == 0)),
            Run.status == RunStatus.FINISHED,
        )
        .order_by(Replay.seq.desc())
        .limit(MISSES_TO_LEAVE_OUT)
        .lateral()
    )
    query = (
        select(Test.uid)
        .join(latest, latest.c.status == ReplayStatus.NOT_REACHED)
        .where(Test.uid.in_([test.uid for test in tests]))
        .group_by(Test.uid)
        .having(func.count() == MISSES_TO_LEAVE_OUT)
    )
    return set(await session.scalars(query))
