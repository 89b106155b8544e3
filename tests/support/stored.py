"""Making spans for a running server, and looking at what it has stored."""

from datetime import UTC, datetime, timedelta

import asyncpg
import zstandard

from duet_machines.core.kit.database import Database
from duet_machines.core.migrations.migrate import migrate
from duet_machines.plugins import Fragment, Kind, Turn, Usage

NOW = datetime.now(UTC)


def said(conversation):
    return [turn["text"] for turn in conversation["turns"]]


def ids(traffic, **where):
    return [conversation["id"] for conversation in traffic.conversations(**where)]


def model_span(span_id, *texts, trace="t", second=0, **fields):
    turns = [
        Turn("assistant" if number % 2 else "user", text)
        for number, text in enumerate(texts or ("Hi", "Hello"))
    ]
    given = {
        "kind": Kind.MODEL,
        "model": "gpt-4o",
        "usage": Usage(1000, 100),
        "started_at": NOW + timedelta(seconds=second),
    }
    return Fragment(trace, span_id, input=turns[:-1], output=turns[-1:], **given | fields)


async def everything_stored(url):

    connection = await asyncpg.connect(url)
    tables = await connection.fetchval("SELECT schema_to_xml('public', false, false, '')::text")
    traces = [
        zstandard.decompress(row[0]).decode()
        for row in await connection.fetch("SELECT fragments FROM traces")
    ]
    examples = await connection.fetch("SELECT messages FROM dataset_entries WHERE messages IS NOT NULL")
    parts = await connection.fetchval(
        "SELECT string_agg(convert_from(content, 'UTF8'), '') FROM dataset_parts"
    )
    await connection.close()
    return "".join(
        [tables, *traces, *(zstandard.decompress(row[0]).decode() for row in examples), parts or ""]
    )


async def migrate_at(url):
    database = Database(url)
    await migrate(database)
    await database.close()
