"""Stored traces: adding fragments to them, and erasing a conversation's part of them."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
import zstandard
from sqlalchemy import ARRAY, ColumnElement, Text, bindparam, delete, select
from sqlalchemy.dialects.postgresql import insert

from ..kit.database import Session, among
from .assembly import assemble
from .tables import Trace
from .tombstones import bury
from .traces import Pieces, Share, add_piece, shares_of
from .values import Fragment, Kind, Record, Rejected

MAX_FRAGMENTS = 20_000
MAX_TRACES = 1_000

_FRAGMENTS = msgspec.json.Decoder(list[Fragment])
_TABLE = Trace.__table__


@dataclass
class _Loaded:
    source: str
    id: str
    pieces: Pieces = field(default_factory=dict)
    alone: bool = False
    stored: bytes = b""
    conversations_before: Sequence[str] = ()
    shares: dict[str, Share] = field(default_factory=dict)

    @classmethod
    def of(cls, row: Any) -> "_Loaded":
        stored = zstandard.decompress(row.fragments)
        pieces = {(piece.id, piece.part): piece for piece in _FRAGMENTS.decode(stored)}
        before = [key.partition("/")[2] for key in row.conversation_keys]
        return cls(row.source, row.id, pieces, row.alone, stored, before)

    def work_out(self) -> "_Loaded":
        self.shares = shares_of(self.pieces.values(), alone=self.alone)
        return self

    def row(self, agent_uid: str, now: datetime) -> dict[str, Any] | None:
        """None if nothing has changed. Compression removes the history that each call repeats."""
        encoded = msgspec.json.encode([self.pieces[key] for key in sorted(self.pieces)])
        if encoded == self.stored:
            return None
        keys = [f"{agent_uid}/{conversation_id}" for conversation_id in self.shares]
        own = {"source": self.source, "id": self.id, "conversation_keys": keys, "alone": self.alone}
        return {"agent_uid": agent_uid, "fragments": zstandard.compress(encoded), "received_at": now, **own}


@dataclass
class Reworked:
    records: list[Record]
    """What the source's traces now say of each conversation that the fragments touched."""
    abandoned: list[str]
    """Conversations in which the source no longer has a share."""
    rejected: list[Rejected]


async def add_fragments(
    session: Session, agent_uid: str, source: str, fragments: Sequence[Fragment], now: datetime
) -> Reworked:
    """The caller holds the agent's traffic lock."""
    mine = (_TABLE.c.agent_uid == agent_uid, _TABLE.c.source == source)
    rows = await session.execute(
        select(_TABLE).where(*mine, among(_TABLE.c.id, {each.trace for each in fragments}))
    )
    traces, rejected = await asyncio.to_thread(_add, source, rows.all(), fragments)

    touched = {each for trace in traces for each in (*trace.shares, *trace.conversations_before)}
    others = await session.execute(
        select(_TABLE).where(
            _TABLE.c.source == source,
            _sharing(agent_uid, touched),
            ~among(_TABLE.c.id, [t.id for t in traces]),
        )
    )
    shares = await asyncio.to_thread(_gather, others.all(), traces, touched)
    await _write(session, agent_uid, traces, now)
    records = await asyncio.to_thread(lambda: [assemble(*each) for each in shares.items()])
    return Reworked(records, [each for each in touched if each not in shares], rejected)


def _add(
    source: str, rows: Iterable[Any], fragments: Sequence[Fragment]
) -> tuple[list[_Loaded], list[Rejected]]:
    traces, rejected = {row.id: _Loaded.of(row) for row in rows}, []
    for fragment in fragments:
        if fragment.trace not in traces:
            traces[fragment.trace] = _Loaded(source, fragment.trace)
        pieces = traces[fragment.trace].pieces
        if len(pieces) < MAX_FRAGMENTS or (fragment.id, fragment.part) in pieces:
            add_piece(pieces, fragment)
        else:
            rejected.append(
                Rejected(f"its trace already has {MAX_FRAGMENTS:,} spans", f"span {fragment.id!r}")
            )
    return [trace.work_out() for trace in traces.values()], rejected


def _gather(others: Iterable[Any], traces: list[_Loaded], touched: set[str]) -> dict[str, list[Share]]:
    shares: defaultdict[str, list[Share]] = defaultdict(list)
    for row in others:
        for conversation_id, share in _Loaded.of(row).work_out().shares.items():
            if conversation_id in touched:
                shares[conversation_id].append(share)
    for trace in traces:
        # An id that never changes, such as a service's name, would otherwise make every batch slower than the last.
        if any(
            len(shares.get(each, ())) >= MAX_TRACES and each not in trace.conversations_before
            for each in trace.shares
        ):
            trace.alone = True
            trace.work_out()
        for conversation_id, share in trace.shares.items():
            shares[conversation_id].append(share)
    return shares


async def erase(
    session: Session, agent_uid: str, ids: Collection[str], now: datetime, *, keep_figures: bool
) -> None:
    """Remove these conversations' text from their traces, and without `keep_figures` all that is theirs."""
    traces = [
        _Loaded.of(row).work_out()
        for row in await session.execute(select(_TABLE).where(_sharing(agent_uid, ids)))
    ]
    kept = []
    for trace in traces:
        if not keep_figures and set(trace.shares) <= set(ids):
            await session.execute(
                delete(Trace).filter_by(agent_uid=agent_uid, source=trace.source, id=trace.id)
            )
            # A span of it that came again by itself would be a conversation under the trace's id.
            await bury(session, agent_uid, trace.id, now)
            continue
        spans = {span for each, share in trace.shares.items() if each in ids for span in share.span_ids}
        # Ignored spans belong to no share, and hold text too.
        spans |= {piece.id for piece in trace.pieces.values()} - {
            s for share in trace.shares.values() for s in share.span_ids
        }
        for piece in (piece for piece in trace.pieces.values() if piece.id in spans):
            piece.input, piece.output, piece.tools, piece.parameters, piece.metadata = [], [], None, None, {}
            if not keep_figures:
                # Its usage stays, so that an ancestor's total over it is still seen to be a repeat.
                piece.conversation, piece.kind = None, piece.kind if piece.kind is Kind.IGNORED else None
        kept.append(trace.work_out())
    await _write(session, agent_uid, kept, now)


def _sharing(agent_uid: str, ids: Collection[str]) -> ColumnElement[bool]:
    keys = bindparam(None, [f"{agent_uid}/{conversation_id}" for conversation_id in ids], type_=ARRAY(Text))
    return _TABLE.c.conversation_keys.bool_op("&&")(keys)


async def _write(session: Session, agent_uid: str, traces: Sequence[_Loaded], now: datetime) -> None:
    if rows := [row for trace in traces if (row := trace.row(agent_uid, now))]:
        new = insert(_TABLE)  # type: ignore[arg-type]
        updated = {
            name: new.excluded[name] for name in ("conversation_keys", "alone", "fragments", "received_at")
        }
        await session.execute(
            new.on_conflict_do_update(index_elements=list(_TABLE.primary_key), set_=updated), rows
        )
