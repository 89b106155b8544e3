"""What a set of files holds, worked out by the server's own rules and without a server.

Everything is spooled to a temporary SQLite database, so that memory does not grow with the files.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter

import msgspec

from ...core.catalog.published import published_prices
from ...core.conversations.assembly import assemble
from ...core.conversations.traces import Pieces, Share, add_piece, shares_of
from ...core.conversations.values import Fragment, Item, Record
from ...core.kit.text import clip, count

SPEND_DAYS = 30
MOST_NAMES = 200
FIGURES = (
    "model_calls", "input_tokens", "cached_tokens", "output_tokens", "turns",
    "without_usage", "without_model", "without_time", "old", "future", "without_customer", "without_prompt",
)  # fmt: skip
SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE fragments (source, trace, content);
CREATE TABLE shares (source, conversation, content);
CREATE TABLE conversations (id PRIMARY KEY, source, {", ".join(FIGURES)}, overwritten) WITHOUT ROWID;
"""
# As on the server, a source corrects itself, and of two sources the one that saw more is believed.
REPLACE = f"""
INSERT INTO conversations VALUES (?, ?, {", ".join("?" for _ in FIGURES)}, 0) ON CONFLICT DO UPDATE
SET source = excluded.source, {", ".join(f"{name} = excluded.{name}" for name in FIGURES)},
  overwritten = overwritten OR (
    source = excluded.source AND excluded.model_calls <= model_calls AND input_tokens NOT IN (0, excluded.input_tokens))
WHERE source IN (excluded.source, '') OR excluded.input_tokens + excluded.output_tokens > input_tokens + output_tokens
"""

_FRAGMENT, _SHARE = msgspec.json.Decoder(Fragment), msgspec.json.Decoder(Share)


@dataclass(frozen=True)
class Findings:
    counts: dict[str, int]
    lacks: dict[str, list[str]]
    """For `spend`, `adoption` and `tests`."""


