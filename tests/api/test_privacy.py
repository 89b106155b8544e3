import json
import re
import threading

import pytest

from duet_machines.core.agents.agents import create_agent
from duet_machines.core.agents.tables import AgentKind
from duet_machines.core.conversations.browsing import find_conversation
from duet_machines.core.conversations.intake import take_in
from duet_machines.core.conversations.upkeep import delete_conversation
from duet_machines.core.workspaces.workspaces import found_workspace
from duet_machines.plugins import Fragment, Kind, Turn, Usage
from support.product import eventually
from support.provider import held_until
from support.stored import NOW, everything_stored, ids, model_span, said
from support.traffic import Traffic, chat


async def test_nothing_sensitive_reaches_the_database_and_placeholders_agree_across_traces(
    traffic, duet_database_url
):
    traffic.team.mutate("setPrivacy", redactedKeys=["dob"], redactedPatterns=[r"MRN-(\d+)"])
    secrets = [
        "ada.k@corp.test",
        "4111 1111 1111 1111",
        "1984-07-29",
        "88220011",
        "desk@private.test",
        "+442079460958",
    ]
    first = 'I am ada.k@corp.test, card 4111 1111 1111 1111, {"dob": "1984-07-29"}, MRN-88220011'
    prompt = Turn("system", "Send them to desk@private.test.")
    early = model_span("s", first, "Noted", parent="root", metadata={"metadata.email": "ada.k@corp.test"})
    early.input.insert(0, prompt)
    traffic.upload(early)
    traffic.upload(
        model_span(
            "s",
            first,
            "Noted",
            "Again",
            "ADA.K@corp.test it is",
            trace="t2",
            second=5,
            conversation="+442079460958",
        )
    )
    traffic.upload(Fragment("t", "root", conversation="+442079460958"))
    traffic.send(
        chat("other", first, config={"tools": [{"name": "mail", "description": "Mails desk@private.test"}]})
    )

    assert [secret for secret in secrets if secret in await everything_stored(duet_database_url)] == []
    by_phone = traffic.team.ask(
        f'{{ conversation(agent: "{traffic.uid}", id: "+442079460958") {{ {Traffic.WHOLE} }} }}'
    )
    opening, _, _, closing = said(by_phone)
    placeholder = by_phone["metadata"]["metadata.email"]
    assert (placeholder in opening, closing) == (True, f"{placeholder} it is")
    assert placeholder not in said(traffic.conversations(search="other")[0])[0]


async def test_deleting_a_conversation_takes_its_text_its_prompt_and_its_figures(
    traffic, duet_database_url, refused
):
    span = model_span("s", "Forget these words", "Yes", conversation="gone")
    span.input.insert(0, Turn("system", "A prompt only for Zebedee"))
    traffic.upload(span)
    traffic.send(chat("kept"))
    uid = traffic.conversations(search="gone")[0]["uid"]
    with refused("FORBIDDEN"):
        traffic.team.with_key("MEMBER")[0].mutate("deleteConversation", uid=uid)
    traffic.team.mutate("deleteConversation", uid=uid)
    stored = await everything_stored(duet_database_url)
    assert ("Forget these words" in stored, "Zebedee" in stored) == (False, False)
    assert (ids(traffic), traffic.spend()["total"], traffic.spend()["conversations"]) == (
        ["kept"],
        "0.0035",
        1,
    )


async def test_retention_drops_text_and_keeps_the_figures(traffic, duet_database_url):
    traffic.declare("resolved", field="scores.solved")
    old = model_span("s", "Words past their time", "Yes", second=-10 * 86_400, metadata={"scores.solved": 1})
    old.input.insert(0, Turn("system", "A prompt past its time"))
    traffic.upload(old)
    traffic.send(chat("recent"))
    before = traffic.spend()
    traffic.team.mutate("setPrivacy", retention={"days": 7})
    eventually(lambda: traffic.conversations()[1]["textDropped"])

    traffic.upload(old)
    recent, dropped = traffic.conversations()
    assert (said(recent), said(dropped), dropped["turnCount"]) == (["Hi", "Hello"], [], 2)
    assert (dropped["cost"], dropped["outcomes"][0]["happened"]) == ("0.0035", True)
    assert traffic.spend() | {"since": None} == before | {"since": None}
    assert not re.search("past (its|their) time", await everything_stored(duet_database_url))


