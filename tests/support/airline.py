"""The public tau-bench airline runs: tools for them, a stand-in for their model, and tests set against them."""

import json
from collections import Counter
from itertools import permutations

from duet_machines.core.agents.definitions import ConfigurationDefinition
from duet_machines.core.findings.drafts import Recording, coverage_tests
from duet_machines.core.replays.expectations import why_unmet
from duet_machines.core.replays.transcripts import Source, Turn
from support.traffic import SAMPLES

FILES = sorted((SAMPLES / "conversations").glob("*.json"))
LOOKUPS = [
    "calculate",
    "get_reservation_details",
    "get_user_details",
    "list_all_airports",
    "search_direct_flight",
    "search_onestop_flight",
    "think",
]
# It changes no booking, and the samples' `reward` does not depend on it.
HAND_OVER = "transfer_to_human_agents"
JSON_TYPES = {str: "string", int: "number", float: "number", list: "array", dict: "object", bool: "boolean"}


def runs():
    return [run for file in FILES for run in json.loads(file.read_bytes())]


def tools_of(every):
    """The samples define none, so each is given the arguments that it was ever called with."""
    properties = {}
    for call in (
        c["function"] for run in every for message in run["traj"] for c in message.get("tool_calls") or ()
    ):
        given = json.loads(call["arguments"]).items()
        properties.setdefault(call["name"], {}).update(
            {name: {"type": JSON_TYPES[type(value)]} for name, value in given}
        )
    return [
        {"name": name, "parameters": {"type": "object", "properties": own}}
        for name, own in sorted(properties.items())
    ]


def messages_of(run):
    return [
        {key: value for key, value in each.items() if key != "tool_calls" or value}
        for each in run["traj"][1:]
    ]


def pair_scores(read_only, which=slice(1)):
    """Each successful run's test, held against every other run of its task: counts by (succeeded, accepted).

    `which` picks among a run's possible tests. The first is its usual one, and any others are of lookups.
    """
    every = runs()
    configuration = ConfigurationDefinition(model="stand-in", tools=tools_of(every))
    scores = Counter()
    for task in {run["task_id"] for run in every}:
        for made_from, other in permutations([run for run in every if run["task_id"] == task], 2):
            if made_from["reward"]:
                recording = Recording(messages_of(made_from), {})
                turns = [Turn(Source.AGENT, message) for message in messages_of(other)]
                for test in coverage_tests("Test", None, recording, configuration, read_only, verified=False)[
                    which
                ]:
                    scores[bool(other["reward"]), why_unmet(test.expect, turns, 0, 0) is None] += 1
    return scores


def playing_back(conversations):
    """A stand-in, and no model: it answers each history as the stored conversation went on from there."""
    answers = {}
    for conversation in conversations:
        history = ()
        for turn in conversation["turns"]:
            if turn["role"] == "assistant":
                made = [{"id": call.pop("id"), "function": call} for call in map(dict, turn["toolCalls"])]
                answers.setdefault(history, {"content": turn["text"] or None, "tool_calls": made})
            history += ((turn["role"], turn["text"].strip()),)

    def script(call):
        history = tuple((each["role"], (each["content"] or "").strip()) for each in call.messages[1:])
        return answers.get(history, "Is there anything else?")

    return script
