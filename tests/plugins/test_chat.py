import gzip
import json
from datetime import UTC, datetime

import pytest

from duet_machines.plugins import Rejected, Unreadable, read_time, read_turns
from support.traffic import SAMPLES, answer, chat, conversations_of, items_in, needs_samples, script, tokens

RECORDS = [chat("a", "Où ?", answer(), started_at="2026-11-03T10:00:00Z"), chat("b")]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
MOMENT = datetime(2026, 11, 13, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    "saved",
    [
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n\r\n").encode(),
        LINES.replace("\n", "\r").encode(),
        LINES.replace("\n", "\n\ufeff", 1).encode(),
        gzip.compress(LINES.encode()),
        json.dumps(RECORDS).encode(),
        json.dumps(RECORDS, indent=2).encode(),
        ("[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]").encode(),
    ],
    ids=[
        "bom",
        "utf-16",
        "crlf and blank lines",
        "cr",
        "joined files",
        "gzip",
        "list",
        "laid out",
        "an item a line",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved):
    assert items_in(saved) == items_in(LINES.encode())


def test_a_line_with_only_a_byte_order_mark_is_blank():
    assert items_in(LINES.replace("\n", "\n\ufeff\n", 1).encode()) == items_in(LINES.encode())


def test_utf_16_that_is_cut_inside_a_character_loses_only_its_last_line():
    *whole, cut = items_in((LINES + '{"id": "c').encode("utf-16")[:-1])
    assert (whole, cut.position) == (items_in(LINES.encode()), "line 3")


def test_a_bad_line_is_rejected_with_its_number_and_the_rest_are_read():
    bad = [
        b'{"id": "cut',
        b"",
        b"7",
        '{"id": "é"}'.encode("cp1252"),
        b'{"messages": 3}',
        b'{"a": ' * 200 + b"1" + b"}" * 200,
    ]
    items = items_in(b"\n".join([*bad, LINES.encode()]))
    assert [(item.position, item.cause[:16]) for item in items if isinstance(item, Rejected)] == [
        ("line 1", "it is not JSON ("),
        ("line 3", "it is not a JSON"),
        ("line 4", "it is not UTF-8"),
        ("line 5", "its messages are"),
        ("line 6", "it is nested mor"),
    ]
    assert [item.id for item in items[-2:]] == ["a", "b"]


@pytest.mark.parametrize(
    "content", [b"", b" \n", b"id,messages\n1,hi\n", gzip.compress(LINES.encode())[:-12]]
)
def test_a_file_that_is_no_use_is_refused_whole(content):
    with pytest.raises(Unreadable):
        items_in(content)


@pytest.mark.parametrize(
    "written",
    [
        "2026-11-13T10:00:00Z",
        "2026-11-13 10:00",
        "2026-11-13T11:00:00+01:00",
        "2026-11-13 10:00:00 UTC",
        "2026/11/13 10:00",
        "13/11/2026 10:00",
        "11/13/2026 10:00 AM",
        "13.11.2026 10:00",
        "Nov 13, 2026 10:00",
        "Fri, 13 Nov 2026 10:00:00 GMT",
        "Fri Nov 13 2026 12:00:00 GMT+0200 (Eastern European Time)",
        "20261113100000",
        1794564000,
        "1794564000",
        1794564000000.0,
        1794564000000000000,
    ],
)
def test_spellings_of_a_time(written):
    assert read_time(written) == MOMENT


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("03/11/2026", "--date-order"),
        ("November", "more than one date"),
        ("13 Nov 2026 10:00 CST", "zone"),
        (5, "not a time"),
        ("1:" + "9" * 40, "not a time"),
        (True, "not a time"),
    ],
)
def test_an_ambiguous_time_is_never_guessed(written, cause):
    with pytest.raises(Unreadable, match=cause):
        read_time(written)


def test_options_name_a_logs_fields():
    logged = {"task": 7, "try": 2, "log": {"at": "03/11/2026", "chat": chat("x")["messages"]}, "reward": 1.0}
    named = {
        "id_fields": ["task", "try"],
        "messages_field": "log.chat",
        "time_field": "log.at",
        "day_first": True,
    }
    (record,) = items_in(json.dumps(logged).encode(), outcome_fields={"solved": "reward"}, **named)
    assert (record.id, record.started_at.month, record.outcomes, len(record.turns)) == (
        "7/2",
        11,
        {"solved": True},
        2,
    )


def test_a_log_of_requests_and_responses():
    request = {
        "model": "gpt-4o",
        "temperature": 0,
        "user": "u1",
        "messages": [{"role": "user", "content": "Hi"}],
    }
    response = {
        "model": "gpt-4o-2024-08-06",
        "choices": [{"message": {"role": "assistant", "content": "Hello"}}],
        "usage": answer()["usage"],
    }
    later = request | {
        "messages": [
            *request["messages"],
            response["choices"][0]["message"],
            {"role": "user", "content": "Bye"},
        ]
    }
    lines = [
        json.dumps({"id": n, "session_id": "s", "request": each, "response": response})
        for n, each in enumerate([later, request])
    ]
    (record,) = conversations_of(items_in("\n".join(lines * 2).encode()))
    assert ([text for _, text in script(record)], tokens(record)) == (
        ["Hi", "Hello", "Bye", "Hello"],
        (2000, 0, 200),
    )
    assert (record.calls[0].model, record.snapshots[0].parameters) == (
        "gpt-4o-2024-08-06",
        {"temperature": 0},
    )


def test_a_bare_list_of_messages_is_one_conversation_with_a_lasting_id():
    saved = json.dumps(chat("x")["messages"]).encode()
    first, again = items_in(saved, saved)
    assert (first.id, len(first.turns)) == (again.id, 2)


@needs_samples
@pytest.mark.parametrize(("trial", "successes"), list(enumerate([21, 22, 20, 21])))
def test_the_tau_bench_conversations(trial, successes):
    path = SAMPLES / "conversations" / f"tau-airline-gpt-4o-trial-{trial}.json"
    records, raw = (
        conversations_of(items_in(path, outcome_fields={"reward": "reward"})),
        json.loads(path.read_bytes()),
    )
    assert (len({record.id for record in records}), sum(r.outcomes["reward"] for r in records)) == (
        50,
        successes,
    )
    for record, logged in zip(records, raw, strict=True):
        assert [(t.role, t.text) for t in record.turns] == [
            (m["role"], m["content"] or "") for m in logged["traj"][1:]
        ]
    assert tokens(*records) == (0, 0, 0)


def test_a_call_item_that_holds_no_call_is_no_fault():
    assert (
        len(
            read_turns(
                [{"role": "assistant", "content": "Hi"}, {"type": "function_call", "role": "assistant"}]
            )
        )
        == 1
    )


def test_usage_counts_even_when_the_answer_was_not_logged():
    logged = {"messages": [{"role": "user", "content": "Hi"}], "usage": answer()["usage"]}
    assert tokens(*items_in(json.dumps(logged).encode())) == (1000, 0, 100)
