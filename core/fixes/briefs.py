"""Choosing what the patcher is shown: the finding, and as many failures as its context holds."""

import json
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import undefer

from ..findings.tables import Finding, Issue
from ..graders.judge import BYTES_A_TOKEN, SMALLEST_PART_BYTES, TOKENS_FOR_THE_REST
from ..kit.database import Session
from ..replays.tables import Replay, ReplayStatus, Test
from ..replays.tests import definition_of
from .failures import describe_failure
from .patcher import Brief
from .reports import ProofReport
from .tables import FixProof

MOST_FAILURES = 6


async def brief_of(session: Session, report: ProofReport, context_tokens: int) -> Brief:
    results = [f"It {report.obstacles(patch.number, named=False)}." for patch in report.patches]
    finding = await _finding(session, report.proof)
    taken = len(json.dumps([report.definitions[-1].stored(), finding], ensure_ascii=False).encode())
    room = (context_tokens - TOKENS_FOR_THE_REST) * BYTES_A_TOKEN - taken
    return Brief(report.definitions, results, finding, await _failures(session, report, room))


async def _finding(session: Session, proof: FixProof) -> dict[str, Any] | None:
    """Without an issue's `expected`, since that is what its test's rubric is made from."""
    if proof.finding_uid is None:
        return None
    finding = await session.get_one(Finding, proof.finding_uid)
    issues = await session.scalars(select(Issue).where(Issue.uid.in_(proof.issue_uids)).order_by(Issue.seq))
    return {
        "title": finding.title,
        "seen": [{"quote": each.quote, "fault": each.explanation} for each in issues],
    }


async def _failures(session: Session, report: ProofReport, room: int) -> list[dict[str, Any]]:
    """From the latest side, and a test's second only when every test has had one."""
    results, latest = report.results, report.sides[-1]
    wanted = results.targets
    if latest.position:
        wanted = [
            uid for uid, change in results.changes(latest.position).items() if change.effect.stands_in_the_way
        ]
    failed = await session.execute(
        select(Replay.uid, Replay.test_uid)
        .where(
            Replay.side_uid == latest.uid,
            Replay.test_uid.in_(wanted),
            Replay.status.in_([ReplayStatus.FAILED, ReplayStatus.NOT_REACHED]),
        )
        .order_by(Replay.seq)
    )
    by_test: dict[str, list[str]] = {}
    for uid, test_uid in failed:
        by_test.setdefault(test_uid, []).append(uid)
    chosen = [uids[turn] for turn in range(2) for uids in by_test.values() if turn < len(uids)]
    chosen = chosen[: max(1, min(MOST_FAILURES, room // SMALLEST_PART_BYTES))]
    rows = await session.execute(
        select(Test, Replay)
        .join(Replay, Replay.test_uid == Test.uid)
        .where(Replay.uid.in_(chosen))
        .options(undefer(Replay.transcript))
        .order_by(Replay.seq)
        .execution_options(populate_existing=True)
    )
    return [
        describe_failure(definition_of(test), replay, max(SMALLEST_PART_BYTES, room // len(chosen)))
        | {"caused_by_patch": test.uid not in results.targets}
        for test, replay in rows
    ]
