"""The gateway's reading of an event stream, given reads that end exactly where a test says."""

import asyncio
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, zip_longest
from types import SimpleNamespace

from hypothesis import example, given
from hypothesis import strategies as st
from properties.damage import changed, changes_to, cut_up, cuts
from properties.effort import examples

from duet_machines.core.chat.endpoints import Endpoint
from duet_machines.core.chat.usage import Usage
from duet_machines.core.rollouts.records import RequestRecord
from duet_machines.core.rollouts.routing import Target
from duet_machines.core.rollouts.tables import Arm, RequestOutcome
from duet_machines.gateway.calls import Call
from duet_machines.gateway.upstreams import Upstream


class Answering:
    """The upstream's end of a connection. A socket would join reads as it pleased."""

    status, raw_headers, headers = 200, (), {"content-type": "text/event-stream"}

    def __init__(self, reads):
        self.content, self._reads = self, iter(reads)

    async def post(self, *_, **__):
        return self

    async def readany(self):
        return next(self._reads, b"")

    def exception(self):
        return None

    def release(self):
        self._reads = iter(())


def relay(reads, arm=Arm.INCUMBENT, hides_usage=True):
    """What the client is sent, the record, and the message that is kept."""
    endpoint = Endpoint("Current", "http://upstream.example/v1", "model")
    outbound = SimpleNamespace(session=lambda *_, **__: Answering(reads))
    call = Call(
        Upstream(Target("ups", arm, endpoint, 60, True, None), outbound, None), hides_usage=hides_usage
    )
    sent = []

    async def forward(_, events):
        sent.append(events)

    asyncio.run(call.make(b"{}", {}, forward))
    record = RequestRecord("req", "agt", datetime(2026, 11, 3, tzinfo=UTC), RequestOutcome.INTERRUPTED)
    call.describe(record, 0)
    return b"".join([*sent, call.last]), record, json.loads(call.message() or "null")


@dataclass
class Stream:
    events: list[bytes]
    """The last two are the usage and [DONE]."""
    text: str
    calls: list[dict]
    usage: Usage

    @property
    def whole(self):
        return b"".join(self.events)