class Survey:
    def __init__(self, now: datetime) -> None:
        self._now = now
        self._spool = sqlite3.connect("")
        self._spool.executescript(SCHEMA)
        self._models: set[str] = set()
        self._undefined_tools: set[str] = set()
        self._has_outcomes = self._has_metadata = False
        self._only_endings = True

    def add(self, source: str, item: Item, encoded: bytes) -> None:
        if isinstance(item, Fragment):
            self._spool.execute("INSERT INTO fragments VALUES (?, ?, ?)", (source, item.trace, encoded))
        else:
            self._add_record(source, item)

    def _add_record(self, source: str, record: Record) -> None:
        calls, turns, snapshots = record.calls or [], record.turns or [], record.snapshots or []
        usages = [call.usage for call in calls if call.usage]
        fallback = next((snapshot.model for snapshot in snapshots if snapshot.model), None)
        figures = (
            len(calls),
            sum(usage.input for usage in usages),
            sum(usage.cached for usage in usages),
            sum(usage.output for usage in usages),
            len(turns),
            len(calls) - len(usages),
            0 if fallback else sum(call.model is None for call in calls),
            bool(calls) and record.started_at is None,
            bool(record.started_at and record.started_at < self._now - timedelta(days=SPEND_DAYS)),
            bool(record.started_at and record.started_at > self._now + timedelta(hours=1)),
            not any(turn.role == "user" for turn in turns),
            not any(snapshot.prompt for snapshot in snapshots),
        )
        # News without turns, such as an outcome, replaces nothing and is replaced by anything.
        is_news = record.calls is None and record.turns is None
        self._spool.execute(REPLACE, (record.id, "" if is_news else source, *figures))

        self._only_endings &= is_news and bool(record.outcomes or record.ended)
        self._has_outcomes |= bool(record.outcomes)
        self._has_metadata |= bool(record.metadata)
        if len(self._models) < MOST_NAMES:
            self._models.update(filter(None, (call.model or fallback for call in calls if call.usage)))
        if len(self._undefined_tools) < MOST_NAMES:
            defined = {tool["name"] for snapshot in snapshots for tool in snapshot.tools or ()}
            self._undefined_tools |= {call.name for turn in turns for call in turn.tool_calls} - defined

    def finish(self, *, with_prices: bool) -> Findings:
        for source, record in self._assembled():
            self._add_record(f"{source}:traces", record)
        sums = ", ".join(f"coalesce(sum({name}), 0)" for name in (*FIGURES, "overwritten"))
        row = self._spool.execute(f"SELECT count(*), {sums} FROM conversations").fetchone()
        self._spool.close()
        found = dict(zip(("conversations", *FIGURES, "overwritten"), row, strict=True))
        unpriced = sorted(name for name in self._models if not published_prices(name)) if with_prices else []
        lacks = {
            "spend": self._for_spend(found, unpriced),
            "adoption": self._for_adoption(found),
            "tests": self._for_tests(found),
        }
        counts = {name: found[name] for name in ("conversations", *FIGURES[:5])}
        # Such a file is about conversations that came another way, so it need not hold their turns.
        complete = self._only_endings and found["conversations"]
        return Findings(
            counts, {purpose: [] if complete else list(lines) for purpose, lines in lacks.items()}
        )

    def _assembled(self) -> Iterator[tuple[str, Record]]:
        spool = self._spool
        fragments = spool.execute(
            "SELECT source, trace, content FROM fragments ORDER BY source, trace, rowid"
        )
        for (source, _), rows in groupby(fragments, itemgetter(0, 1)):
            pieces: Pieces = {}
            for *_, content in rows:
                add_piece(pieces, _FRAGMENT.decode(content))
            shares = (
                (source, each, msgspec.json.encode(share))
                for each, share in shares_of(pieces.values()).items()
            )
            spool.executemany("INSERT INTO shares VALUES (?, ?, ?)", shares)
        by_conversation = spool.execute(
            "SELECT source, conversation, content FROM shares ORDER BY source, conversation"
        )
        for (source, conversation_id), rows in groupby(by_conversation, itemgetter(0, 1)):
            yield source, assemble(conversation_id, [_SHARE.decode(content) for *_, content in rows])

    def _for_spend(self, found: dict[str, int], unpriced: list[str]) -> Iterator[str]:
        calls, conversations = (
            count(found["model_calls"], "model call"),
            count(found["conversations"], "conversation"),
        )
        if not found["model_calls"]:
            yield "There are no model calls."
        if found["without_usage"]:
            yield f"No token usage on {found['without_usage']:,} of {calls}, so their cost is unknown."
        if found["without_model"]:
            yield f"No model on {found['without_model']:,} of {calls}. Give it with --model."
        if unpriced:
            yield f"No published price for {clip(', '.join(unpriced))}. See `duetmachines models add --price`."
        if found["without_time"]:
            yield f"No time on {found['without_time']:,} of {conversations}, so the import's is used. See --time-field."
        if found["overwritten"]:
            yield (
                f"A later record replaced an earlier one's tokens in {found['overwritten']:,} of {conversations}. "
                "If each is a call of its own, give an --id-field that tells them apart."
            )
        if found["future"]:
            yield f"Dated in the future, and so left out of spend: {found['future']:,} of {conversations}."
        if found["old"]:
            yield f"Older than {SPEND_DAYS} days: {found['old']:,} of {conversations}. See `duetmachines spend --days`."

    def _for_adoption(self, found: dict[str, int]) -> Iterator[str]:
        if found["model_calls"] and found["without_model"] == found["model_calls"]:
            yield "No model is named. Give it with --model."
        if found["without_prompt"] == found["conversations"]:
            yield "No system prompt is logged, so a configuration would have none."
        if self._undefined_tools:
            yield f"Called and not defined: {clip(', '.join(sorted(self._undefined_tools)))}. Give them with --tools."

    def _for_tests(self, found: dict[str, int]) -> Iterator[str]:
        if found["without_customer"]:
            conversations = count(found["conversations"], "conversation")
            yield f"No customer message in {found['without_customer']:,} of {conversations}. Is content capture on?"
        if not self._has_outcomes:
            if self._has_metadata:
                yield "Outcomes will come only from the fields that are mapped with `duetmachines outcomes map`."
            else:
                yield "No outcomes, so nothing says which conversations went well. See --outcome-field."
