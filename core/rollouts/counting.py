"""Adding requests to their window's tally, in the transaction that stores them, and so exactly once."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select, text

from ..conversations.rows import Rows
from ..conversations.state import MOST_TRUSTED_SOURCE, State
from ..kit.changes import announce
from ..kit.database import Session, among, copy_rows, update_rows
from .rollouts import topic_of
from .tables import Arm, Request, RequestOutcome, Rollout, ShadowCall, Stage, WindowConversation, WindowTally
from .tallies import Call, ConversationSums, Part, Parts, RequestSums, encode, parts_of, request_sums_of

WHOLE = (RequestOutcome.ANSWERED, RequestOutcome.FAILED)
PAIRED = ("conversation_id", "started_at", "outcome", "latency_ms", "cost")
# Through the primary key for each, however little PostgreSQL knows of a window that has just begun.
_LOAD = text("""
    SELECT next.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT * FROM window_conversations WHERE (tally_key, conversation_id) >= (:key, wanted)
        ORDER BY tally_key, conversation_id LIMIT 1
    ) AS next WHERE tally_key = :key AND conversation_id = wanted
""")


def tally_key(rollout: Rollout) -> str:
    return f"{rollout.agent_uid}/{rollout.window}"


async def load_members(session: Session, key: str, ids: Collection[str]) -> dict[str, Any]:
    rows = await session.execute(_LOAD, {"key": key, "ids": list(ids)})
    return {row.conversation_id: row for row in rows}


async def tally_requests(
    rows: Rows, requests: Sequence[Call], shadows: Sequence[Call], now: datetime
) -> None:
    """Both have just been stored, under the traffic lock. Those of an earlier window count for nothing."""
    session, rollout = rows.session, await rows.session.get(Rollout, rows.agent.uid)
    if rollout is None or rollout.stage is Stage.PASSTHROUGH:
        return
    key, is_shadow = tally_key(rollout), rollout.stage is Stage.SHADOW
    lost = sum(each["count"] for each in requests if each["outcome"] is RequestOutcome.LOST)
    requests = [each for each in requests if each["window"] == rollout.window and each["arm"]]
    if is_shadow:
        uids = [each["uid"] for each in (*requests, *shadows) if each["window"] == rollout.window]
        calls, skipped = await _pairs(session, rollout.agent_uid, uids)
    else:
        calls = [
            (Arm.CANDIDATE if each["failover_cause"] is not None else each["arm"], each) for each in requests
        ]
        skipped = 0
    if not (calls or skipped or lost):
        return

    tally = await session.get(WindowTally, key)
    if tally is None:
        empty = {"requests": encode(RequestSums()), "conversations": encode(ConversationSums())}
        session.add(tally := WindowTally(key=key, agent_uid=rollout.agent_uid, counted_at=now, **empty))
    sums = request_sums_of(tally.requests)
    sums.lost += lost
    sums.arms[Arm.CANDIDATE].unfinished += skipped
    by_conversation: defaultdict[str, list[tuple[Arm, Call]]] = defaultdict(list)
    for arm, call in calls:
        by_conversation[call["conversation_id"]].append((arm, call))
        if call["outcome"] is RequestOutcome.ANSWERED and call.get("failover_cause") is None:
            sums.answered_ms.add(round(call["latency_ms"]))

    await session.flush()
    members, added, updated = await load_members(session, key, by_conversation), [], []
    for conversation_id, own in by_conversation.items():
        old = members.get(conversation_id)
        parts: Parts = parts_of(old.parts) if old else {}
        sums.add(parts, -1, paired=is_shadow)
        for arm, call in own:
            part = parts.get(arm) or parts.setdefault(arm, Part())
            counted = part.requests
            part.add(call, sums.hung_after_ms)
            sums.arms[arm].unfinished += part.requests == counted
        sums.add(parts, +1, paired=is_shadow)

        number, state = old and old.number, rows.states.get(conversation_id)
        if not number and Arm.CANDIDATE in parts:
            number = sums.numbered = sums.numbered + 1
        began_earlier = old.began_earlier if old else _began_earlier(state, own[0][1], rollout)
        last_at = max(call["started_at"] for _, call in own)
        due_at = None
        if rollout.stage is Stage.SPLIT and not began_earlier:
            is_open = not ((old and old.counted) or (state and state.facts.ended) or len(parts) > 1)
            due_at = last_at + timedelta(minutes=rows.agent.idle_minutes) if is_open else now
        row = {"tally_key": key, "conversation_id": conversation_id, "parts": encode(parts), "number": number}
        row |= {"last_at": max(last_at, old.last_at) if old else last_at, "due_at": due_at}
        if old:
            updated.append(row)
        else:
            added.append(row | {"arm": own[0][0], "began_earlier": began_earlier})
            for arm in Arm if is_shadow else [own[0][0]]:
                sums.arms[arm].conversations += 1
                sums.arms[arm].earlier += began_earlier
    await copy_rows(session, WindowConversation, added)
    await update_rows(session, WindowConversation, updated, keys=2)
    tally.requests = encode(sums)
    await announce(session, topic_of(rollout.agent_uid))


async def _pairs(session: Session, agent_uid: str, uids: list[str]) -> tuple[list[tuple[Arm, Call]], int]:
    """A request and its shadow call count together, when the second of them is stored. Also those left unpaired."""
    if not uids:
        return [], 0

    async def halves(table: type[Request | ShadowCall], *more: Any) -> Mapping[str, Call]:
        near = (table.agent_uid == agent_uid, table.uid.between(min(uids), max(uids)), among(table.uid, uids))
        found = await session.execute(
            select(table.uid, *(getattr(table, name) for name in PAIRED), *more).where(*near)
        )
        return {row["uid"]: dict(row) for row in found.mappings()}

    served, shadowed = await halves(Request, Request.first_token_ms), await halves(ShadowCall)
    pairs = [(served[uid], shadowed[uid]) for uid in sorted(served.keys() & shadowed.keys())]
    whole = [pair for pair in pairs if pair[1]["outcome"] in WHOLE]
    return [each for pair in whole for each in zip(Arm, pair, strict=True)], len(pairs) - len(whole)


def _began_earlier(state: State | None, first: Call, rollout: Rollout) -> bool:
    """A gateway learns of a new window a little late, so a call that is not in it may be timed after its start."""
    if state is None:
        return False
    facts = state.facts
    called_at = facts.calls[0].at if facts.calls and facts.calls_from == MOST_TRUSTED_SOURCE else None
    return bool(
        (facts.started_at and facts.started_at < rollout.window_started_at)
        or (called_at and called_at < first["started_at"])
    )
