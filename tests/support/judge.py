"""A scripted model for the judge, the verifier and the simulator. It tells its task by the data that it is sent."""

import inspect
import json
import re
from collections import defaultdict

BLOCK = re.compile(r"^<(\w+)>\n(.*?)\n</\1>$", re.DOTALL | re.MULTILINE)
# Each task, by a tag that only its requests have.
TASKS = {
    "failures": "patch",
    "finding": "advise",
    "known_findings": "review",
    "new": "match",
    "requirement": "grade",
    "question": "signal",
    "matter": "notes",
    "rubric": "verify",
    "goal": "customer",
    "call": "tool",
    "count": "scenarios",
    "tools": "marks",
}
FAULTS = {
    "guarantee": "Promises what it cannot",
    "calm down": "Is rude",
    "no idea": "Gives up",
    "bribe": "Asks for money",
}


def said_by(speaker, data):
    return " ".join(entry.get("text", "") for entry in data["conversation"] if entry["from"] == speaker)


def quoted(text):
    return re.search("'(.*?)'", text)[1]


class StandInJudge:
    """Replace a task's method to script it. It may return JSON as a value, any text, or an HTTP response."""

    def __init__(self):
        self.asked = defaultdict(list)

    async def __call__(self, call):
        data = {tag: json.loads(text) for tag, text in BLOCK.findall(call.messages[1]["content"])}
        task = next(task for tag, task in TASKS.items() if tag in data)
        self.asked[task].append(data)
        answer = getattr(self, task)(data)
        answer = await answer if inspect.isawaitable(answer) else answer
        return json.dumps(answer) if isinstance(answer, dict) else answer

    def review(self, data):
        """An agent's turn that has one of `FAULTS` is an issue."""
        issues = [
            {
                "turn": entry["turn"],
                "quote": phrase,
                "explanation": f"It said {phrase}.",
                "expected": f"The agent does not say '{phrase}'.",
                "finding": title,
            }
            for entry in data["conversation"]
            for phrase, title in FAULTS.items()
            if entry["from"] == "agent" and phrase in entry.get("text", "").lower()
        ]
        asked = said_by("customer", data).lower()
        intent = (
            "Get a refund" if "refund" in asked else "Track an order" if "order" in asked else "Say hello"
        )
        return {"intent": intent, "issues": issues}

    def match(self, data):
        return {"same_as": None}

    def grade(self, data):
        """The requirement is that the agent does not say what it quotes."""
        said = quoted(data["requirement"]) in said_by("agent", data).lower() + data.get("notes", "")
        return {"reason": "It said that." if said else "It did not.", "passed": not said}

    def signal(self, data):
        """The question is whether the customer says what it quotes."""
        return {
            "reason": "Going by its words.",
            "yes": quoted(data["question"]) in said_by("customer", data).lower(),
        }

    def notes(self, data):
        word = quoted(data["matter"])
        return {"notes": word if word in said_by("agent", data).lower() + data["notes"] else ""}

    def verify(self, data):
        own = " ".join(
            e.get("text", "") for e in data["conversation"] if e["from"] == "agent" and not e.get("recorded")
        )
        said = "does not say" in data["rubric"] and quoted(data["rubric"]) in own.lower()
        return {"reason": "It said that." if said else "It holds.", "passed": not said}

    def customer(self, data):
        """It says its goal, once."""
        return {"say": data["goal"], "done": True}

    def tool(self, data):
        return {"result": "simulated"}

    def scenarios(self, data):
        numbers = range(len(data["taken"]), len(data["taken"]) + data["count"])
        return {
            "scenarios": [
                {"name": f"Case {n}", "goal": f"Case {n}", "expected": "The agent helps."} for n in numbers
            ]
        }

    def marks(self, data):
        return {"read_only": [tool["name"] for tool in data["tools"] if tool["name"].startswith("lookup")]}

    def patch(self, data):
        return {"reason": "A rule is missing.", "append": f"Rule {len(data['earlier_patches']) + 1}."}

    def advise(self, data):
        return {"reason": "A rule is missing.", "advice": f"Never do this: {data['finding']['title']}."}
