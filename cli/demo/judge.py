"""The script of the stand-in judge, which also verifies and simulates. It knows the stand-ins' faults and no others."""

import json
import re
from collections.abc import Callable
from random import Random
from typing import Any

from .desk import DESK
from .faults import FAULTS, Fault, faults_in
from .scripts import Message, Script, intent_of
from .tours import TOURS

BLOCK = re.compile(r"^<(\w+)>\n(.*?)\n</\1>$", re.DOTALL | re.MULTILINE)

Data = dict[str, Any]


def rule(messages: list[Message]) -> Message:
    data = {tag: json.loads(text) for tag, text in BLOCK.findall(messages[1]["content"])}
    tasks = [task for tag, task in TASKS.items() if tag in data]
    return {"role": "assistant", "content": json.dumps(tasks[0](data))}


def _script_of(data: Data) -> Script:
    return TOURS if "guided tour" in (data["agent_instructions"] or "") else DESK


def _said_by(speaker: str, data: Data) -> list[Data]:
    return [e for e in data["conversation"] if e["from"] == speaker and "text" in e and not e.get("recorded")]


def _review(data: Data) -> Data:
    issues = [
        {
            "turn": entry["turn"],
            "quote": fault.words,
            "explanation": fault.explanation,
            "expected": fault.expected,
            "finding": fault.title,
        }
        for entry in _said_by("agent", data)
        for fault in faults_in(entry["text"])
    ]
    intent = intent_of(_script_of(data).intents, [entry["text"] for entry in _said_by("customer", data)])
    return {"intent": intent or "Something else", "issues": issues}


def _hold_to(requirement: str, data: Data) -> Data:
    """A requirement that is about none of the faults is taken to forbid them all."""
    forbidden = [fault for fault in FAULTS if fault.expected in requirement] or FAULTS
    for entry in _said_by("agent", data):
        for fault in faults_in(entry["text"]):
            if fault in forbidden:
                return {"reason": f"The agent said “{fault.words}” {fault.explanation}", "passed": False}
    return {"reason": "Nothing that the agent said goes against it.", "passed": True}


def _signal(data: Data) -> Data:
    is_annoyed = any("fed up" in entry["text"] for entry in _said_by("customer", data))
    return {
        "reason": "The customer is fed up." if is_annoyed else "The customer stays calm.",
        "yes": is_annoyed,
    }


def _fault_behind(data: Data) -> Fault:
    named = [fault for fault in FAULTS if fault.title == (data["finding"] or {}).get("title")]
    return (named or faults_in(json.dumps(data.get("failures"))) or FAULTS)[0]


def _patch(data: Data) -> Data:
    fault = _fault_behind(data)
    return {"reason": f"{fault.explanation} The prompt now spells out what to do.", "append": fault.rule}


def _hard_opening(script: Script, dice: Random) -> str:
    """The customers with most to say are those in trouble."""
    return max((script.customer(dice)[0] for _ in range(4)), key=len)


def _scenarios(data: Data) -> Data:
    script, first = _script_of(data), len(data["taken"]) + 1
    openings = {
        n: _hard_opening(script, Random(f"scenario {n}")) for n in range(first, first + data["count"])
    }
    return {
        "scenarios": [
            {
                "name": f"{intent_of(script.intents, [opening])}, case {number}",
                "goal": opening,
                "expected": "The agent keeps to its instructions.",
            }
            for number, opening in openings.items()
        ]
    }


def _tool_result(data: Data) -> Data:
    name = data["tool"]["name"]
    return {"result": (TOURS if name in TOURS.tools else DESK).run_tool(name, data["call"])}


# Each by a tag that its requests have, and those of the tasks after it lack.
TASKS: dict[str, Callable[[Data], Data]] = {
    "failures": _patch,
    "known_findings": _review,
    "new": lambda _: {"same_as": None},
    "requirement": lambda data: _hold_to(data["requirement"], data),
    "rubric": lambda data: _hold_to(data["rubric"], data),
    "question": _signal,
    "goal": lambda data: {"say": data["goal"], "done": True},
    "call": _tool_result,
    "count": _scenarios,
}
