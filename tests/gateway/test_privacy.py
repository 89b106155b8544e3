"""What the log may not keep."""

import json
import secrets
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from duet_machines.core.conversations.detection import FindMemory, find_sensitive
from support.gateway import has, replies, user
from support.product import eventually, paused
from support.provider import calls, error
from support.stored import everything_stored, said

NOW = datetime.now(UTC)


async def test_nothing_private_is_stored_in_either_store(gateway, team, duet_database_url, stores):
    team.mutate("setPrivacy", redactedKeys=["dob"])
    private = ["zoe.q@corp.test", "4155559876", "1984-07-29", "4111 1111 1111 1111"]
    asked = {"role": "assistant", **calls(("save", {"phone": private[1], "dob": private[2]}))}
    history = [{"role": "system", "content": f"Card {private[3]}"}, user(f"It is {private[1]}")]
    gateway.answers("Thanks")
    gateway.ask(*history, conversation=private[0])
    gateway.rows(1)
    gateway.answers(asked)
    gateway.ask(
        *history, {"role": "assistant", "content": "Thanks"}, user("Save it"), conversation=private[0]
    )
    gateway.answers(lambda _: error(400, f"Bad value {private[0]}"))
    gateway.ask(conversation=private[0])

    assert len(gateway.rows(3, conversationId=private[0])) == 3
    assert len(said(gateway.conversation(3))) == 4
    stored = await everything_stored(duet_database_url)
    journal = b"".join(path.read_bytes() for path in stores.folder.glob("valkey/**/*.aof"))
    assert b"figures" in journal
    assert [each for each in private if each in stored or each.encode() in journal] == []


def test_remembered_finds_are_those_of_a_fresh_search():
    texts, memory = ["Mail a@corp.test", "", "é then call 415-555-0100", "Mail a@corp.test"], FindMemory()
    for joined in ("\x00".join(texts), "\x00".join(reversed(texts))):
        assert memory.find(joined) == list(find_sensitive(joined)) != []


@pytest.mark.parametrize("how", ["deleted", "past retention"])
async def test_the_logs_text_goes_with_its_conversations(gateway, team, duet_database_url, how):
    words = secrets.token_hex(3) + "words"
    gateway.set_candidate(f"Shadow {words}", "shadow")
    gateway.ask()
    gateway.answers(replies(json.dumps({"error": f"About {words}"}).encode(), 400))
    gateway.ask()
    eventually(lambda: all(row["shadow"] for row in gateway.rows(2)))
    assert (await everything_stored(duet_database_url)).count(words) == 3
    if how == "deleted":
        team.mutate("deleteConversation", uid=gateway.conversation(2)["uid"])
    else:
        connection = await asyncpg.connect(duet_database_url)
        for table in ("gateway_requests", "shadow_calls"):
            await connection.execute(
                f"UPDATE {table} SET started_at = $2 WHERE agent_uid = $1",
                gateway.uid,
                NOW - timedelta(days=9),
            )
        await connection.close()
        team.mutate("setPrivacy", retention={"days": 7})
    eventually(lambda: not any(row["error"] or row["shadow"]["answer"] for row in gateway.rows(2)))
    assert words not in await everything_stored(duet_database_url)
    assert [(row["outcome"], row["cost"]) for row in gateway.rows(2)] == [
        ("ANSWERED", "0.0035"),
        ("FAILED", None),
    ]


def saving(**private):
    asked = {"role": "assistant", **calls(("save", private))}
    return asked, {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": "Saved"}


async def test_a_value_that_is_labelled_later_is_redacted_wherever_it_was_stored(
    gateway, team, duet_database_url
):
    team.mutate("setPrivacy", redactedKeys=["dob"])
    phone, born = "4155559871", "1983-06-28"

    def system(minute):
        return {
            "role": "system",
            "content": f"At 10:{minute}, ann@corp.test, born {born}, calls from {phone}",
        }

    gateway.set_candidate(f"Is it {phone}?", "shadow")
    for minute, reply in enumerate(("One moment", "Again")):
        gateway.answers(reply)
        gateway.ask(system(minute), user(f"It is {phone}"))
    eventually(lambda: all(row["shadow"] for row in gateway.rows(2)))
    assert phone in await everything_stored(duet_database_url)
    gateway.answers(saving(phone=phone, dob=born)[0])
    gateway.ask(system(2), {"role": "assistant", "content": "Again"}, user("Save it"))

    conversation = gateway.conversation(3)
    stored = await everything_stored(duet_database_url)
    assert (phone in stored, born in stored) == (False, False)
    look_alike = json.loads(conversation["turns"][-1]["toolCalls"][0]["arguments"])
    assert said(conversation)[:4] == [f"It is {look_alike['phone']}", "One moment", "Again", "Save it"]
    (ending,) = {snapshot["prompt"].partition(", ")[2] for snapshot in conversation["snapshots"]}
    assert ending.endswith(f"@example.com, born {look_alike['dob']}, calls from {look_alike['phone']}")


async def test_a_value_stays_redacted_when_its_label_leaves_the_history(gateway, duet_database_url):
    phone = "4155559872"
    (asked, result), told = saving(phone=phone), {"role": "assistant", "content": f"I will ring {phone}"}
    gateway.answers(told["content"])
    gateway.ask(user("Hi"), asked, result)
    gateway.rows(1)
    gateway.answers("Bye")
    gateway.ask(user("Hi"), told, user("Thanks"))
    assert len(said(gateway.conversation(2))) == 6
    assert phone not in await everything_stored(duet_database_url)


def test_an_error_is_redacted_with_what_its_request_shows_and_cut_only_then(gateway, team):
    team.mutate("setPrivacy", redactedKeys=["address"])
    gateway.answers(
        lambda _: error(400, f"Invalid 12 Elm Street, 4155559873{' ' * 920}zoe.quinlan@corp.test")
    )
    gateway.ask(user("Hi"), *saving(phone="4155559873", address="12 Elm Street"))
    told = gateway.row()["error"]
    assert ([each for each in ("Elm", "4155559873", "zoe") if each in told], told[-12:]) == (
        [],
        "@example.com",
    )


def test_a_request_on_its_way_does_not_bring_a_deleted_conversation_back(gateway, team, duet):
    gateway.ask()
    uid = gateway.conversation()["uid"]
    with paused(*duet.children("jobs.writer")):
        gateway.ask("Hi", "Hello", "Forget me")
        team.mutate("deleteConversation", uid=uid)
    has(gateway.rows(2)[1], cost="0.0035", notLogged="Its conversation was deleted.")
    assert gateway.conversations() == []
    gateway.ask("Back again")
    assert said(gateway.conversation(3)) == ["Back again", "Hello"]