def delta(finish_reason=None, **fields):
    return {"model": "m", "choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def call_deltas(index, call, fragments, habit):
    """Servers differ in what they repeat, and in what they leave out."""
    head = {"id": call["id"], "type": "function"}
    name = {"name": call["function"]["name"]}
    openings = [head, {"function": name}] if habit == "id alone" else [head | {"function": name}]
    again, name_again = (head, name) if habit == "repeats" else ({}, {})
    rest = [again | {"function": name_again | {"arguments": fragment}} for fragment in fragments]
    place = {"no index": {}, "index 0": {"index": 0}}.get(habit, {"index": index})
    return [delta(tool_calls=[place | each]) for each in openings + rest]


words = st.text(max_size=12) | st.sampled_from(
    ["[DONE]", "\n\ndata: [DONE]\n\n", "\r", "\u2028\x85", "}{", "😀"]
)
arguments = st.dictionaries(words, words | st.just({}) | st.just([{}, {}]), max_size=2).map(json.dumps)
LINE_ENDS = [[b"\n"], [b"\r\n"], [b"\r"], [b"\r\n", b"\n"], [b"\r", b"\r\n"], [b"\n", b"\r", b"\r\n"]]
OTHER_LINES = [b": ping", b":", b': data: {"usage": 1}', b"id: 7", b"retry: 10", b"event: message"]


@st.composite
def streams(draw):
    text = draw(words)
    habit = draw(st.sampled_from(["usual", "interleaves", "repeats", "id alone", "no index", "index 0"]))
    asked = draw(st.lists(st.tuples(st.sampled_from(["find", "refund"]), arguments, cuts), max_size=3))
    calls = [
        {"id": f"call_{number}", "function": {"name": name, "arguments": written}}
        for number, (name, written, _) in enumerate(asked)
    ]
    own = [
        call_deltas(number, calls[number], cut_up(written, places), habit)
        for number, (_, written, places) in enumerate(asked)
    ]
    prompt, completion = draw(st.integers(1, 10**6)), draw(st.integers(0, 10**5))
    cached = draw(st.integers(0, prompt))
    counts = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
    chunks = [
        delta(role="assistant"),
        *(delta(content=piece) for piece in cut_up(text, draw(cuts))),
        *(each for row in (zip_longest(*own) if habit == "interleaves" else own) for each in row if each),
        delta("stop"),
        {"choices": [], "usage": counts | {"prompt_tokens_details": {"cached_tokens": cached}}},
    ]
    chance, ends = draw(st.randoms(use_true_random=True)), draw(st.sampled_from(LINE_ENDS))
    layout = {"indent": draw(st.sampled_from([None, 0])), "ensure_ascii": draw(st.booleans())}
    field, others = draw(st.sampled_from([b"data: ", b"data:"])), draw(st.integers(0, 2))

    def event(data):
        lines = [field + line for line in data.encode().split(b"\n")]
        for other in chance.choices(OTHER_LINES, k=others):
            lines.insert(chance.randint(0, len(lines)), other)
        last, blank = chance.choices(ends, k=2)
        # CR and then LF would be one line's end, and not two.
        blank = last if (last, blank) == (b"\r", b"\n") else blank
        return b"".join(line + chance.choice(ends) for line in lines[:-1]) + lines[-1] + last + blank

    events = [*(event(json.dumps(chunk, **layout)) for chunk in chunks), event("[DONE]")]
    return Stream(events, text, calls, Usage(prompt, completion, cached, caching_reported=True))


def plain(*chunks, calls=(), ends=(b"\n\n",) * 2):
    """`ends` are those of the last chunk and of the usage."""
    usage = {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}
    datas = [*(json.dumps(each).encode() for each in (*chunks, delta("stop"), usage)), b"[DONE]"]
    after = [b"\n\n"] * len(chunks) + [*ends, b"\n\n"]
    return Stream(
        [b"data: " + a + b for a, b in zip(datas, after, strict=True)], "", list(calls), Usage(9, 2)
    )


FIND = {"id": "call_0", "function": {"name": "find", "arguments": "{}"}}
EVERY_BYTE = range(10_000)
arms = st.sampled_from([Arm.INCUMBENT, Arm.CANDIDATE])


@examples(80)
@given(streams(), cuts | st.just(EVERY_BYTE), arms, st.booleans())
@example(plain(*call_deltas(0, FIND, ["{}"], "id alone"), calls=[FIND]), [], Arm.INCUMBENT, True)
@example(plain(ends=(b"\r\r\n", b"\n\n")), EVERY_BYTE, Arm.INCUMBENT, True)
@example(plain(ends=(b"\n\n", b"\r\r\n")), EVERY_BYTE, Arm.INCUMBENT, True)
def test_a_stream_is_passed_on_and_understood_however_it_is_written_and_cut(stream, places, arm, hides_usage):
    sent, record, message = relay(cut_up(stream.whole, places), arm, hides_usage)
    assert sent == (b"".join(stream.events[:-2] + stream.events[-1:]) if hides_usage else stream.whole)
    assert (record.outcome, record.usage) == (RequestOutcome.ANSWERED, stream.usage)
    said = {"role": "assistant", "content": stream.text, "tool_calls": stream.calls}
    assert message == (said if stream.text or stream.calls else None)


@examples(60)
@given(streams(), st.integers(0, 10_000), st.integers(0, 6), cuts)
def test_a_stream_that_is_cut_short_has_only_the_usage_and_the_ending_that_came(stream, event, short, places):
    ends = list(accumulate(map(len, stream.events)))
    length = ends[event % len(ends)] - short**2 // 2
    arrived = stream.whole[: max(0, length)]
    sent, record, message = relay(cut_up(arrived, places), hides_usage=False)
    *_, before_stop, _, with_usage, _ = ends
    assert arrived.startswith(sent)
    assert len(sent) >= max((end - 1 for end in ends if end < length), default=0)
    assert record.usage in (None, stream.usage)
    if b"cached_tokens" not in arrived or length >= with_usage:
        assert (record.usage is not None) == (length >= with_usage)
    if length <= before_stop:
        assert record.outcome is RequestOutcome.FAILED
    assert stream.text.startswith(message["content"] if message else "")


# With no digit among them, they can spoil a count but cannot make another.
NOISE = [
    b"\x00",
    b"\xff",
    b"\xed\xa0\xbd",
    b"\\ud83d",
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[" * 200,
    b"\r",
    b"\n",
    b"\n\n",
]
NOISE += [b"\xef\xbb\xbf", b"NaN", b"\n\ndata: [DONE]\n\n", b"\n\nevent: error\ndata: \xff\n\n", b"data:"]


@examples(60)
@given(streams(), st.lists(st.tuples(st.integers(0, 10_000), st.sampled_from(NOISE)), max_size=3), cuts, arms)
def test_a_garbled_stream_invents_no_usage_and_reads_the_same_wherever_it_is_cut(stream, noise, places, arm):
    garbled = bytearray(stream.whole)
    for place, junk in noise:
        at = len(garbled) - place % len(garbled)
        garbled[at:at] = junk
    sent, record, message = relay(cut_up(bytes(garbled), places), arm)
    if usage := record.usage:
        assert (usage.input, usage.output) == (stream.usage.input, stream.usage.output)
        assert usage.cached in (0, stream.usage.cached)
    # A candidate that begins badly is dropped at the end of that read, so there the cuts may show.
    if arm is Arm.INCUMBENT:
        at_once, same, said = relay([bytes(garbled)])
        assert (at_once, same.usage, same.outcome, said) == (sent, usage, record.outcome, message)


CHUNKS = [
    delta(content=[{"type": "text", "text": "Hi"}], tool_calls=[{"index": 0, **FIND}]),
    delta("stop", function_call=FIND["function"]) | {"error": None, "usage": None, "x_groq": {"usage": None}},
]


@examples(100)
@given(changes_to(CHUNKS))
def test_an_event_of_any_shape_is_passed_on_and_costs_no_other_its_usage(change):
    stream = plain(*changed(CHUNKS, *change))
    sent, record, _ = relay([stream.whole], hides_usage=False)
    assert (sent, record.usage) == (stream.whole, stream.usage)
    assert record.outcome is RequestOutcome.ANSWERED or record.error.encode()
