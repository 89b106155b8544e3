"""A shop's agent with traffic, a live model and a judge, on a server where no other workspace has traffic."""

import json
import re

from duet_machines.cli.duetmachines import PAGE_INFO
from support.judge import StandInJudge
from support.product import Enum, eventually
from support.provider import calls
from support.traffic import Traffic, answer, chat

PROMPT = "You answer for a shoe shop."
BY_ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}, "reason": {"type": "string"}}}
TOOLS = [{"name": name, "parameters": BY_ORDER} for name in ("lookup_order", "refund")]


def good_agent(call):
    """It looks up or refunds the order that the customer names."""
    order = re.search(r"A\d+", call.question)
    if call.last["role"] == "tool" or not order:
        return "Here you are."
    return calls(("refund" if "refund" in call.question.lower() else "lookup_order", {"order_id": order[0]}))


def talk(conversation_id, reply="Hello.", question="Hi", **fields):
    """An ended conversation of one question and its answer."""
    return chat(
        conversation_id, question, answer(reply), **{"ended": True, "config": {"prompt": PROMPT}, **fields}
    )


def errand(conversation_id, tool, order, reply="Here you are.", **fields):
    """An ended conversation in which the agent uses one tool."""
    question = f"Please refund {order}." if tool == "refund" else f"Where is order {order}?"
    using = calls((tool, {"order_id": order}))
    result = {
        "role": "tool",
        "tool_call_id": using["tool_calls"][0]["id"],
        "content": json.dumps({"order": order}),
    }
    config = {"prompt": PROMPT, "tools": TOOLS}
    return chat(
        conversation_id,
        question,
        answer(**using, text=None),
        result,
        answer(reply),
        **{"ended": True, "config": config, **fields},
    )


class Shop(Traffic):
    """The agent is external, with its configuration applied. `agent` is live's script, and may be replaced."""

    BACKLOG = "judged noVerdict waiting history open cost hold explanation"
    RULED = """id uid judging judgment { intent noVerdict parts cost }
      issues { turn quote explanation expected finding { title } }
      grades { name isRuled holds reason parts } signals { name isRuled holds reason parts }"""

    def __init__(self, duet, provider_host):
        super().__init__(duet.new_workspace(), "Shop")
        self.duet, self.provider, self.judge_provider = (
            duet,
            provider_host.new_provider(),
            provider_host.new_provider(),
        )
        self.judge, self.agent = StandInJudge(), good_agent
        self.live = self.model(lambda call: self.agent(call) if callable(self.agent) else self.agent, "2,1,8")
        self.judge_model = duet.operator.add_model(self.judge_provider, self.judge, "1,1,10")
        self.plan(judged=None)
        self.choose_judge(self.judge_model)
        self.apply(model=self.live, prompt=PROMPT, tools=TOOLS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.choose_judge(None)
        # Now, since a model that an agent runs on cannot be removed.
        for agent in self.team.ask("{ agents { nodes { uid } } }")["nodes"]:
            self.team.mutate("deleteAgent", agent=agent["uid"])
        for model in self.duet.operator.client.each(
            f"query($after: String) {{ models(after: $after) {{ nodes {{ name }} {PAGE_INFO} }} }}"
        ):
            self.duet.operator.mutate("removeModel", name=model["name"])

    def model(self, script, price=None):
        return self.duet.operator.add_model(self.provider, script, price)

    def choose_judge(self, name):
        self.duet.operator.mutate("setModelRole", role=Enum("JUDGE"), model=name)

    def plan(self, **limits):
        limits = {name: {"conversations": limit} for name, limit in limits.items()}
        self.duet.operator.mutate("setPlan", workspace=self.team.uid, **limits)

    def apply(self, **fields):
        edits = " ".join(
            f"{each} {{ added changed removed unchanged }}"
            for each in ("tests", "graders", "signals", "outcomes")
        )
        text = json.dumps({"name": self.name, "external": True, **fields})
        return self.team.mutate("applyAgentFile", f"... on AppliedFile {{ {edits} }}", text=text)

    def json(self, *arguments, **how):
        """A command on this agent."""
        return self.team.json(*arguments, "--agent", self.name, **how)

    def command(self, *arguments):
        return self.team.command(*arguments, "--agent", self.name)

    def judging(self):
        return self.team.ask(f'{{ judging(agent: "{self.uid}") {{ {self.BACKLOG} }} }}')

    def judged(self, *conversations):
        """Send these, and wait until nothing waits for the judge."""
        self.send(*conversations)
        eventually(lambda: not self.judging()["waiting"])

    def ruled(self, **where):
        """What was made of each conversation, by its id."""
        document = f"""query($where: ConversationFilter, $after: String) {{
          conversations(agent: "{self.uid}", where: $where, after: $after) {{
            nodes {{ {self.RULED} }} {PAGE_INFO} }} }}"""
        return {each["id"]: each for each in self.team.client.each(document, {"where": where})}

    def findings(self, status=None):
        """By title, the most frequent first."""
        document = f"""query($status: FindingStatus) {{ findings(agent: "{self.uid}", status: $status) {{
          nodes {{ uid title status conversations scenarios tests {{ name setAside }} }} }} }}"""
        return {each["title"]: each for each in self.team.ask(document, {"status": status})["nodes"]}

    def tests(self):
        document = f"""{{ agent(agent: "{self.uid}") {{
          tests(first: 200) {{ nodes {{ uid name origin basis definition }} }} }} }}"""
        return {each["name"]: each for each in self.team.ask(document)["tests"]["nodes"]}

    def usage(self, allowance):
        return self.team.ask(f"{{ usage {{ {allowance} {{ used reserved }} }} }}")[allowance]
