"""Playing a decisive check: storing what each round showed, and planning the next."""

from datetime import datetime

from sqlalchemy import select

from ..kit.database import Session
from ..replays.runner import RunKind
from ..replays.runs import RunStarted, end_run, plan_replays, run_sides
from ..replays.tables import PLAYED, Replay, RunStatus
from .alerts import announce_verdict
from .measures import by_test, tally
from .proposals import cast_of
from .tables import Check
from .verdict import Pair


class DecisiveCheckStarted(RunStarted, frozen=True):
    pass


async def _conclude_round(session: Session, check: Check, now: datetime) -> None:
    evidence = check.evidence
    assert evidence is not None
    sides = await run_sides(session, check.uid)
    latest = await session.scalars(
        select(Replay)
        .where(Replay.run_uid == check.uid)
        .order_by(Replay.seq.desc())
        .limit(evidence.next_round().replays)
    )
    evidence.add_round(
        [
            (uid, Pair(tally([live]), tally([candidate])))
            for uid, per_side in by_test(sorted(latest, key=lambda replay: replay.repeat), sides).items()
            for live, candidate in zip(*per_side, strict=True)
        ]
    )
    check.evidence = evidence
    if evidence.ending:
        check.verdict = evidence.ending.verdict
        await end_run(session, check, RunStatus.FINISHED, now)
        await announce_verdict(session, check, now)
    else:
        following = evidence.next_round()
        await plan_replays(session, check, sides, following.test_uids, following.repeats, now)


# A replay that misses its point counts as not passing here, so it is not given back.
DECISIVE_CHECK = RunKind(Check, cast_of, charged=PLAYED, conclude=_conclude_round)