@pytest.mark.parametrize(
    "setting", [{"redactedPatterns": ["("]}, {"redactedPatterns": ["a*"]}, {"retention": {"days": 0}}]
)
def test_an_impossible_privacy_setting_is_refused(team, refused, setting):
    with refused("INVALID_INPUT"):
        team.mutate("setPrivacy", **setting)


def test_deleting_an_agent_ends_its_runs_and_refunds_nothing(team, model, provider, refused):
    name = model(lambda call: "Yes.")
    agent = team.apply(name)["agent"]["uid"]
    team.check(name)
    team.mutate(
        "importItems",
        agent=agent,
        source="chat",
        items=json.dumps({"type": "record", "id": "c", "ended": True}),
    )
    team.start_check(model(held_until(threading.Event(), "Yes.")))
    eventually(lambda: team.simulated()["used"] == 9)
    team.mutate("deleteAgent", agent=agent)
    with refused("NOT_FOUND"):
        team.ask(f'{{ conversations(agent: "{agent}") {{ totalCount }} }}')
    assert (team.simulated()["used"] >= 9, team.simulated()["reserved"]) == (True, 0)
    eventually(lambda: provider.open_calls == 0)


async def test_deleting_one_of_a_traces_two_conversations_leaves_the_other_whole(traffic, duet_database_url):
    spans = [
        model_span(name, f"Words of {name}", "Yes", parent="root", second=n, conversation=name)
        for n, name in enumerate(["Alba", "Bruno"], 1)
    ]
    traffic.upload(Fragment("t", "root", kind=Kind.AGENT, usage=Usage(2000, 200), started_at=NOW), *spans)
    traffic.team.mutate("deleteConversation", uid=traffic.conversations(search="Alba")[0]["uid"])
    traffic.upload(model_span("s", "More", "Sure", trace="t2", second=9, conversation="Bruno"))
    (left,) = traffic.conversations()
    assert (said(left), traffic.spend()["total"]) == (["Words of Bruno", "Yes", "More", "Sure"], "0.007")
    traffic.team.mutate("deleteConversation", uid=left["uid"])
    assert "Words of" not in await everything_stored(duet_database_url)


def test_a_conversation_that_resumes_after_retention_has_its_new_text_and_outcome(traffic):
    traffic.declare("resolved", field="scores.solved")
    traffic.team.mutate("setPrivacy", retention={"days": 7})
    traffic.upload(model_span("s", second=-10 * 86_400, conversation="c", metadata={"scores.solved": 0}))
    assert traffic.conversations()[0]["textDropped"]
    traffic.upload(
        model_span("s", "Back", "Welcome", trace="t2", conversation="c", metadata={"scores.solved": 1})
    )
    (resumed,) = traffic.conversations()
    assert (said(resumed), resumed["cost"], resumed["outcomes"][0]["happened"]) == (
        ["Back", "Welcome"],
        "0.007",
        True,
    )


async def test_a_sync_does_not_bring_a_deleted_trace_back_span_by_span(runtime):
    root, child = Fragment("t", "root", conversation="c"), model_span("s", parent="root")
    async with runtime.database.transaction() as session:
        owner = (await found_workspace(session, "Team", "owner@example.com", NOW)).owner
        agent = await create_agent(session, owner, "Synced", AgentKind.EXTERNAL, NOW)
    await take_in(runtime, agent, "test", [root, child], NOW)
    async with runtime.database.transaction() as session:
        await delete_conversation(
            session, owner, (await find_conversation(session, owner, runtime, agent.uid, "c")).uid, NOW
        )
    assert [
        (await take_in(runtime, agent, "test", [span], NOW, revives=False)).changed for span in (child, root)
    ] == [0, 0]
