"""What several pages take for granted: an agent, its traffic, a judge, a finding or an earlier check."""

import json
from pathlib import Path

from manual.stand_ins import complaint, errands, good_model, rude_until_patched

from support.product import eventually, http
from support.shop import PROMPT, TOOLS
from support.traffic import Traffic

HELLO = [{"role": "user", "content": "Hi"}]


def desk(reader):
    reader.aside("apply examples/agent.yaml")


def support(reader, *conversations, **fields):
    traffic = Traffic(reader.team)
    reader.uids["agt"] = traffic.uid
    if conversations:
        traffic.send(*conversations)
    if fields:
        Path("support.yaml").write_text(json.dumps({"name": "Support", "external": True, **fields}))
        reader.aside("apply support.yaml")
    return traffic


def proven_support(reader):
    """With traffic, tests, a grader and an outcome, behind the gateway. It gives a way to ask it something."""
    support(
        reader,
        *errands(24),
        model="gpt-4o",
        prompt=PROMPT,
        tools=TOOLS,
        graders=[{"category": "Tone", "expect": {"never_says": "calm down"}}],
        outcomes=[{"name": "resolved", "polarity": "good", "primary": True}],
    )
    reader.aside("tests build --agent Support --count 3")
    return connect(reader)


def connect(reader):
    upstream = f"--base-url {reader.provider.url} --model gpt-4o --price 2.50,1.25,10"
    made = reader.aside(f"gateway connect --agent Support --create --rpm 600 {upstream}")

    def ask(conversation_id):
        headers = {"authorization": f"Bearer {made['key']}", "duet-conversation-id": conversation_id}
        url = f"{made['base_url']}/chat/completions"
        return http.post(url, headers=headers, json={"messages": HELLO}).raise_for_status()

    return ask


def judge(reader):
    reader.aside("models roles --judge gpt-4o")


def finding(reader):
    """Support was rude once, and would be again."""
    judge(reader)
    reader.provider.scripts["gpt-4o"] = rude_until_patched
    support(reader, complaint(), model="gpt-4o", prompt=PROMPT, tools=TOOLS)
    eventually(lambda: reader.aside("findings list --agent Support")["findings"])


def slip_once(reader):
    """The candidate's next check is inconclusive."""
    slips = ["No idea."]
    reader.provider.scripts["gpt-4o-mini"] = lambda call: (
        slips.pop() if slips and "B310" in call.question else good_model(call)
    )
    reader.aside('check --agent "Bike hire desk" --model gpt-4o-mini', exits=4)
