import asyncio
import gzip
import io
import json
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from properties.damage import ODD_VALUES, changed, changes_to, cut_up, cuts, paths_in
from properties.effort import examples
from properties.formats import FORMATS, PROMPT, short_talk, talks
from sqlalchemy import select

from duet_machines.core.agents.agents import create_agent
from duet_machines.core.agents.tables import AgentKind
from duet_machines.core.conversations.files import read_file
from duet_machines.core.conversations.intake import take_in
from duet_machines.core.conversations.tables import Conversation
from duet_machines.core.conversations.validation import checked
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.workspaces.workspaces import found_workspace
from duet_machines.plugins import Delivery, ReadOptions, Record, Rejected, Unreadable
from duet_machines.plugins.manager import load_importers
from support import otlp
from support.traffic import conversations_of, tokens

IMPORTERS = load_importers()
NOW = datetime(2026, 11, 20, tzinfo=UTC)
HURT, SPARED = short_talk("hurt"), short_talk("spared")


def lines(documents):
    return "\n".join(map(json.dumps, documents)).encode()


def read(data):
    # Braintrust has no field of its own for a conversation.
    options = ReadOptions(id_fields=["metadata.thread_id"] if b"root_span_id" in data else ())
    return [item for _, item in read_file(io.BytesIO(data), IMPORTERS.file_formats, options)]


def accepted(items):
    assert all(item.cause for item in items if isinstance(item, Rejected))
    return [item for item in items if not isinstance(item, Rejected)]


def assert_holds(items, talk):
    *_, record = (each for each in conversations_of(items) if each.id == talk.id and each.turns)
    turns = [
        (t.role, t.text, tuple((c.id, c.name, json.loads(c.arguments)) for c in t.tool_calls), t.tool_call_id)
        for t in record.turns
    ]
    assert turns == [(said.role, said.text, said.calls, said.answers) for said in talk.turns]
    used = [said.tokens for said in talk.turns if said.tokens]
    assert tokens(record) == tuple(map(sum, zip(*used, strict=True)))
    assert len(record.calls) == (1 if record.calls[0].summed else len(used))
    assert [snapshot.prompt for snapshot in record.snapshots] == [PROMPT]


@examples(12)
@given(talks())
def test_a_conversation_reads_back_from_every_format(talk):
    for write, pack in FORMATS.values():
        assert_holds(read(lines(pack(write(talk)))), talk)


@examples(20)
@given(talks(), st.sampled_from([name for name in FORMATS if FORMATS[name][1].__name__ == "otlp_requests"]))
def test_protobuf_says_what_json_does(talk, name):
    write, pack = FORMATS[name]
    assert_holds([item for request in pack(write(talk)) for item in otlp.send(request)], talk)


@examples(50)
@given(talks(), st.sampled_from(list(FORMATS)), st.randoms(use_true_random=True), cuts)
def test_order_batches_and_sending_again_change_nothing(talk, name, chance, places):
    write, pack = FORMATS[name]
    entries = write(talk) + write(SPARED)
    again = chance.sample(entries, len(entries) // 2)
    chance.shuffle(entries)
    batches = cut_up(entries, places) + cut_up(again, places)
    chance.shuffle(batches)
    items = read(lines(document for batch in batches for document in pack(batch)))
    assert_holds(items, talk)
    assert_holds(items, SPARED)


ENTRIES = {name: write(HURT) for name, (write, _) in FORMATS.items()}
damages = st.one_of([st.tuples(st.just(name), changes_to(entries)) for name, entries in ENTRIES.items()])


def beside_a_sound_one(name, change):
    """Documents in which the entries of one conversation are damaged, and those of the next are not."""
    write, pack = FORMATS[name]
    entries = [
        each for each in changed(ENTRIES[name], *change) if name != "otel events" or type(each) is dict
    ]
    if pack.__name__ == "otlp_requests" and name != "otel events":
        return [otlp.traces(*entries, *write(SPARED))]
    return pack(entries + write(SPARED))


@examples(300)
@given(damages)
@example(("langsmith chains", ((0,), None)))
@example(("otel flat", ((0, "traceId"), "<dropped>")))
@example(("braintrust", ((1, "metrics", "prompt_cache_creation_1h_tokens"), 10**400)))
def test_a_damaged_entry_is_read_or_rejected_and_its_neighbours_are_kept(damage):
    assert_holds(accepted(read(lines(beside_a_sound_one(*damage)))), SPARED)


def group_of(talk):
    return otlp.traces(*FORMATS["otel vercel"][0](talk), resource={"service.name": "shop"})["resourceSpans"][
        0
    ]


AROUND_SPANS = [path for path in paths_in([group_of(HURT)]) if len(path) <= 4]


@examples(40)
@given(st.sampled_from(AROUND_SPANS), st.sampled_from(ODD_VALUES))
@example((0,), None)
@example((0, "scopeSpans", 0, "spans"), {})
def test_one_services_damaged_spans_do_not_cost_another_its_own(path, new):
    body = lines([{"resourceSpans": changed([group_of(HURT), group_of(SPARED)], path, new)}])
    assert_holds(accepted(read(body)), SPARED)
    assert_holds(accepted(list(otlp.TRACES.read(Delivery(body, otlp.JSON)))), SPARED)


PROTOBUF = otlp.ParseDict(
    otlp.with_base64_ids({"resourceSpans": [group_of(HURT)]}), otlp.ExportTraceServiceRequest()
).SerializeToString()
LOG = lines(FORMATS["chat calls"][0](HURT))
FILES = [LOG, gzip.compress(LOG, mtime=0), *(LOG.decode().encode(name) for name in ("utf-8-sig", "utf-16"))]
overwrites = st.lists(st.tuples(st.integers(0, 10_000), st.binary(max_size=2)), max_size=3)


@examples(100)
@given(st.sampled_from([PROTOBUF, *FILES]), overwrites)
@example(FILES[-1], [(9, b"")])
@example(LOG + b"\n\xef\xbb\xbf\n" + LOG, [])
def test_damaged_bytes_are_read_or_refused_with_a_cause(sound, overwrites):
    data = bytearray(sound)
    for place, junk in overwrites:
        at = place % len(data)
        data[at : at + 1] = junk
    with suppress(Unreadable):
        is_file = sound != PROTOBUF
        items = read(bytes(data)) if is_file else otlp.TRACES.read(Delivery(bytes(data), otlp.PROTOBUF))
        conversations_of(accepted(list(map(checked, items))))


@pytest.fixture
def store(settings):
    """It takes items in for a new agent, and gives what was rejected and the ids that are stored."""
    runtime, names = Runtime(settings), map(str, count())

    async def new_owner():
        async with runtime.database.transaction() as session:
            return (await found_workspace(session, "Team", "owner@example.com", NOW)).owner

    async def take(items):
        async with runtime.database.transaction() as session:
            agent = await create_agent(session, owner, next(names), AgentKind.EXTERNAL, NOW)
        # The second time, what the first stored has to be read back.
        for _ in range(2):
            taken = await take_in(runtime, agent, "test", map(copy, items), NOW)
        async with runtime.database.transaction() as session:
            ids = await session.scalars(select(Conversation.id).where(Conversation.agent_uid == agent.uid))
        return taken.rejected, set(ids)

    def copy(item):
        return msgspec.json.decode(msgspec.json.encode(item), type=type(item))

    with asyncio.Runner() as runner:
        owner = runner.run(new_owner())
        yield lambda items: runner.run(take(items))
        runner.run(runtime.aclose())


@examples(6)
@given(st.randoms(use_true_random=True))
def test_what_is_accepted_can_be_stored(store, chance):
    items = []
    for number, (write, pack) in enumerate(list(FORMATS.values()) * 4):
        documents = pack(write(short_talk(f"talk-{number}")))
        path = chance.choice(list(paths_in(documents)))
        with suppress(Unreadable):
            items += accepted(read(lines(changed(documents, path, chance.choice(ODD_VALUES)))))
    rejected, ids = store(items)
    assert rejected == []
    assert ids >= {each.id for each in [*conversations_of(items), *items] if isinstance(each, Record)}
